// SPDX-License-Identifier: GPL-2.0
#include "output/views/summary_table.h"

#include <fmt/format.h>

#include "base/percent.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using Row = AccessSummary::Row;
using Kind = Column::Kind;

constexpr std::string_view non_access_words =
    "Samples that are no memory accesses, and were left out: ";

}  // namespace

void make_narrow(Table& table) {
    for (Column& column : table.columns) {
        std::vector<Cell>& cells = column.cells;
        column.least_width = column.kind == Kind::percent ? column.least_width : 0;
        if (column.kind == Kind::key && column.bare_width == 0 &&
            std::ranges::all_of(cells, [](const Cell& cell) {
                return cell.text == "N/A" || cell.text == "No" || cell.text == "0";
            }))
            column.in_text = false;
        for (Cell& cell : cells)
            cell.text = shortened(cell.text, 32);
    }
}

std::string non_access_note(uint64_t count) {
    return fmt::format("{}{}.", non_access_words, count);
}

bool is_non_access_note(const std::string& note) {
    return note.starts_with(non_access_words);
}

void add_non_accesses(uint64_t count, Document& document) {
    if (count == 0)
        return;
    document.notes.push_back(non_access_note(count));
    document.summaries.push_back({"non_access_samples", count});
}

Table summary_table(const AccessSummary& summary) {
    TableBuilder<Row> builder("summary", summary.rows);
    builder.numbers("overhead", "Overhead", Kind::percent,
                    [&](const Row& row) { return percent_of(row.weight, summary.weight); });
    builder.numbers("samples", "Samples", Kind::count, &Row::samples);
    builder.numbers("period", "Period", Kind::count, &Row::weight).in_text = false;
    for (const unsigned percent : {50, 90, 99}) {
        const std::string name = fmt::format("p{}", percent);
        const auto latency = [&](const Row& row) {
            return summary.has_latencies ? Number(row.percentile(percent)) : Number();
        };
        builder.numbers(name, name, Kind::count, latency).in_text = summary.has_latencies;
    }
    builder.names("group", "By", [](const Row& row) { return std::string(row.group); });
    builder.names("name", "Name", &Row::name);

    Table table = builder.finish();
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
    return table;
}

}  // namespace perfx
