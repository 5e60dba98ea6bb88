// SPDX-License-Identifier: GPL-2.0
#include "table/table.h"

#include <algorithm>

namespace perfx {

void Column::widen_extremes(const Number& number) {
    if (extremes.empty())
        extremes = {number, number};
    // A missing number is the least only while there is no other.
    if (number.index() != 0 && (extremes[0].index() == 0 || number < extremes[0]))
        extremes[0] = number;
    if (extremes[1] < number)
        extremes[1] = number;
}

void Table::read(size_t first, size_t end, RowBlock& block) const {
    block.first = first;
    block.end = std::min(end, row_count);
    if (block.first < block.end)
        source->read(block);
}

RowBlock Table::read_all() const {
    RowBlock block;
    read(0, row_count, block);
    return block;
}

void Table::for_each_row(const std::function<void(const RowBlock&, size_t)>& visit) const {
    constexpr size_t block_size = 1024;
    RowBlock block;
    for (size_t row = 0; row < row_count; row++) {
        if (row == block.end)
            read(row, row + block_size, block);
        visit(block, row);
    }
}

const Column* Table::column_named(std::string_view name) const {
    const auto found = std::ranges::find(columns, name, &Column::name);
    return found != columns.end() ? &*found : nullptr;
}

std::vector<std::string> Table::column_names() const {
    std::vector<std::string> names;
    for (const Column& column : columns) {
        if (column.in_data)
            names.push_back(column.name);
    }
    return names;
}

}  // namespace perfx
