// SPDX-License-Identifier: GPL-2.0
#include "symbols/source_lines.h"

#include <algorithm>
#include <dwarf.h>

namespace perfx {
namespace {

std::optional<SourceLine> line_in(Dwarf_Die unit, uint64_t address) {
    Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
    const char* path = row ? dwarf_linesrc(row, nullptr, nullptr) : nullptr;
    int number = 0;
    if (!path || dwarf_lineno(row, &number) != 0 || number <= 0)
        return std::nullopt;

    SourceLine line{path, static_cast<unsigned>(number)};
    Dwarf_Attribute attribute;
    const char* directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    if (path[0] != '/' && directory && *directory &&
        !line.path.starts_with(std::string(directory) + '/'))
        line.path = std::string(directory) + '/' + path;
    return line;
}

}  // namespace

// From the units themselves, as clang writes no .debug_aranges.
SourceLines::SourceLines(Dwarf* dwarf, const ElfFile& file) {
    // The linker leaves the ranges of the functions that it discarded at 0.
    const bool code_at_zero = std::ranges::any_of(file.sections(), [](const Section& section) {
        return (section.sh_flags & SHF_EXECINSTR) && section.sh_addr == 0;
    });
    Dwarf_CU* unit = nullptr;
    Dwarf_Die die;
    while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
        Dwarf_Addr base = 0;
        Dwarf_Addr start = 0;
        Dwarf_Addr end = 0;
        // The DIE of a unit of unknown version is blank.
        for (ptrdiff_t at = 0; die.cu && (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;) {
            if (start < end && (start != 0 || code_at_zero))
                ranges_.push_back({start, end, end, die});
        }
    }
    std::ranges::stable_sort(ranges_, {}, &Range::start);
    for (size_t i = 1; i < ranges_.size(); i++)
        ranges_[i].reach = std::max(ranges_[i].end, ranges_[i - 1].reach);
}

std::optional<SourceLine> SourceLines::find(uint64_t address) const {
    auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
    while (range != ranges_.begin() && address < (--range)->reach) {
        if (address >= range->end)
            continue;
        if (std::optional<SourceLine> line = line_in(range->unit, address))
            return line;
    }
    return std::nullopt;
}

}  // namespace perfx
