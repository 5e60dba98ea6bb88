// SPDX-License-Identifier: GPL-2.0
// What lies in each byte of a cache line, whether or not a sample touched it.
#pragma once

#include "analysis/c2c/line_details.h"

namespace perfx {

struct LinePart {
    // A variable is named as a whole where there is no DWARF.
    enum class Kind { unknown, variable, field, padding };

    unsigned offset;
    unsigned size;
    Kind kind;
    // That of its first byte.
    const DataName* name;
};

// In order, and they cover the line.
std::vector<LinePart> layout_of(const DetailedLine& line, uint64_t line_size, DataNamer& namer);

}  // namespace perfx
