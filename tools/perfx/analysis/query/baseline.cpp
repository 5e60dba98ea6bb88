// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/baseline.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <map>

#include "base/key_table.h"
#include "base/percent.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using Kind = Column::Kind;
// The baseline's, and the current run's.
template <typename T>
using Both = std::array<T, 2>;

int64_t change_of(Both<uint64_t> counts) {
    return static_cast<int64_t>(counts[1] - counts[0]);
}

uint64_t size_of_change(Both<uint64_t> counts) {
    return std::max(counts[0], counts[1]) - std::min(counts[0], counts[1]);
}

Number percent_change(Both<uint64_t> counts) {
    if (counts[0] == 0)
        return {};
    return (counts[1] < counts[0] ? -1 : 1) * percent_of(size_of_change(counts), counts[0]);
}

// One column of keys for both tables, with equal values as one cell.
struct JoinedKeys {
    std::vector<Cell> distinct;
    Both<std::vector<uint32_t>> joined_cells;

    JoinedKeys(Both<const Table*> tables, size_t column) {
        std::map<Value, uint32_t> indexes;
        for (const Table* table : tables) {
            for (const Cell& cell : table->columns[column].cells)
                indexes[cell.value];
        }
        for (auto& [value, index] : indexes) {
            index = static_cast<uint32_t>(distinct.size());
            distinct.emplace_back();
        }
        for (const size_t side : {0U, 1U}) {
            for (const Cell& cell : tables[side]->columns[column].cells)
                distinct[joined_cells[side].emplace_back(indexes[cell.value])] = cell;
        }
    }
};

class Join {
public:
    Join(Both<const Table*> tables, const Comparison& how) : tables_(tables), how_(how) {
        const std::vector<Column>& columns = tables[1]->columns;
        for (size_t i = 0; i < columns.size(); i++) {
            if (columns[i].kind == Kind::key) {
                key_columns_.push_back(i);
                keys_.emplace_back(tables, i);
            } else if (columns[i].kind == Kind::count) {
                // The measure comes first.
                count_columns_.insert(
                    columns[i].name == how.measure ? count_columns_.begin() : count_columns_.end(),
                    i);
            }
        }
        add_rows(0);
        add_rows(1);
    }

    Table result() {
        sort_rows();
        Table table;
        table.event = tables_[tables_[1]->event.empty() ? 0 : 1]->event;
        describe(table);
        StoredColumns columns;
        for (size_t i = 0; i < count_columns_.size(); i++)
            add_counts(columns, i);
        for (size_t i = 0; i < keys_.size(); i++) {
            const Column& own = tables_[1]->columns[key_columns_[i]];
            StoredColumn& column = columns.emplace_back(own.name, own.heading, Kind::key);
            column.in_text = own.in_text;
            // Only the cells of rows that are left, as the others would widen the column.
            KeyNumbers left;
            for (const Row& row : rows_) {
                const auto [number, is_new] = left[std::array{row.keys[i]}];
                if (is_new)
                    column.cells.push_back(std::move(keys_[i].distinct[row.keys[i]]));
                column.values.cells.push_back(number);
            }
        }
        store_columns(table, std::move(columns));
        return table;
    }

private:
    struct Row {
        std::vector<uint64_t> keys;
        std::vector<Both<uint64_t>> counts;
    };

    void add_rows(size_t side) {
        const Table& table = *tables_[side];
        std::vector<uint64_t> key(keys_.size());
        table.for_each_row([&](const RowBlock& block, size_t row) {
            for (size_t i = 0; i < keys_.size(); i++)
                key[i] =
                    keys_[i]
                        .joined_cells[side][block.cell_index(table.columns[key_columns_[i]], row)];
            const auto [number, is_new] = numbers_[key];
            if (is_new)
                rows_.push_back({key, std::vector<Both<uint64_t>>(count_columns_.size())});
            for (size_t i = 0; i < count_columns_.size(); i++)
                rows_[number].counts[i][side] +=
                    std::get<uint64_t>(block.number(table.columns[count_columns_[i]], row));
        });
    }

    bool is_paired() const { return !tables_[0]->event.empty() && !tables_[1]->event.empty(); }

    void sort_rows() {
        std::erase_if(rows_, [&](const Row& row) {
            return percent_of(row.counts[0][0], tables_[0]->whole) < how_.percent_limit &&
                   percent_of(row.counts[0][1], tables_[1]->whole) < how_.percent_limit;
        });
        std::ranges::sort(rows_, [](const Row& a, const Row& b) {
            const auto rank = [](const Row& row) {
                return std::pair(size_of_change(row.counts[0]), row.counts[0][1]);
            };
            return rank(a) != rank(b) ? rank(a) > rank(b) : a.keys < b.keys;
        });
    }

