// SPDX-License-Identifier: GPL-2.0
#include "output/summary_table.h"

#include <fmt/format.h>

#include "output/escape.h"

namespace perfx {
namespace {

using Row = AccessSummary::Row;
using Kind = Column::Kind;

}  // namespace

void make_narrow(Table& table) {
    for (Column& column : table.columns) {
        std::vector<Cell>& cells = column.cells.distinct;
        column.least_width = column.kind == Kind::percent ? column.least_width : 0;
        if (column.kind == Kind::key && column.cells.bare.empty() &&
            std::ranges::all_of(cells, [](const Cell& cell) {
                return cell.text == "N/A" || cell.text == "No" || cell.text == "0";
            }))
            column.in_text = false;
        for (Cell& cell : cells)
            cell.text = shortened(cell.text, 32);
    }
}

Table summary_table(const AccessSummary& summary) {
    Table table;
    table.event = "summary";
    table.row_count = summary.rows.size();
    table.whole = summary.weight;
    table.totals = {{"samples", summary.samples},
                    {"period", summary.weight},
                    {"loads", summary.loads},
                    {"stores", summary.stores}};
    std::string caption = fmt::format("Accesses: {}", summary.samples);
    if (summary.loads + summary.stores > 0)
        caption += fmt::format(" ({} loads, {} stores)", summary.loads, summary.stores);
    if (summary.has_latencies)
        caption += fmt::format(", {} cycles of latency", summary.weight);
    table.caption = {caption};

    const auto add = [&](std::string name, std::string heading, Kind kind) -> Column& {
        Column& column = table.columns.emplace_back();
        column.name = std::move(name);
        column.heading = std::move(heading);
        column.kind = kind;
        return column;
    };
    const auto add_numbers = [&](std::string name, std::string heading, Kind kind, bool in_text,
                                 const std::function<Number(const Row&)>& number) {
        Column& column = add(std::move(name), std::move(heading), kind);
        column.in_text = in_text;
        column.least_width = kind == Kind::percent ? 8 : 0;
        std::ranges::transform(summary.rows, std::back_inserter(column.numbers), number);
    };
    const auto add_names = [&](std::string name, std::string heading,
                               const std::function<std::string(const Row&)>& text) {
        KeyCells& cells = add(std::move(name), std::move(heading), Kind::key).cells;
        for (const Row& row : summary.rows) {
            cells.of_row.push_back(static_cast<uint32_t>(cells.distinct.size()));
            cells.distinct.push_back({shortened(text(row), 44), text(row)});
        }
    };

    add_numbers("overhead", "Overhead", Kind::percent, true,
                [&](const Row& row) { return percent_of(row.weight, summary.weight); });
    add_numbers("samples", "Samples", Kind::count, true, &Row::samples);
    add_numbers("period", "Period", Kind::count, false, &Row::weight);
    for (const unsigned percent : {50, 90, 99}) {
        const std::string name = fmt::format("p{}", percent);
        add_numbers(name, name, Kind::count, summary.has_latencies, [&](const Row& row) {
            return summary.has_latencies ? Number(row.percentile(percent)) : Number();
        });
    }
    add_names("group", "By", [](const Row& row) { return std::string(row.group); });
    add_names("name", "Name", &Row::name);
    return table;
}

}  // namespace perfx
