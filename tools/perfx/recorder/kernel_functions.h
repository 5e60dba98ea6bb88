// SPDX-License-Identifier: GPL-2.0
// What the running kernel's functions have to do with calling and measuring interrupt handlers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

enum class FunctionRole : uint8_t {
    // Any other function, and so possibly a handler.
    ordinary,

    // These call the handlers of one kind of source.
    calls_irqs,
    calls_softirqs,
    calls_threads,
    // This calls a `calls_irqs` function, which may be inlined in it or missing from a chain.
    leads_to_irqs,
    // The function of an x86 vector, which is itself the handler.
    vector,

    // Ours, with all that it calls.
    own,
    // A function of the kernel patches, which may be the one that calls the handler.
    hook,

    // The tracepoints at a handler's entry and exit: the loop over their probes, and the probes of
    // perf events and of BPF.
    probe_loop,
    perf_probe,
    bpf_probe,
    // A probe of ftrace, or a BPF program that is not ours.
    foreign_probe,

    // The hooks or the IRQ core call this, and a handler may too. It is never a handler itself.
    support,
    // A few instructions on the way to or from another function.
    thunk,
};

// `name` is as in /proc/kallsyms, and may have a compiler's suffix such as .isra.0.
FunctionRole role_of_function(std::string_view name);

class KernelFunctions {
public:
    // From the text of /proc/kallsyms. It knows no function if the addresses there are hidden.
    explicit KernelFunctions(std::string kallsyms = {});

    // An address in no known function is `ordinary`.
    FunctionRole role_at(uint64_t address);
    // Where the function at `address` starts, if that is in a known one.
    std::optional<uint64_t> start_of(uint64_t address);

private:
    struct Entry {
        uint64_t start;
        // The name's place in the text.
        uint32_t name;
        uint16_t name_size;
        // Few functions are ever sampled, so a code symbol's name is judged when it is first met.
        std::optional<FunctionRole> role;
    };

    Entry* find(uint64_t address);
    std::string_view name_of(const Entry& entry) const;

    std::string text_;
    // The code symbols, in order of address.
    std::vector<Entry> entries_;
};

}  // namespace perfx
