// SPDX-License-Identifier: GPL-2.0
#include "screen/live_table.h"

#include <algorithm>
#include <fmt/core.h>
#include <numeric>

#include "base/text.h"
#include "table/number_text.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

bool matches(const LiveTable& live, size_t row, const std::string& filter) {
    return std::ranges::any_of(live.table.columns, [&](const Column& column) {
        const std::string text =
            column.kind == Kind::key ? to_lower(live.rows.cell(column, row).text) : "";
        return text.find(filter) != std::string::npos ||
               (is_glob(filter) && glob_match(filter, text));
    });
}

}  // namespace

void LiveTable::set_table(Table given) {
    table = std::move(given);
    rows = table.read_all();
}

size_t RowChoice::order_column(const LiveTable& live) const {
    const std::vector<Column>& columns = live.table.columns;
    const auto found =
        std::ranges::find(columns, order.empty() ? live.usual_order : order, &Column::name);
    return found != columns.end() ? static_cast<size_t>(found - columns.begin()) : 0;
}

std::vector<size_t> RowChoice::rows(const LiveTable& live) const {
    std::vector<size_t> rows(live.table.row_count);
    std::iota(rows.begin(), rows.end(), 0);
    if (const std::string wanted = to_lower(trim(filter)); !wanted.empty())
        std::erase_if(rows, [&](size_t row) { return !matches(live, row, wanted); });
    if (rows.empty())
        return rows;

    const Column& column = live.table.columns[order_column(live)];
    std::ranges::stable_sort(rows, [&](size_t a, size_t b) {
        if (column.kind == Kind::key)
            return live.rows.cell(column, reversed ? b : a).value <
                   live.rows.cell(column, reversed ? a : b).value;
        // What is unknown comes last either way.
        const auto first = as_double(live.rows.number(column, a)),
                   second = as_double(live.rows.number(column, b));
        return first && second && reversed ? first < second : first > second;
    });
    return rows;
}

std::string LiveTable::text_at(const Column& column, size_t row) const {
    if (column.kind == Kind::key)
        return rows.cell(column, row).text.empty() ? "-" : printable(rows.cell(column, row).text);
    const auto number = as_double(rows.number(column, row));
    if (!number)
        return "n/a";
    if (column.kind == Kind::percent)
        return fmt::format("{:.{}f}%", *number, *number < 9.995 ? 2 : 1);
    return (is_lower_bound && is_lower_bound(column, row) ? ">" : "") +
           (column.kind == Kind::duration ? brief_time(*number)
            : column.kind == Kind::mean   ? fmt::format("{:.2f}", *number)
                                          : brief_number(*number));
}

}  // namespace perfx
