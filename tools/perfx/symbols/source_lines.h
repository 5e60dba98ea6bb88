// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"
#include "symbols/symbols.h"

namespace perfx {

// The DWARF line tables of one file.
class SourceLines {
public:
    SourceLines(Dwarf* dwarf, const ElfFile& file);

    std::optional<SourceLine> find(uint64_t address) const;

private:
    struct Range {
        uint64_t start;
        uint64_t end;
        // The highest end up to here, since the ranges of units can overlap.
        uint64_t reach;
        Dwarf_Die unit;
    };

    std::vector<Range> ranges_;
};

}  // namespace perfx
