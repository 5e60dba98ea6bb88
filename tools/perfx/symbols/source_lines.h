// SPDX-License-Identifier: GPL-2.0
// From an address to its compilation unit, and from there to its source line.
#pragma once

#include <unordered_set>

#include "symbols/dwarf_file.h"
#include "symbols/symbols.h"

namespace perfx {

struct CodeRange {
    uint64_t start;
    uint64_t end;
    uint64_t value;
};

// Appends the ranges of the code of `die`, each with `value`, until `ranges` has `most`. Any
// number of DIEs can share one list, so the size of the file is no bound.
void add_ranges_of(Dwarf_Die die, uint64_t value, std::vector<CodeRange>& ranges,
                   size_t most = size_t{1} << 20);

// A flat, immutable table of values by address.
class RangeTable {
public:
    RangeTable() = default;
    // Where ranges overlap, the last one holds.
    explicit RangeTable(const std::vector<CodeRange>& ranges);
    // Where these overlap, the narrowest holds, or else the first, whose code the linker kept. It
    // leaves the ranges of what it discarded at 0, so those count only with `has_code_at_zero`.
    static RangeTable of_linked_code(std::vector<CodeRange> ranges, bool has_code_at_zero);

    std::optional<uint64_t> find(uint64_t address) const;

private:
    // Sorted, and disjoint.
    std::vector<CodeRange> ranges_;
};

// Finds compilation units, which are known by the offsets of their headers. Any thread may ask.
class UnitIndex {
public:
    UnitIndex(DwarfFile& dwarf, const ElfFile& file);

    std::optional<uint64_t> find(uint64_t address);
    bool has_code_at_zero() const { return has_code_at_zero_; }

private:
    void read_unlisted_units();

    DwarfFile& dwarf_;
    const bool has_code_at_zero_;
    // .debug_aranges saves reading the units, but Clang lists none there.
    std::unordered_set<uint64_t> listed_units_;
    RangeTable listed_, unlisted_;
    std::once_flag has_unlisted_;
};

struct UnitRoot {
    Dwarf_Die die;
    // Of the whole unit, with its header.
    uint64_t size;
};

// Nothing if no unit that libdw can read starts at `offset`.
std::optional<UnitRoot> unit_at(Dwarf* dwarf, uint64_t offset);

// The line table of one unit. It is immutable, and needs no handle of libdw.
class SourceLines {
public:
    SourceLines() = default;
    explicit SourceLines(Dwarf_Die unit);

    std::optional<SourceLine> find(uint64_t address) const;
    // `file` is an index into the unit's files.
    std::optional<SourceLine> in_file(uint64_t file, unsigned line) const;

private:
    struct Row {
        uint64_t address;
        uint32_t file;
        // 0 where there is no code, or code of no line.
        uint32_t line;
    };

    std::vector<Row> rows_;
    std::string directory_;
    std::vector<std::string> files_;
};

}  // namespace perfx
