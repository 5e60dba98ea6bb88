// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_tables.h"

#include <algorithm>
#include <charconv>
#include <fmt/format.h>
#include <map>
#include <set>

#include "base/text.h"
#include "output/export/page_names.h"
#include "output/export/page_trends.h"
#include "output/views/name_cells.h"
#include "table/number_text.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

// Of all the events' tables together.
constexpr size_t most_rows_in_all = 10'000;
// In characters. The style sheet lets a cell be this wide.
constexpr std::array<size_t, 1> table_name_widths = {72};
// For each row that a table may have: room for its texts, and for those of rows that are left out.
constexpr size_t text_bytes_per_row = most_name_bytes / most_page_rows, further_bytes_per_row = 128;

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

bool holds_physical_addresses(const Column& column) {
    return column.name.starts_with("phys_") || column.name == "Physical Line";
}

// The mask comes first, as a shortened text could have half of an address.
Shown shown_cell(const Column& column, Cell cell, KernelMask& mask) {
    cell.text = mask.text(whole_text(cell));
    // Its place among the other physical addresses would tell where the kernel is.
    if (holds_physical_addresses(column)) {
        if (std::string text = mask.physical_text(cell.text); text != cell.text)
            cell = {text, text};
    }
    const auto* name = std::get_if<std::string>(&cell.value);
    std::optional<long double> number = number_in(cell.value);
    Shown shown = {Shown::Rank::text, 0, name != nullptr ? *name : cell.text,
                   std::string(number ? trim(cell.text) : cell.text)};
    // A list for programs has only values.
    if (shown.text.empty())
        shown.text = number ? json_text(cell.value) : mask.text(shown.name);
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
    SortedColumn(const Column& column, const RowBlock& block, KernelMask& mask)
        : indexes(block.end) {
        std::map<Shown, std::vector<size_t>> rows;
        for (size_t row = 0; row < block.end; row++) {
            if (column.kind != Kind::key)
                rows[shown_number(column.kind, block.number(column, row))].push_back(row);
            else if (const BareAddress* address = block.bare(column, row))
                rows[shown_cell(column, address->cell(), mask)].push_back(row);
            else
                rows[shown_cell(column, block.cell(column, row), mask)].push_back(row);
        }
        for (const auto& [shown, its_rows] : rows) {
            for (const size_t row : its_rows)
                indexes[row] = texts.size();
            texts.push_back(shown.text);
        }
    }
};

bool is_on_page(const Column& column) {
    return column.in_text || column.name == "samples";
}

// How many of the block's rows fit, if their distinct cells may take this many bytes.
size_t rows_within(const Table& table, const RowBlock& block, size_t bytes) {
    std::set<const Cell*> counted_cells;
    for (size_t row = 0, used = 0; row < block.end; row++) {
        for (const Column& column : table.columns) {
            if (column.kind == Kind::key && is_on_page(column) &&
                block.bare(column, row) == nullptr &&
                counted_cells.insert(&block.cell(column, row)).second)
                used += block.cell(column, row).text.size();
        }
        if (used > bytes)
            return row + 1;
    }
    return block.end;
}

// What the filter can know of the rows that are left out: the texts that only they have.
Json further_rows(const Table& table, const RowBlock& block, size_t bytes, KernelMask& mask) {
    if (block.end == table.row_count)
        return {};
    std::set<std::string> texts;
    bool has_all = true;
    size_t used = 0;
    // Names come first, as they are what people look for.
    for (const bool of_names : {true, false}) {
        for (const Column& column : table.columns) {
            if (column.kind != Kind::key || !is_on_page(column) || holds_names(column) != of_names)
                continue;
            std::vector<bool> is_shown(column.cells.size());
            for (size_t row = 0; row < block.end; row++) {
                if (block.bare(column, row) == nullptr)
                    is_shown[block.cell_index(column, row)] = true;
            }
            for (size_t i = 0; i < is_shown.size() && used <= bytes; i++) {
                if (!is_shown[i])
                    used +=
                        texts.insert(shown_cell(column, column.cells[i], mask).text).first->size();
            }
            has_all &= used <= bytes && column.bare_width == 0;
        }
    }
    return json_object({{"rows", table.row_count - block.end},
                        {"texts", std::vector(texts.begin(), texts.end())},
                        {"has_all", has_all}});
}

Json column_json(const Column& column, std::string_view heading, const SortedColumn& sorted) {
    JsonMembers members = {{"heading", heading},
                           {"type", column.kind == Kind::key       ? "key"
                                    : column.kind == Kind::percent ? "share"
                                                                   : "number"},
                           {"texts", sorted.texts},
                           {"places", sorted.indexes}};
    if (holds_names(column))
        members.push_back({"short", short_forms(sorted.texts, table_name_widths)});
    return json_object(members);
}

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
    return text + ". Only those are sorted and listed; --format csv has every row.";
}

// The memory keys are there by default, whether or not the hardware has them all.
bool says_nothing(const Column& column, const SortedColumn& sorted) {
    return column.kind == Kind::key && sorted.texts.size() == 1 && sorted.indexes.size() > 1 &&
           (sorted.texts[0] == "N/A" ||
            (sorted.texts[0] == "0" && column.name.starts_with("local_")));
}

}  // namespace

Json table_view(const Table& table, KernelMask& mask, size_t most_rows) {
    RowBlock block;
    table.read(0, most_rows, block);
    block.end = rows_within(table, block, most_rows * text_bytes_per_row);
    std::vector<Json> columns;
    if (const auto trend = trend_column(table, block))
        columns.push_back(*trend);
    std::vector<std::string> empty, notes;
    for (const Column& column : table.columns) {
        if (!is_on_page(column))
            continue;
        const SortedColumn sorted(column, block, mask);
        const std::string_view heading =
            trim(column.heading.empty() ? column.name : column.heading);
        if (says_nothing(column, sorted)) {
            empty.push_back(fmt::format("{} is {}", heading, sorted.texts[0]));
            continue;
        }
        columns.push_back(column_json(column, heading, sorted));
    }
    if (!empty.empty())
        notes.push_back(fmt::format("In all these rows, {}.", join_with(empty, "and")));
    if (std::string text = left_out_text(table, block); !text.empty())
        notes.push_back(std::move(text));
    return json_object(
        {{"kind", "table"},
         {"name", table.event},
         {"caption", table.caption},
         {"rows", block.end},
         {"columns", columns},
         {"further", further_rows(table, block, most_rows * further_bytes_per_row, mask)},
         {"notes", notes}});
}

Json tables_view(const std::vector<Table>& tables, KernelMask& mask, std::string_view first) {
    const auto shown = std::span(tables).first(std::min(tables.size(), most_page_events));
    std::vector<std::pair<std::string, Views>> events;
    events.reserve(shown.size());
    for (const Table& table : shown)
        events.push_back(
            {table.event.empty() ? "all" : table.event,
             {table_view(table, mask, std::min(most_page_rows, most_rows_in_all / shown.size()))}});
    return events_view(events, tables.size(), first);
}

}  // namespace perfx
