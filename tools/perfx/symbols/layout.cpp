// SPDX-License-Identifier: GPL-2.0
#include "symbols/layout.h"

#include <algorithm>

namespace perfx {

Layout Layout::of_mapped_file(const ElfFile& runtime) {
    // Linkers make a handful, and each symbol is compared with them all.
    constexpr size_t most_segments = 256;
    const auto segments =
        std::span(runtime.segments()).first(std::min(runtime.segments().size(), most_segments));

    Layout layout;
    for (const GElf_Phdr& segment : segments) {
        uint64_t size = std::max(segment.p_memsz, segment.p_filesz);
        // Zero-filled memory has no offsets of its own, and yields to a segment that has.
        for (const GElf_Phdr& other : segments) {
            if (other.p_filesz > 0 && other.p_offset >= segment.p_offset + segment.p_filesz)
                size = std::min(size, other.p_offset - segment.p_offset);
        }
        layout.ranges_.push_back({segment.p_vaddr, segment.p_offset, size});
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

}  // namespace perfx
