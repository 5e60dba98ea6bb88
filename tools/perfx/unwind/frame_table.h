// SPDX-License-Identifier: GPL-2.0
// All that one binary tells about unwinding through its code.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "symbols/layout.h"
#include "unwind/frame_section.h"

namespace perfx {

// What holds for a frame at one address.
struct FrameFacts {
    // It lives as long as the table. Null if only the frame pointer is left to try.
    const FrameRule* rule = nullptr;
    // The rule is from the compiler's tables or a fixed layout, and not from reading the code.
    bool is_certain = false;
    // Of a return address: a call ends there, and that is the function's last instruction.
    bool follows_call = false;
    bool ends_function = false;
    // It is a function's start, which makecontext() and its like put at the bottom of a new stack.
    bool is_made_up = false;
    // It is Go's code, which has a frame pointer wherever it calls.
    bool is_go = false;
    // It has no tables, and is a few instructions after the file's entry point.
    bool is_near_entry = false;
    // Unless it is 0, the rule is the usual one: the CFA is a register plus a number, and all that
    // is restored lies in this many bytes below it.
    uint16_t saved_bytes = 0;
};

// Nothing is read before the first question. Any thread may ask, and the answers never change.
class FrameTable {
public:
    // Null unless `file` is for x86-64 or little-endian arm64. `find_debug_file` may give null, and
    // is called only if .eh_frame lacks an address.
    static std::shared_ptr<const FrameTable> of(ElfPointer file,
                                                std::function<ElfPointer()> find_debug_file);

    FrameTable(ElfPointer file, Architecture architecture,
               std::function<ElfPointer()> find_debug_file);

    Architecture architecture() const { return architecture_; }
    // No other table has it, even after this one is gone. It is not 0.
    uint64_t identity() const { return identity_; }

    // With `is_return`, the file offset is that of the instruction after a call.
    FrameFacts at(uint64_t offset, bool is_return) const;

    // These are for reading the code itself, by file offset. A function is as .eh_frame has
    // it, and empty where that has none.
    const ElfFile& file() const { return *file_; }
    std::optional<uint64_t> address_of(uint64_t offset) const { return layout_.address_of(offset); }
    Bytes image() const { return file_->image(); }
    Bytes function_at(uint64_t offset) const;
    std::optional<uint64_t> offset_of(uint64_t elf_address) const {
        return layout_.symbol_address_of(elf_address);
    }

private:
    const FrameSection* eh_frame() const;
    FrameSection::Found from_sections(uint64_t offset) const;
    const FrameRule* from_code(uint64_t offset, bool is_return, const FrameRule* listed) const;

    const ElfPointer file_;
    const Architecture architecture_;
    const uint64_t identity_;
    const Layout layout_;
    // Go's own tables leave out the frame pointer, and lead astray where it switches stacks. Every
    // Go function that calls another keeps a frame pointer, which leads across.
    const bool is_go_;
    const std::function<ElfPointer()> find_debug_file_;

    mutable std::once_flag has_eh_frame_, has_debug_frames_;
    mutable std::unique_ptr<FrameSection> eh_frame_;
    mutable std::vector<std::unique_ptr<FrameSection>> debug_frames_;
    // By file offset, and whether that is a return address.
    mutable std::map<std::pair<uint64_t, bool>, std::optional<FrameRule>> from_code_;
    mutable std::mutex from_code_mutex_;
};

}  // namespace perfx
