// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_tables.h"

#include <algorithm>
#include <charconv>
#include <fmt/format.h>
#include <map>

#include "base/text.h"
#include "table/number_text.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

// Of all the events' tables together.
constexpr size_t most_rows_in_all = 10'000;

// A cell, in the order in which its column sorts. JavaScript's numbers cannot hold an address, so
// the page gets only the order.
struct Shown {
    enum class Rank { unknown, number, text };

    Rank rank;
    // It has 64 bits of precision.
    long double number;
    // Without the mode that "[k] schedule" starts with.
    std::string name;
    std::string text;

    bool operator<(const Shown& other) const {
        return std::tie(rank, number, name, text) <
               std::tie(other.rank, other.number, other.name, other.text);
    }
};

template <typename Variant>
std::optional<long double> number_in(const Variant& value) {
    return std::visit(
        []<typename T>(const T& held) -> std::optional<long double> {
            if constexpr (std::is_arithmetic_v<T>)
                return held;
            else
                return std::nullopt;
        },
        value);
}

// An address, or the first of a list such as "9-12,20".
std::optional<long double> leading_number(std::string_view text) {
    const bool is_hex = text.starts_with("0x");
    uint64_t number = 0;
    if (std::from_chars(text.data() + (is_hex ? 2 : 0), text.data() + text.size(), number,
                        is_hex ? 16 : 10)
            .ec != std::errc())
        return std::nullopt;
    return number;
}

Shown shown_cell(const Cell& cell) {
    const auto* name = std::get_if<std::string>(&cell.value);
    std::optional<long double> number = number_in(cell.value);
    Shown shown = {Shown::Rank::text, 0, name != nullptr ? *name : cell.text,
                   std::string(number ? trim(cell.text) : cell.text)};
    // A list for programs has only values, and a table for terminals cuts its names.
    if (shown.text.empty() || (shown.text.ends_with("...") && name != nullptr &&
                               name->starts_with(shown.text.substr(0, shown.text.size() - 3))))
        shown.text = number ? json_text(cell.value) : shown.name;
    if (!number)
        number = leading_number(shown.name);
    if (number)
        std::tie(shown.rank, shown.number) = std::pair(Shown::Rank::number, *number);
    return shown;
}

std::string grouped_text(Kind kind, const Number& number) {
    if (const auto* count = std::get_if<uint64_t>(&number))
        return grouped(*count);
    if (const auto* change = std::get_if<int64_t>(&number)) {
        const auto bits = static_cast<uint64_t>(*change);
        return *change < 0 ? "-" + grouped(-bits) : (*change > 0 ? "+" : "") + grouped(bits);
    }
    return std::string(trim(number_text(kind, number)));
}

Shown shown_number(Kind kind, const Number& number) {
    const std::optional<long double> value = number_in(number);
    return {value ? Shown::Rank::number : Shown::Rank::unknown, value.value_or(0), "",
            grouped_text(kind, number)};
}

// A column's distinct texts in their order, and each row's index among those.
struct SortedColumn {
    std::vector<std::string> texts;
    std::vector<size_t> indexes;

    // The block starts with the table's first row.
    SortedColumn(const Column& column, const RowBlock& block) : indexes(block.end) {
        std::map<Shown, std::vector<size_t>> rows;
        for (size_t row = 0; row < block.end; row++) {
            if (column.kind != Kind::key)
                rows[shown_number(column.kind, block.number(column, row))].push_back(row);
            else if (const BareAddress* address = block.bare(column, row))
                rows[shown_cell(address->cell())].push_back(row);
            else
                rows[shown_cell(block.cell(column, row))].push_back(row);
        }
        for (const auto& [shown, its_rows] : rows) {
            for (const size_t row : its_rows)
                indexes[row] = texts.size();
            texts.push_back(shown.text);
        }
    }
};

std::string left_out_text(const Table& table, const RowBlock& block) {
    const size_t shown = block.end;
    if (shown == table.row_count)
        return "";
    std::string text = fmt::format("This page has the first {} of {}", grouped(shown),
                                   grouped(table.row_count, "row"));
    const Column* column = table.column_named("samples");
    const auto total =
        std::ranges::find(table.totals, "samples", &std::pair<std::string, uint64_t>::first);
    if (column != nullptr && total != table.totals.end()) {
        uint64_t samples = 0;
        for (size_t row = 0; row < shown; row++)
            samples += std::get<uint64_t>(block.number(*column, row));
        text += fmt::format(", with {} of {}", grouped(samples), grouped(total->second, "sample"));
    }
    return text + ". Only those are sorted and searched; --format csv has every row.";
}

// The memory keys are there by default, whether or not the hardware has them all.
bool says_nothing(const Column& column, const SortedColumn& sorted) {
    return column.kind == Kind::key && sorted.texts.size() == 1 && sorted.indexes.size() > 1 &&
           (sorted.texts[0] == "N/A" ||
            (sorted.texts[0] == "0" && column.name.starts_with("local_")));
}

}  // namespace

Json table_view(const Table& table, size_t most_rows) {
    RowBlock block;
    table.read(0, most_rows, block);
    std::vector<Json> columns;
    std::vector<std::string> empty, notes;
    for (const Column& column : table.columns) {
        if (!column.in_text && column.name != "samples")
            continue;
        const SortedColumn sorted(column, block);
        const std::string_view heading =
            trim(column.heading.empty() ? column.name : column.heading);
        if (says_nothing(column, sorted)) {
            empty.push_back(fmt::format("{} is {}", heading, sorted.texts[0]));
            continue;
        }
        const char* type = column.kind == Kind::key       ? "key"
                           : column.kind == Kind::percent ? "share"
                                                          : "number";
        columns.push_back(json_object({{"heading", heading},
                                       {"type", type},
                                       {"texts", sorted.texts},
                                       {"places", sorted.indexes}}));
    }
    if (!empty.empty())
        notes.push_back(fmt::format("In all these rows, {}.", join_with(empty, "and")));
    if (std::string text = left_out_text(table, block); !text.empty())
        notes.push_back(std::move(text));
    return json_object({{"kind", "table"},
                        {"name", table.event},
                        {"caption", table.caption},
                        {"rows", block.end},
                        {"columns", columns},
                        {"notes", notes}});
}

Json tables_view(const std::vector<Table>& tables, std::string_view first) {
    const auto shown = std::span(tables).first(std::min(tables.size(), most_page_events));
    std::vector<std::pair<std::string, Views>> events;
    events.reserve(shown.size());
    for (const Table& table : shown)
        events.push_back(
            {table.event.empty() ? "all" : table.event,
             {table_view(table, std::min(most_page_rows, most_rows_in_all / shown.size()))}});
    return events_view(events, tables.size(), first);
}

}  // namespace perfx
