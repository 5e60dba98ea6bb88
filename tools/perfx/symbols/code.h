// SPDX-License-Identifier: GPL-2.0
// The bytes of a function, from the file that was mapped, from vmlinux, from a module's file or
// from the kernel's memory. Nothing is opened for this until the first function is asked for.
#pragma once

#include <functional>

#include "model/advice.h"
#include "symbols/layout.h"
#include "symbols/symbols.h"

namespace perfx {

// A place that an instruction refers to, as a symbol and an offset from it.
struct CodePlace {
    // It is still mangled.
    std::string name;
    int64_t offset = 0;
    // Only a place in the function's own section has this.
    std::optional<uint64_t> address;
};

struct MachineCode {
    // It is empty if the code cannot be had, and `why_missing` then has the cause.
    std::string bytes;
    Advice why_missing;

    // This is ELF's e_machine, or 0 for the architecture of the recording.
    unsigned machine = 0;
    // The first byte has this address where it was read from, so it is what objdump would show.
    uint64_t address = 0;
    // It turns such addresses into symbol addresses. Without it they are the same.
    std::optional<Layout> layout;
    std::string path;
    std::string section;

    // A module's file is not linked yet, so it names places by itself. The second function looks
    // for a relocation in the instruction from address `first` up to `end`.
    std::function<std::optional<CodePlace>(uint64_t address)> place_at;
    std::function<std::optional<CodePlace>(uint64_t first, uint64_t end)> relocation_in;
};

using CodeReader = std::function<MachineCode(const Symbol& function)>;

// A symbol with no size runs to the next one, which can be far away.
inline constexpr uint64_t most_function_bytes = uint64_t{4} << 20;

MachineCode missing_code(std::string message, std::string hint);

// Calls `open` when the first function is read.
CodeReader lazy_reader(std::function<CodeReader()> open);
CodeReader failing_reader(std::string message, std::string hint);

// This reads a program, a library, the vdso or vmlinux.
CodeReader linked_file_reader(ElfPointer file, Layout layout);
// This finds functions by name, since only the kernel knows where it put each section.
CodeReader module_file_reader(ElfPointer file, uint64_t base);
// `path` names the dump. Its functions have the addresses for which they were compiled.
CodeReader jitdump_reader(std::shared_ptr<const JitDump> dump, std::string path);
// This reads /proc/kcore or a copy of it. A symbol address is the core's address plus `slide`.
CodeReader core_reader(RegularFile file, std::string path, uint64_t slide);

}  // namespace perfx
