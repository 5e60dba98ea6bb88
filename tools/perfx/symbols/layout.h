// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "symbols/elf_file.h"

namespace perfx {

// Translates between the addresses in an ELF file and the symbol addresses of Object::find().
class Layout {
public:
    Layout() = default;

    // Symbol addresses are offsets in `runtime`, continued past a segment's end for .bss. Where a
    // later segment has those offsets, the zero-filled part gets others, past all segments.
    static Layout of_mapped_file(const ElfFile& runtime);
    static Layout of_segments(std::span<const GElf_Phdr> all);
    // Symbol addresses are the file's addresses plus `slide`.
    static Layout of_kernel(uint64_t slide);
    // Symbol addresses are where the kernel puts the module's code if it starts at `base`.
    static Layout of_module(const ElfFile& module, uint64_t base);

    // `section` matters only in a module, whose addresses count from each section's start.
    std::optional<uint64_t> symbol_address_of(uint64_t address, size_t section = 0) const;
    std::optional<uint64_t> address_of(uint64_t symbol_address) const;
    // As in Object.
    std::optional<uint64_t> zero_filled(uint64_t mapped_end, uint64_t offset) const;

private:
    struct Range {
        uint64_t address;
        uint64_t symbol_address;
        uint64_t size;
    };

    // The part of a segment that is not in the file.
    struct Zeros {
        uint64_t offset;
        uint64_t symbol_address;
        uint64_t size;
    };

    std::vector<Range> ranges_;
    std::vector<Zeros> zeros_;
    std::vector<std::optional<uint64_t>> section_starts_;
};

}  // namespace perfx
