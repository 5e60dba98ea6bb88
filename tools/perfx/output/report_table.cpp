// SPDX-License-Identifier: GPL-2.0
#include "output/report_table.h"

#include <fmt/core.h>

namespace perfx {
namespace {

void set_numbers(const Figure& figure, const std::vector<Sums>& rows, uint64_t whole,
                 Column& column) {
    column.numbers.clear();
    column.numbers.reserve(rows.size());
    for (const Sums& sums : rows) {
        if (figure.kind == Figure::Kind::total)
            column.numbers.emplace_back(sums[figure.sum]);
        else
            column.numbers.emplace_back(figure.kind == Figure::Kind::share
                                            ? percent_of(sums[figure.sum], whole)
                                            : mean_of(sums, figure.sum));
    }
}

Column figure_column(const Figure& figure, const EventProfile& profile, bool in_text) {
    Column column;
    column.name = figure.name;
    column.heading = figure.heading;
    column.in_text = in_text;
    const bool is_total = figure.kind == Figure::Kind::total,
               is_share = figure.kind == Figure::Kind::share;
    column.kind = is_total   ? Column::Kind::count
                  : is_share ? Column::Kind::percent
                             : Column::Kind::mean;
    column.least_width = is_total ? 12 : 8;
    set_numbers(figure, profile.rows, profile.whole, column);
    return column;
}

KeyCells times_samples(const KeyCells& each, const std::vector<Sums>& rows) {
    KeyCells totals;
    for (size_t row = 0; row < rows.size(); row++) {
        const uint64_t total = std::get<uint64_t>(each[row].value) * rows[row][sum::samples];
        totals.distinct.push_back({std::to_string(total), total});
        totals.of_row.push_back(static_cast<uint32_t>(row));
    }
    return totals;
}

Column key_column(const Term& term, EventProfile& profile, const Query& query) {
    const SortKey& key = *term.key;
    const std::vector<const SortKey*> keys = query.keys();
    Column column;
    column.name = term.name;
    column.heading = key.heading;
    column.least_width = key.least_width;
    if (!profile.keys.empty())
        column.cells = std::move(
            profile.keys[static_cast<size_t>(std::ranges::find(keys, &key) - keys.begin())]);
    if (key.is(SortKey::summed) && !query.key_options.comparable)
        column.cells = times_samples(column.cells, profile.rows);
    return column;
}

void make_rows_on_demand(Table& table, const EventProfile& profile, const Query& query) {
    const std::vector<const SortKey*> keys = query.keys();
    // For each column: its figure, or else its key's place.
    std::vector<std::pair<const Figure*, size_t>> sources;
    for (const Column& column : table.columns) {
        const Term term = term_named(column.name, column.kind != Column::Kind::key);
        sources.emplace_back(term.figure, std::ranges::find(keys, term.key) - keys.begin());
    }
    table.make_rows = [sources, make = profile.make_rows, whole = profile.whole](
                          size_t first, size_t end, TableBlock& block) {
        make(first, end, block.source);
        block.columns.resize(sources.size());
        for (size_t i = 0; i < sources.size(); i++) {
            if (const auto [figure, key] = sources[i]; figure != nullptr)
                set_numbers(*figure, block.source.rows, whole, block.columns[i]);
            else
                std::swap(block.columns[i].cells, block.source.keys[key]);
        }
    };
}

// As perf rounds it: 1999 is "1K".
std::string rough_count(uint64_t count) {
    std::string_view units = " KMG";
    auto value = static_cast<double>(count);
    for (; value > 1000 && units.size() > 1; value /= 1000)
        units.remove_prefix(1);
    return fmt::format("{}{}", static_cast<uint64_t>(value), units[0]);
}

// A column whose filter lets one name through says nothing, so the caption has that name.
void hide_single_values(Table& table, const Selection& selection) {
    std::vector<Column*> single;
    std::vector<std::string> lines;
    size_t keys = 0;
    for (Column& column : table.columns) {
        keys += column.kind == Column::Kind::key ? 1 : 0;
        const bool is_symbol = column.name == "sym" || column.name == "symbol";
        const auto* names = column.name == "comm"  ? &selection.comms
                            : column.name == "dso" ? &selection.binaries
                            : is_symbol            ? &selection.symbols
                                                   : nullptr;
        if (names != nullptr && names->size() == 1 && column.cells.distinct.size() <= 1) {
            single.push_back(&column);
            lines.push_back(
                fmt::format("{}: {}", is_symbol ? "symbol" : column.name, *names->begin()));
        }
    }
    for (Column* column : single)
        column->in_text = single.size() == keys;
    table.caption.insert(table.caption.begin(), lines.begin(), lines.end());
}

// How many samples were local, remote and so on, which rows by node would leave to be added up.
void add_locality_totals(Table& table, const std::vector<Sums>& rows, uint64_t all) {
    const auto column = std::ranges::find(table.columns, "locality", &Column::name);
    if (column == table.columns.end())
        return;
    std::map<std::string, uint64_t> samples = {{"local", 0}, {"remote", 0}, {"unresolved", 0}};
    for (size_t row = 0; row < rows.size(); row++)
        samples[column->cells[row].text] += rows[row][sum::samples];
    std::string line;
    for (const auto& [name, count] : samples) {
        table.totals.emplace_back(name + "_accesses", count);
        line += fmt::format("{}{} {} ({:.2f}%)", line.empty() ? "" : ", ", count, name,
                            percent_of(count, all));
    }
    table.caption.push_back("Accesses     : " + line);
}

}  // namespace

Table report_table(EventProfile profile, const Query& query, const ReportLayout& layout) {
    Table table;
    table.event = profile.event;
    table.row_count = profile.row_count;
    table.whole = profile.whole;
    table.call_graphs = profile.call_graphs;
    for (const Term& term : layout.fields) {
        table.columns.push_back(term.key != nullptr ? key_column(term, profile, query)
                                                    : figure_column(*term.figure, profile, true));
        if (query.children && term.name == "overhead" && !layout.fields_were_chosen)
            table.columns.back().heading = "Self";
    }
    std::vector<Figure> for_programs = {*term_named("samples", true).figure,
                                        *term_named("period", true).figure};
    if (query.children) {
        for_programs.push_back(
            {"children_samples", "Children samples", Figure::Kind::total, sum::children_samples});
        for_programs.push_back(
            {"children_period", "Children", Figure::Kind::total, sum::children_period});
    }
    for (const Figure& figure : for_programs) {
        if (std::ranges::count(layout.fields, figure.name, &Term::name) == 0)
            table.columns.push_back(figure_column(figure, profile, false));
    }

    if (profile.make_rows)
        make_rows_on_demand(table, profile, query);

    const EventTotals& totals = profile.totals;
    table.totals = {{"samples", totals.picked_samples}, {"period", totals.picked_period}};
    if (query.any_key_is(SortKey::of_symbol))
        table.totals.emplace_back("unresolved_samples", totals.unresolved_samples);
    const std::string& time = query.selection.time;
    table.caption.push_back(
        fmt::format("Samples: {} of event '{}'{}",
                    rough_count(query.relative ? totals.picked_samples : totals.samples),
                    profile.event, time.empty() ? "" : " (time slices: " + time + ")"));
    if (query.by_weight) {
        table.caption.push_back(fmt::format("Total weight : {}", profile.whole));
        table.caption.push_back("Sort order   : " + layout.sort_order);
    } else {
        table.caption.push_back(fmt::format("Event count (approx.): {}", profile.whole));
    }
    if (query.percent_limit == 0)
        add_locality_totals(table, profile.rows, totals.picked_samples);
    hide_single_values(table, query.selection);
    return table;
}

}  // namespace perfx
