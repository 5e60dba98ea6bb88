// SPDX-License-Identifier: GPL-2.0
#include "symbols/layout.h"

#include <algorithm>
#include <utility>

namespace perfx {

Layout Layout::of_mapped_file(const ElfFile& runtime) {
    return of_segments(runtime.segments());
}

Layout Layout::of_segments(std::span<const GElf_Phdr> all) {
    // Linkers make a handful, and each symbol is compared with them all.
    constexpr size_t most_segments = 256;
    const auto segments = all.first(std::min(all.size(), most_segments));

    uint64_t unused = 0;
    for (const GElf_Phdr& segment : segments)
        unused = std::max(unused, segment.p_offset + std::max(segment.p_memsz, segment.p_filesz));

    Layout layout;
    for (const GElf_Phdr& segment : segments) {
        layout.ranges_.push_back({segment.p_vaddr, segment.p_offset, segment.p_filesz});
        if (segment.p_memsz <= segment.p_filesz)
            continue;
        const uint64_t end = segment.p_offset + segment.p_filesz;
        Zeros zeros = {end, end, segment.p_memsz - segment.p_filesz};
        const auto overlaps = [&](const GElf_Phdr& other) {
            return &other != &segment && other.p_offset < end + zeros.size &&
                   other.p_offset + other.p_memsz > end;
        };
        if (std::ranges::any_of(segments, overlaps))
            zeros.symbol_address = std::exchange(unused, unused + zeros.size);
        if (zeros.symbol_address == end)
            layout.ranges_.back().size += zeros.size;
        else
            layout.ranges_.push_back(
                {segment.p_vaddr + segment.p_filesz, zeros.symbol_address, zeros.size});
        layout.zeros_.push_back(zeros);
    }
    return layout;
}

Layout Layout::of_kernel(uint64_t slide) {
    Layout layout;
    layout.ranges_.push_back({0, slide, UINT64_MAX});
    return layout;
}

Layout Layout::of_module(const ElfFile& module, uint64_t base) {
    Layout layout;
    layout.section_starts_.resize(module.sections().size());
    uint64_t offset = 0;
    for (size_t i = 0; i < module.sections().size(); i++) {
        const Section& section = module.sections()[i];
        // The kernel sizes these as it loads, so what follows them could be anywhere.
        if (section.name == ".plt" || section.name == ".text.ftrace_trampoline")
            break;
        if (!(section.sh_flags & SHF_ALLOC) || !(section.sh_flags & SHF_EXECINSTR) ||
            section.name.starts_with(".init"))
            continue;
        const uint64_t alignment = std::max<uint64_t>(section.sh_addralign, 1);
        offset = (offset + alignment - 1) / alignment * alignment;
        layout.section_starts_[i] = base + offset;
        offset += section.sh_size;
    }
    return layout;
}

std::optional<uint64_t> Layout::symbol_address_of(uint64_t address, size_t section) const {
    if (section < section_starts_.size()) {
        const std::optional<uint64_t> start = section_starts_[section];
        return start ? std::optional(*start + address) : std::nullopt;
    }
    for (const Range& range : ranges_) {
        if (address - range.address < range.size)
            return address - range.address + range.symbol_address;
    }
    return std::nullopt;
}

std::optional<uint64_t> Layout::address_of(uint64_t symbol_address) const {
    for (const Range& range : ranges_) {
        if (symbol_address - range.symbol_address < range.size)
            return symbol_address - range.symbol_address + range.address;
    }
    return std::nullopt;
}

std::optional<uint64_t> Layout::zero_filled(uint64_t mapped_end, uint64_t offset) const {
    // The mapping ends with the page in which the segment's part of the file does.
    constexpr uint64_t largest_page = 64 << 10;
    const Zeros* nearest = nullptr;
    for (const Zeros& zeros : zeros_) {
        if (mapped_end - zeros.offset < largest_page &&
            (nearest == nullptr || zeros.offset > nearest->offset))
            nearest = &zeros;
    }
    if (nearest == nullptr || offset - nearest->offset >= nearest->size)
        return std::nullopt;
    // Where pages are small, the mapping may be that of a short segment which follows.
    constexpr uint64_t smallest_page = 4 << 10;
    const auto ends_there = [&](const Range& range) {
        return range.symbol_address >= nearest->offset &&
               mapped_end - (range.symbol_address + range.size) < smallest_page;
    };
    if (mapped_end - nearest->offset >= smallest_page &&
        nearest->symbol_address != nearest->offset && std::ranges::any_of(ranges_, ends_there))
        return std::nullopt;
    return offset - nearest->offset + nearest->symbol_address;
}

}  // namespace perfx
