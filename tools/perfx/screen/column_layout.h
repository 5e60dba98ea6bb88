// SPDX-License-Identifier: GPL-2.0
// Fits a table's columns into a width.
#pragma once

#include "table/table.h"

namespace perfx {

class ColumnLayout {
public:
    // A column's text in one line. What is wider than `room` is cut.
    using Text = std::function<std::string(const Column& column, size_t room)>;

    // Long names are cut, and then the least important columns go. The `marked` one stays. A column
    // for which `widest` gives nothing is left out. It keeps `columns`.
    ColumnLayout(const std::vector<Column>& columns,
                 const std::function<std::optional<size_t>(const Column&)>& widest, size_t width,
                 size_t marked = SIZE_MAX);

    // `mark` follows the marked column's text.
    std::string heading(char mark = ' ') const;
    std::string line(const Text& text, char mark = ' ') const;

private:
    struct Slot {
        size_t column;
        size_t width;
        size_t full_width;
    };

    const std::vector<Column>& columns_;
    size_t marked_;
    std::vector<Slot> slots_;
};

}  // namespace perfx
