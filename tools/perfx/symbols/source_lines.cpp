// SPDX-License-Identifier: GPL-2.0
#include "symbols/source_lines.h"

#include <algorithm>
#include <dwarf.h>
#include <queue>

namespace perfx {
namespace {

// Each function of a program can have its own range, also one that the linker discarded.
constexpr size_t most_ranges_of_units = size_t{1} << 23;

// Reads one unit's list in .debug_aranges, and returns the unit.
uint64_t read_range_list(ByteReader& section, std::vector<CodeRange>& ranges) {
    const size_t left_at_start = section.rest().size();
    uint64_t length = section.read<uint32_t>();
    const bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = section.read<uint64_t>();
    ByteReader list(section.take(length), section.swapped());
    const auto read_word = [&](bool has_64_bits) -> uint64_t {
        return has_64_bits ? list.read<uint64_t>() : list.read<uint32_t>();
    };
    const auto version = list.read<uint16_t>();
    const uint64_t unit = read_word(is_wide);
    const size_t address_size = list.read<uint8_t>(), pair_size = 2 * address_size;
    if (version != 2 || (address_size != 4 && address_size != 8) || list.read<uint8_t>() != 0)
        throw Error("a list of address ranges has an unknown form");
    const size_t header_size = left_at_start - section.rest().size() - list.rest().size();
    list.take((pair_size - header_size % pair_size) % pair_size);
    while (list.rest().size() >= pair_size) {
        const uint64_t start = read_word(address_size == 8);
        ranges.push_back({start, start + read_word(address_size == 8), unit});
    }
    return unit;
}

}  // namespace

void add_ranges_of(Dwarf_Die die, uint64_t value, std::vector<CodeRange>& ranges, size_t most) {
    // Most DIEs have neither, which their abbreviations tell at less cost.
    if (dwarf_hasattr(&die, DW_AT_low_pc) == 0 && dwarf_hasattr(&die, DW_AT_ranges) == 0)
        return;
    Dwarf_Addr base = 0, start = 0, end = 0;
    for (ptrdiff_t at = 0;
         ranges.size() < most && (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
        ranges.push_back({start, end, value});
}

// A sweep over the addresses, with a heap of the ranges that have begun.
RangeTable::RangeTable(const std::vector<CodeRange>& ranges) {
    std::vector<std::pair<uint64_t, size_t>> starts;
    starts.reserve(ranges.size());
    for (const CodeRange& range : ranges)
        starts.emplace_back(range.start, starts.size());
    std::ranges::sort(starts);
    std::priority_queue<size_t> begun;
    uint64_t address = 0;
    for (auto next = starts.begin(); next != starts.end() || !begun.empty();) {
        if (begun.empty())
            address = next->first;
        for (; next != starts.end() && next->first <= address; ++next)
            begun.push(next->second);
        const CodeRange& holder = ranges[begun.top()];
        if (holder.end <= address) {
            begun.pop();
            continue;
        }
        const uint64_t end = next != starts.end() ? std::min(holder.end, next->first) : holder.end;
        ranges_.push_back({std::exchange(address, end), end, holder.value});
    }
}

RangeTable RangeTable::of_linked_code(std::vector<CodeRange> ranges, bool has_code_at_zero) {
    std::erase_if(ranges, [&](const CodeRange& range) {
        return range.start >= range.end || (range.start == 0 && !has_code_at_zero);
    });
    std::ranges::sort(ranges, std::greater(), [](const CodeRange& range) {
        return std::pair(range.end - range.start, range.value);
    });
    return RangeTable(ranges);
}

std::optional<uint64_t> RangeTable::find(uint64_t address) const {
    const auto found = std::ranges::upper_bound(ranges_, address, {}, &CodeRange::end);
    if (found == ranges_.end() || found->start > address)
        return std::nullopt;
    return found->value;
}

UnitIndex::UnitIndex(DwarfFile& dwarf, const ElfFile& file)
    : dwarf_(dwarf),
      has_code_at_zero_(std::ranges::any_of(file.sections(), [](const Section& section) {
          return (section.sh_flags & SHF_EXECINSTR) && section.sh_addr == 0;
      })) {
    std::vector<CodeRange> ranges;
    try {
        for (ByteReader section(dwarf.address_ranges(), dwarf.is_swapped());
             !section.rest().empty();)
            listed_units_.insert(read_range_list(section, ranges));
    } catch (const Error&) {
        // The units that come after the damage count as unlisted.
    }
    listed_ = RangeTable::of_linked_code(std::move(ranges), has_code_at_zero_);
}

void UnitIndex::read_unlisted_units() {
    const DwarfFile::Loan dwarf = dwarf_.borrow();
    std::vector<CodeRange> ranges;
    Dwarf_Off next = 0;
    for (Dwarf_Off offset = 0;
         dwarf &&
         dwarf_nextcu(dwarf.get(), offset, &next, nullptr, nullptr, nullptr, nullptr) == 0 &&
         next > offset;
         offset = next) {
        if (const auto unit =
                listed_units_.contains(offset) ? std::nullopt : unit_at(dwarf.get(), offset))
            add_ranges_of(unit->die, offset, ranges, most_ranges_of_units);
        dwarf_.count_read(std::min(next - offset, fault_around_bytes));
    }
    unlisted_ = RangeTable::of_linked_code(std::move(ranges), has_code_at_zero_);
}

std::optional<uint64_t> UnitIndex::find(uint64_t address) {
    if (const auto unit = listed_.find(address))
        return unit;
    std::call_once(has_unlisted_, [this] { read_unlisted_units(); });
    return unlisted_.find(address);
}

std::optional<UnitRoot> unit_at(Dwarf* dwarf, uint64_t offset) {
    UnitRoot root{};
    Dwarf_Off next = 0;
    size_t header_size = 0;
    Dwarf_Half version = 0;
    if (dwarf == nullptr ||
        dwarf_next_unit(dwarf, offset, &next, &header_size, &version, nullptr, nullptr, nullptr,
                        nullptr, nullptr) != 0 ||
        version < 2 || version > 5 ||
        dwarf_offdie(dwarf, offset + header_size, &root.die) == nullptr ||
        dwarf_cuoffset(&root.die) != header_size)
        return std::nullopt;
    root.size = next - offset;
    return root;
}

SourceLines::SourceLines(Dwarf_Die unit) {
    Dwarf_Lines* lines = nullptr;
    Dwarf_Files* files = nullptr;
    size_t line_count = 0, file_count = 0;
    if (dwarf_getsrclines(&unit, &lines, &line_count) != 0 ||
        dwarf_getsrcfiles(&unit, &files, &file_count) != 0)
        return;
    Dwarf_Attribute attribute;
    if (const char* directory = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
        directory != nullptr && *directory != '\0')
        directory_ = std::string(directory) + '/';
    files_.reserve(file_count);
    for (size_t i = 0; i < file_count; i++) {
        const char* path = dwarf_filesrc(files, i, nullptr, nullptr);
        files_.emplace_back(path != nullptr ? path : "");
    }

    // libdw has sorted them. The last of those at one address is the one that holds.
    for (size_t i = 0; i < line_count; i++) {
        Dwarf_Line* row = dwarf_onesrcline(lines, i);
        Dwarf_Addr address = 0;
        size_t file = 0;
        int number = 0;
        bool ends_code = false;
        dwarf_lineaddr(row, &address);
        dwarf_lineendsequence(row, &ends_code);
        if (ends_code || dwarf_line_file(row, &files, &file) != 0 ||
            dwarf_lineno(row, &number) != 0)
            number = 0;
        if (!rows_.empty() && rows_.back().address == address)
            rows_.pop_back();
        const Row added = {address, static_cast<uint32_t>(file),
                           static_cast<uint32_t>(std::max(number, 0))};
        if (rows_.empty() || rows_.back().file != added.file || rows_.back().line != added.line)
            rows_.push_back(added);
    }
    rows_.shrink_to_fit();
}

std::optional<SourceLine> SourceLines::find(uint64_t address) const {
    const auto after = std::ranges::upper_bound(rows_, address, {}, &Row::address);
    return after == rows_.begin() ? std::nullopt : in_file(after[-1].file, after[-1].line);
}

std::optional<SourceLine> SourceLines::in_file(uint64_t file, unsigned line) const {
    if (line == 0 || file >= files_.size() || files_[file].empty())
        return std::nullopt;
    const std::string& path = files_[file];
    const bool is_whole = path.starts_with('/') || path.starts_with(directory_);
    return SourceLine{is_whole ? path : directory_ + path, line};
}

}  // namespace perfx
