// SPDX-License-Identifier: GPL-2.0
#include "screen/column_layout.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/text_width.h"

namespace perfx {
FrameLayout::FrameLayout(const Frame& frame, const std::vector<size_t>& rows, size_t width,
                         size_t marked)
    : frame_(frame), marked_(marked) {
    const Table& table = frame.table;
    // Wide enough for any brief number, so that the columns stand still.
    constexpr size_t of_a_number = 6, of_a_cut_name = 12;
    size_t used = 0;
    for (size_t i = 0; i < table.columns.size(); i++) {
        const Column& column = table.columns[i];
        if (!column.in_text)
            continue;
        const bool is_name = column.kind == Column::Kind::key;
        size_t full = std::max(width_of(column.heading), is_name ? 0 : of_a_number);
        for (const size_t row : rows)
            full = std::max(full, width_of(frame.text_at(column, row)));
        const size_t least =
            std::max({column.least_width, of_a_cut_name, width_of(column.heading)});
        places_.push_back({i, is_name ? std::min(full, least) : full, full});
        used += places_.back().width + 1;
    }

    const auto importance = [&](const Place& place) {
        return place.column == marked ? INT32_MAX : table.columns[place.column].importance;
    };
    while (used > width && places_.size() > 1) {
        const auto least =
            std::ranges::min_element(places_.rbegin(), places_.rend(), {}, importance);
        used -= least->width + 1;
        places_.erase(std::prev(least.base()));
    }
    for (bool has_grown = true; std::exchange(has_grown, false);) {
        for (Place& place : places_) {
            if (used < width && place.width < place.full_width) {
                place.width++;
                used++;
                has_grown = true;
            }
        }
    }
}

std::string FrameLayout::line(const std::function<std::string(const Column&)>& text,
                              char mark) const {
    std::string out;
    for (const Place& place : places_) {
        const Column& column = frame_.table.columns[place.column];
        std::string cell = text(column);
        if (width_of(cell) > place.width)
            cell = clipped(cell, place.width - 1) + "~";
        const std::string padding(place.width - width_of(cell), ' ');
        cell += place.column == marked_ ? mark : ' ';
        out += column.kind == Column::Kind::key ? cell + padding : padding + cell;
    }
    return out.substr(0, out.find_last_not_of(' ') + 1);
}

std::string FrameLayout::heading(char mark) const {
    return line([](const Column& column) { return printable(column.heading); }, mark);
}

std::string FrameLayout::row(size_t row) const {
    return line([&](const Column& column) { return frame_.text_at(column, row); }, ' ');
}

}  // namespace perfx
