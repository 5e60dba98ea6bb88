// SPDX-License-Identifier: GPL-2.0
// One section of call frame information, .eh_frame or .debug_frame, as a sorted list of functions.
#pragma once

#include <atomic>
#include <memory>

#include "symbols/elf_file.h"
#include "unwind/frame_program.h"

namespace perfx {

// Any thread may use it.
class FrameSection {
public:
    // Each gives null if the file has no such section.
    static std::unique_ptr<FrameSection> eh_frame_of(const ElfPointer& file,
                                                     Architecture architecture);
    static std::unique_ptr<FrameSection> debug_frame_of(const ElfPointer& file,
                                                        Architecture architecture);

    // `content` points into `owner`. A .debug_frame has no `address`.
    FrameSection(std::shared_ptr<const void> owner, Bytes content, std::optional<uint64_t> address,
                 Architecture architecture);
    FrameSection(const FrameSection&) = delete;
    ~FrameSection();

    struct Found {
        // Null if no function covers the address, or if its instructions are damaged.
        const FrameRule* rule = nullptr;
        // The first address beyond the function.
        uint64_t end = 0;
    };
    // `address` is an ELF address. A function's rows are made when it is first asked for.
    Found find(uint64_t address) const;
    // The first address of the function that covers `address`, and the first beyond it.
    std::optional<std::pair<uint64_t, uint64_t>> bounds_at(uint64_t address) const;

private:
    struct Function {
        uint64_t start;
        uint64_t end;
        Bytes instructions;
        // An index into `shared_parts_`.
        uint32_t shared_part;
    };

    const Function* function_at(uint64_t address) const;

    const std::shared_ptr<const void> owner_;
    const Architecture architecture_;
    std::vector<CommonFrameInfo> shared_parts_;
    std::vector<Function> functions_;
    // By function. Each is set once, and is owned here.
    mutable std::vector<std::atomic<const FrameRows*>> rows_;
};

}  // namespace perfx