    void describe(Table& table) const {
        for (const size_t side : {0U, 1U}) {
            for (const auto& [name, total] : tables_[side]->totals)
                table.totals.emplace_back((side == 0 ? "baseline_" : "") + name, total);
        }
        const auto total_of = [&](std::string_view name) {
            Both<uint64_t> counts{};
            for (const size_t side : {0U, 1U}) {
                for (const auto& total : tables_[side]->totals)
                    counts[side] += total.first == name ? total.second : 0;
            }
            const Number change = percent_change(counts);
            const auto* percent = std::get_if<double>(&change);
            return fmt::format(
                "{} in the baseline, {} now{}", counts[0], counts[1],
                percent != nullptr && is_paired() ? fmt::format(" ({:+.1f}%)", *percent) : "");
        };
        std::string event = fmt::format("Event '{}'", table.event);
        if (!is_paired())
            event += tables_[0]->event.empty() ? ", which the baseline lacks"
                                               : ", which only the baseline has";
        else if (tables_[0]->event != table.event)
            event += fmt::format(", against the baseline's '{}'", tables_[0]->event);
        table.caption = {event, "Samples: " + total_of("samples"),
                         how_.period_heading + ": " + total_of("period")};
        uint64_t matched = 0, all = 0;
        for (const Row& row : rows_) {
            const auto [before, now] = row.counts[0];
            all += before + now;
            matched += before > 0 && now > 0 ? before + now : 0;
        }
        if (is_paired() && matched < all / 4 && keys_.size() > 1)
            table.caption.emplace_back(
                "Most rows are in only one run. If a program was renamed, try -s sym.");
    }

    void add_counts(StoredColumns& columns, size_t index) const {
        const Column& own = tables_[1]->columns[count_columns_[index]];
        const bool in_text = index == 0 || own.in_text || own.name == "samples";
        const auto add = [&](std::string name, std::string heading, Kind kind,
                             const auto& number_of) {
            StoredColumn& column = columns.emplace_back(std::move(name), std::move(heading), kind);
            column.in_text = in_text;
            for (const Row& row : rows_)
                column.add(number_of(row.counts[index]));
        };
        add("baseline_" + own.name, "Base " + own.heading, Kind::count,
            [](auto counts) { return counts[0]; });
        add(own.name, own.heading, Kind::count, [](auto counts) { return counts[1]; });
        if (index == 0) {
            add("delta", "Delta", Kind::change, change_of);
            add("delta_percent", "Change", Kind::percent_change, percent_change);
        }
    }

    const Both<const Table*> tables_;
    const Comparison& how_;
    std::vector<size_t> key_columns_, count_columns_;
    std::vector<JoinedKeys> keys_;
    KeyNumbers numbers_;
    std::vector<Row> rows_;
};

// "cycles:u" and "cycles:P" are both "cycles", but "sched:sched_switch" stays.
std::string_view without_modifiers(std::string_view event) {
    const size_t mark = event.find_last_not_of("ukhIGHpPSDWebR");
    if (mark == std::string_view::npos || (event[mark] != ':' && event[mark] != '/'))
        return event;
    return event.substr(0, event[mark] == ':' ? mark : mark + 1);
}

}  // namespace

Table compare_tables(const Table& baseline, const Table& current, const Comparison& how) {
    return Join({&baseline, &current}, how).result();
}

std::vector<Table> compare_by_event(const std::vector<Table>& baseline,
                                    const std::vector<Table>& current, const Table& blank,
                                    const Comparison& how) {
    std::vector<const Table*> unpaired, partners(current.size(), &blank);
    for (const Table& table : baseline)
        unpaired.push_back(&table);
    for (const bool exactly : {true, false}) {
        for (size_t i = 0; i < partners.size(); i++) {
            const std::string& event = current[i].event;
            const auto found = std::ranges::find_if(unpaired, [&](const Table* table) {
                return exactly ? table->event == event
                               : without_modifiers(table->event) == without_modifiers(event);
            });
            if (partners[i] == &blank && found != unpaired.end()) {
                partners[i] = *found;
                unpaired.erase(found);
            }
        }
    }

    std::vector<Table> result;
    result.reserve(partners.size() + unpaired.size());
    for (size_t i = 0; i < partners.size(); i++)
        result.push_back(compare_tables(*partners[i], current[i], how));
    for (const Table* table : unpaired)
        result.push_back(compare_tables(*table, blank, how));
    return result;
}

}  // namespace perfx
