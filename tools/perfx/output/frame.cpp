// SPDX-License-Identifier: GPL-2.0
#include "output/frame.h"

#include <cmath>
#include <fmt/format.h>
#include <numeric>

#include "base/text.h"
#include "output/escape.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

const Cell& cell_of(const Column& column, size_t row) {
    return column.cells.distinct[column.cells.of_row[row]];
}

Value value_of(const Column& column, size_t row) {
    if (column.kind == Kind::key)
        return cell_of(column, row).value;
    if (const auto* real = std::get_if<double>(&column.numbers[row]))
        return std::round(*real * 1e4) / 1e4;
    return std::visit([](auto held) { return Value(held); }, column.numbers[row]);
}

// Three digits, with the first of `units` that makes that possible.
std::string scaled(double value, std::span<const std::string_view> units, double whole_below) {
    if (value < whole_below - 0.5)
        return fmt::format("{:.0f}{}", value, units[0]);
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < units.size(); unit++)
        value /= 1000;
    return fmt::format("{:.{}f}{}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, units[unit]);
}

bool matches(const Table& table, size_t row, const std::string& filter) {
    return std::ranges::any_of(table.columns, [&](const Column& column) {
        const std::string text =
            column.kind == Kind::key ? to_lower(cell_of(column, row).text) : "";
        return text.find(filter) != std::string::npos ||
               (is_glob(filter) && glob_match(filter, text));
    });
}

}  // namespace

std::optional<double> as_double(const Number& number) {
    return std::visit(
        []<typename T>(const T& held) -> std::optional<double> {
            if constexpr (std::is_same_v<T, std::monostate>)
                return std::nullopt;
            else
                return static_cast<double>(held);
        },
        number);
}

std::string json_object(const JsonMembers& members) {
    std::vector<std::string> texts;
    texts.reserve(members.size());
    for (const auto& [name, value] : members)
        texts.push_back(fmt::format("{}: {}", json_text(name), value));
    return fmt::format("{{{}}}", fmt::join(texts, ", "));
}

size_t RowChoice::order_column(const Frame& frame) const {
    const std::vector<Column>& columns = frame.table.columns;
    const auto found =
        std::ranges::find(columns, order.empty() ? frame.usual_order : order, &Column::name);
    return found != columns.end() ? static_cast<size_t>(found - columns.begin()) : 0;
}

std::vector<size_t> RowChoice::rows(const Frame& frame) const {
    std::vector<size_t> rows(frame.table.row_count);
    std::iota(rows.begin(), rows.end(), 0);
    if (const std::string wanted = to_lower(trim(filter)); !wanted.empty())
        std::erase_if(rows, [&](size_t row) { return !matches(frame.table, row, wanted); });
    if (rows.empty())
        return rows;

    const Column& column = frame.table.columns[order_column(frame)];
    std::ranges::stable_sort(rows, [&](size_t a, size_t b) {
        if (column.kind == Kind::key)
            return cell_of(column, reversed ? b : a).value <
                   cell_of(column, reversed ? a : b).value;
        // What is unknown comes last either way.
        const auto first = as_double(column.numbers[a]), second = as_double(column.numbers[b]);
        return first && second && reversed ? first < second : first > second;
    });
    return rows;
}

std::string brief_number(double value) {
    constexpr auto units = std::to_array<std::string_view>({"", "k", "M", "G", "T", "P", "E"});
    // A rare event must not look like none.
    if (value > 0 && value < 9.95 && std::abs(value - std::round(value)) >= 0.05)
        return fmt::format("{:.1f}", value);
    return value > 0 && value < 0.05 ? "<0.1" : scaled(value, units, 10000);
}

std::string brief_time(double nanoseconds) {
    constexpr auto units = std::to_array<std::string_view>({"ns", "us", "ms", "s"});
    return scaled(nanoseconds, units, 1000);
}

std::string cell_text(const Column& column, size_t row) {
    if (column.kind == Kind::key)
        return cell_of(column, row).text.empty() ? "-" : printable(cell_of(column, row).text);
    const auto number = as_double(column.numbers[row]);
    if (!number)
        return "n/a";
    if (column.kind == Kind::percent)
        return fmt::format("{:.{}f}%", *number, *number < 9.995 ? 2 : 1);
    return column.kind == Kind::duration ? brief_time(*number)
           : column.kind == Kind::mean   ? fmt::format("{:.2f}", *number)
                                         : brief_number(*number);
}

std::string frame_as_json(const Frame& frame, const std::vector<size_t>& rows) {
    std::vector<std::string> objects, notes;
    for (const size_t row : rows) {
        JsonMembers members;
        for (const Column& column : frame.table.columns)
            members.emplace_back(column.name, json_value(value_of(column, row)));
        if (frame.more_of_row)
            std::ranges::move(frame.more_of_row(row), std::back_inserter(members));
        objects.push_back(json_object(members));
    }
    std::ranges::transform(frame.notes, std::back_inserter(notes), json_text);

    JsonMembers all = {{"time", fmt::format("{:.6f}", frame.time)},
                       {"interval", fmt::format("{:.6f}", frame.seconds)}};
    all.insert(all.end(), frame.summary.begin(), frame.summary.end());
    all.emplace_back(frame.table.event, fmt::format("[{}]", fmt::join(objects, ", ")));
    all.emplace_back("notes", fmt::format("[{}]", fmt::join(notes, ", ")));
    return json_object(all) + "\n";
}

std::string frame_as_csv(const Frame& frame, const std::vector<size_t>& rows, bool with_heading) {
    std::string out;
    if (with_heading) {
        out = "time,interval";
        for (const Column& column : frame.table.columns)
            out += "," + csv_text(column.name, ",");
        out += '\n';
    }
    for (const size_t row : rows) {
        out += fmt::format("{:.6f},{:.6f}", frame.time, frame.seconds);
        for (const Column& column : frame.table.columns) {
            const Value value = value_of(column, row);
            const auto* text = std::get_if<std::string>(&value);
            out += ',';
            out += text != nullptr      ? csv_text(*text, ",")
                   : value.index() == 0 ? ""
                                        : json_value(value);
        }
        out += '\n';
    }
    return out;
}

}  // namespace perfx
