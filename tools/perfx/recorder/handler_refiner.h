// SPDX-License-Identifier: GPL-2.0
// Turns the samples of `record -I` into samples of the handlers alone.
//
// Only a call chain tells a handler's work from our own measuring around it, so the kernel is asked
// for a short one even without -g. On arm64 it is also asked for the link register: a function that
// has made no frame record hides its caller from the chain, and that may be the handler or a hook.
// refine() drops the samples that are ours (handler_entry.h), cuts the others' chains at the
// handler, and removes what the user did not ask for. The recording's attrs describe the result.
#pragma once

#include "model/event.h"
#include "perfdata/sample.h"
#include "recorder/handler_entry.h"

namespace perfx {

class HandlerRefiner {
public:
    // Makes the user's events in `list`, which is from configure_sampling(), ask for what it needs.
    HandlerRefiner(EventList& list, OwnProbes probes);

    // Takes the text of /proc/kallsyms, once our BPF programs are loaded.
    void set_symbols(std::string kallsyms) { functions_ = KernelFunctions(std::move(kallsyms)); }

    // Changes the attr of the list's `event` to describe its refined samples.
    void describe(size_t event, Attr& attr) const;

    // `bytes` is a sample of the list's `event`, with its source in the word after its CPU. It is
    // rewritten in place. Returns its new size, which is never larger, or 0 if it is to be dropped.
    size_t refine(size_t event, std::span<char> bytes);

    // The samples that were dropped, as they had landed in our own measuring.
    uint64_t own_samples() const { return own_samples_; }
    // The chains that were left whole, as they showed no handler's entry.
    uint64_t uncut_chains() const { return uncut_chains_; }

private:
    struct Layout {
        // As the kernel writes its samples, and as the user asked for them.
        RecordedEvent taken;
        Attr wanted;
        // The code triggers its samples, and no counter or timer.
        bool is_hit;
    };

    void read_frames();
    size_t rewrite(const Layout& layout, std::span<char> bytes);

    OwnProbes probes_;
    // In the order of the list.
    std::vector<Layout> layouts_;
    KernelFunctions functions_;
    uint64_t own_samples_ = 0;
    uint64_t uncut_chains_ = 0;

    // Of the current sample. They are members so that no sample allocates.
    Sample sample_;
    std::vector<uint64_t> frames_;
    std::vector<FunctionRole> roles_;
    std::string rewritten_;
};

}  // namespace perfx
