// SPDX-License-Identifier: GPL-2.0
#include "output/views/reshaped_tables.h"

#include <fmt/format.h>
#include <map>

#include "base/percent.h"
#include "base/text.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using CellName = std::pair<std::string, std::pair<uint32_t, uint64_t>>;

bool is_key(const Column& column) {
    return column.kind == Column::Kind::key;
}

// The figures of some rows, added up.
struct Level {
    uint64_t period = 0;
    // By column.
    std::vector<Number> figures;
    // By their cells, with their place in the order of the flat table.
    std::map<CellName, std::pair<size_t, std::unique_ptr<Level>>> below;
};

Number sum_of(const Number& a, const Number& b) {
    if (const auto* count = std::get_if<uint64_t>(&b))
        return *count + (a.index() == 0 ? 0 : std::get<uint64_t>(a));
    return as_double(a).value_or(0) + as_double(b).value_or(0);
}

class HierarchyWriter {
public:
    HierarchyWriter(const Table& flat, double percent_limit) : flat_(flat), limit_(percent_limit) {
        std::vector<std::string_view> headings;
        for (const Column& column : flat.columns) {
            // A mean cannot be added up.
            if (!column.in_text || column.kind == Column::Kind::mean)
                continue;
            (is_key(column) ? keys_ : figures_).push_back(&column);
            if (is_key(column))
                headings.push_back(trim(column.heading));
            else
                columns_.emplace_back(column.name, column.heading, column.kind).least_width =
                    column.least_width;
        }
        columns_.emplace_back("name", fmt::to_string(fmt::join(headings, " / ")),
                              Column::Kind::key);
    }

    Table make() {
        Level root;
        const Column& periods = *flat_.column_named("period");
        flat_.for_each_row([&](const RowBlock& block, size_t row) {
            Level* level = &root;
            for (const Column* key : keys_) {
                const Cell cell = block.any_cell(*key, row);
                auto& [place, next] = level->below[{cell.text, cell.identity}];
                if (!next) {
                    place = row;
                    next = std::make_unique<Level>();
                    next->figures.resize(figures_.size());
                }
                level = next.get();
                level->period += std::get<uint64_t>(block.number(periods, row));
                for (size_t i = 0; i < figures_.size(); i++)
                    level->figures[i] = sum_of(level->figures[i], block.number(*figures_[i], row));
            }
        });
        write(root, 0);
        Table table;
        table.event = flat_.event;
        table.caption = flat_.caption;
        store_columns(table, std::move(columns_));
        return table;
    }

private:
    void write(const Level& level, size_t depth) {
        std::vector<std::tuple<uint64_t, size_t, const std::string*, const Level*>> order;
        for (const auto& [name, entry] : level.below) {
            if (percent_of(entry.second->period, flat_.whole) >= limit_)
                order.emplace_back(~entry.second->period, entry.first, &name.first,
                                   entry.second.get());
        }
        std::ranges::sort(order);
        for (const auto& [rank, place, text, next] : order) {
            for (size_t i = 0; i < figures_.size(); i++)
                columns_[i].add(next->figures[i]);
            columns_.back().add(Cell{std::string(3 * depth, ' ').append(trim(*text)), *text});
            write(*next, depth + 1);
        }
    }

    const Table& flat_;
    const double limit_;
    std::vector<const Column*> keys_, figures_;
    StoredColumns columns_;
};

struct GroupRow {
    std::vector<Cell> cells;
    // By table, and then by column. A table that lacks the row has none.
    std::vector<std::vector<Number>> figures;
    bool reaches_limit = false;
};

std::vector<GroupRow> joined_rows(const std::vector<Table>& events, double percent_limit) {
    std::vector<GroupRow> rows;
    std::map<std::vector<CellName>, size_t> places;
    for (size_t event = 0; event < events.size(); event++) {
        const Table& table = events[event];
        const Column* periods = table.column_named("children_period");
        periods = periods != nullptr ? periods : table.column_named("period");
        table.for_each_row([&](const RowBlock& block, size_t row) {
            std::vector<Cell> cells;
            std::vector<CellName> names;
            std::vector<Number> figures;
            for (const Column& column : table.columns) {
                cells.push_back(is_key(column) ? block.any_cell(column, row) : Cell());
                names.emplace_back(cells.back().text, cells.back().identity);
                figures.push_back(is_key(column) ? Number() : block.number(column, row));
            }
            const auto [place, is_new] = places.try_emplace(std::move(names), rows.size());
            if (is_new)
                rows.push_back({std::move(cells), std::vector<std::vector<Number>>(events.size())});
            rows[place->second].figures[event] = std::move(figures);
            rows[place->second].reaches_limit |=
                percent_of(std::get<uint64_t>(block.number(*periods, row)), table.whole) >=
                percent_limit;
        });
    }
    std::erase_if(rows, [](const GroupRow& row) { return !row.reaches_limit; });
    return rows;
}

}  // namespace

Table hierarchy_table(const Table& flat, double percent_limit) {
    return HierarchyWriter(flat, percent_limit).make();
}

Table group_table(const std::vector<Table>& events, double percent_limit) {
    const std::vector<GroupRow> rows = joined_rows(events, percent_limit);
    StoredColumns columns;
    for (size_t i = 0; i < events[0].columns.size(); i++) {
        const Column& first = events[0].columns[i];
        for (size_t event = 0; event < (is_key(first) ? 1 : events.size()); event++) {
            StoredColumn& column = columns.emplace_back(
                is_key(first) ? first.name : first.name + ":" + events[event].event,
                event == 0 ? first.heading : "", first.kind);
            column.least_width = first.least_width;
            column.in_text = first.in_text;
            const Number zero = first.kind == Column::Kind::count ? Number(uint64_t{0}) : 0.0;
            for (const GroupRow& row : rows) {
                if (is_key(first))
                    column.add(row.cells[i]);
                else
                    column.add(row.figures[event].empty() ? zero : row.figures[event][i]);
            }
        }
    }
    Table table;
    std::vector<std::string_view> names;
    for (const Table& event : events) {
        names.emplace_back(event.event);
        table.caption.insert(table.caption.end(), event.caption.begin(), event.caption.end());
    }
    table.event = names.size() == 1 ? events[0].event
                                    : fmt::format("anon group {{ {} }}", fmt::join(names, ", "));
    store_columns(table, std::move(columns));
    return table;
}

}  // namespace perfx
