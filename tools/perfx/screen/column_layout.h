// SPDX-License-Identifier: GPL-2.0
// Fits a table's columns into a width.
#pragma once

#include "screen/live_table.h"

namespace perfx {

class ColumnLayout {
public:
    // Long names are cut, and then the least important columns go. The `marked` one stays.
    ColumnLayout(const LiveTable& live, const std::vector<size_t>& rows, size_t width,
                 size_t marked);

    // `mark` follows the marked column's heading.
    std::string heading(char mark) const;
    std::string row(size_t row) const;

private:
    struct Slot {
        size_t column;
        size_t width;
        size_t full_width;
    };

    std::string line(const std::function<std::string(const Column&)>& text, char mark) const;

    const LiveTable& live_;
    size_t marked_;
    std::vector<Slot> slots_;
};

}  // namespace perfx
