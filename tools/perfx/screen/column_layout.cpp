// SPDX-License-Identifier: GPL-2.0
#include "screen/column_layout.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/text_width.h"

namespace perfx {

ColumnLayout::ColumnLayout(const std::vector<Column>& columns,
                           const std::function<std::optional<size_t>(const Column&)>& widest,
                           size_t width, size_t marked)
    : columns_(columns), marked_(marked) {
    constexpr size_t of_a_cut_name = 12;
    size_t used = 0;
    for (size_t i = 0; i < columns.size(); i++) {
        const Column& column = columns[i];
        const auto needed = column.in_text ? widest(column) : std::nullopt;
        if (!needed)
            continue;
        const bool is_name = column.kind == Column::Kind::key;
        const size_t full = std::max(width_of(column.heading), *needed);
        const size_t least =
            std::max({column.least_width, of_a_cut_name, width_of(column.heading)});
        slots_.push_back({i, is_name ? std::min(full, least) : full, full});
        used += slots_.back().width + 1;
    }

    const auto importance = [&](const Slot& slot) {
        return slot.column == marked ? INT32_MAX : columns[slot.column].importance;
    };
    while (used > width && slots_.size() > 1) {
        const auto least = std::ranges::min_element(slots_.rbegin(), slots_.rend(), {}, importance);
        used -= least->width + 1;
        slots_.erase(std::prev(least.base()));
    }
    for (bool has_grown = true; std::exchange(has_grown, false);) {
        for (Slot& slot : slots_) {
            if (used < width && slot.width < slot.full_width) {
                slot.width++;
                used++;
                has_grown = true;
            }
        }
    }
}

std::string ColumnLayout::line(const Text& text, char mark) const {
    std::string out;
    for (const Slot& slot : slots_) {
        const Column& column = columns_[slot.column];
        std::string cell = text(column, slot.width);
        if (width_of(cell) > slot.width)
            cell = clipped(cell, slot.width - 1) + "~";
        const std::string padding(slot.width - width_of(cell), ' ');
        cell += slot.column == marked_ ? mark : ' ';
        out += column.kind == Column::Kind::key ? cell + padding : padding + cell;
    }
    return out.substr(0, out.find_last_not_of(' ') + 1);
}

std::string ColumnLayout::heading(char mark) const {
    return line([](const Column& column, size_t) { return printable(column.heading); }, mark);
}

}  // namespace perfx
