// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/baseline.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>
#include <map>

#include "base/key_table.h"
#include "base/percent.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

int64_t change_of(Both<uint64_t> counts) {
    return static_cast<int64_t>(counts[1] - counts[0]);
}

uint64_t size_of_change(Both<uint64_t> counts) {
    return std::max(counts[0], counts[1]) - std::min(counts[0], counts[1]);
}

std::optional<double> percent_change(Both<uint64_t> counts) {
    if (counts[0] == 0)
        return std::nullopt;
    return (counts[1] < counts[0] ? -1 : 1) * percent_of(size_of_change(counts), counts[0]);
}

// Returns nothing for what no count can hold, such as an error that has no bound.
std::optional<uint64_t> nearest_count(double value) {
    return value < 0x1p64 ? std::optional(static_cast<uint64_t>(std::round(value))) : std::nullopt;
}

uint64_t scaled_count(uint64_t count, double scale) {
    return scale == 1 ? count
                      : nearest_count(static_cast<double>(count) * scale).value_or(UINT64_MAX);
}

Both<uint64_t> scaled_counts(Both<uint64_t> counts, const Both<ComparedSide>& sides) {
    return {scaled_count(counts[0], sides[0].scale), scaled_count(counts[1], sides[1].scale)};
}

Both<SampledSum> scaled_sums(Both<uint64_t> counts, Both<double> squares,
                             const Both<ComparedSide>& sides) {
    Both<SampledSum> sums;
    for (const size_t side : {0U, 1U}) {
        const double scale = sides[side].scale;
        sums[side] = {static_cast<double>(counts[side]) * scale, squares[side] * scale * scale};
    }
    return sums;
}

bool counts_samples(std::string_view name) {
    return name.ends_with("samples") || name.ends_with("_accesses");
}

// One column of keys for both tables, with equal values as one cell.
struct JoinedKeys {
    std::vector<Cell> distinct;
    Both<std::vector<uint32_t>> joined_cells;

    JoinedKeys(Both<const Table*> tables, size_t column, bool is_blank) {
        if (is_blank) {
            distinct = {{"N/A", {}}};
            for (const size_t side : {0U, 1U})
                joined_cells[side].resize(tables[side]->columns[column].cells.size());
            return;
        }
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
    Join(const Both<ComparedSide>& sides, const Comparison& how)
        : sides_(sides), tables_{&sides[0].table, &sides[1].table}, how_(how) {
        const std::vector<Column>& columns = tables_[1]->columns;
        for (size_t i = 0; i < columns.size(); i++) {
            if (columns[i].kind == Kind::key) {
                key_columns_.push_back(i);
                keys_.emplace_back(tables_, i, how.blank_keys.contains(columns[i].name));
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
        // The rows under the limit were looked at too, so they count among the tests.
        if (how_.is_comparable)
            judge_rows();
        drop_small_rows();
        scale_rows();
        sort_rows();
        Table table;
        describe(table);
        StoredColumns columns;
        for (size_t i = 0; i < count_columns_.size(); i++)
            add_counts(columns, i);
        add_keys(columns);
        add_judgements(columns);
        store_columns(table, std::move(columns));
        return table;
    }

private:
    struct Row {
        std::vector<uint64_t> keys;
        std::vector<Both<uint64_t>> counts;
        Both<double> squares = {};
        Judgement judgement = {};
    };

    void add_rows(size_t side) {
        const Table& table = *tables_[side];
        const Column& squares = *table.column_named(squares_column);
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
            rows_[number].squares[side] += std::get<double>(block.number(squares, row));
        });
    }

    void judge_rows() {
        std::vector<Both<SampledSum>> sums;
        sums.reserve(rows_.size());
        for (const Row& row : rows_)
            sums.push_back(scaled_sums(row.counts[0], row.squares, sides_));
        const std::vector<Judgement> judged =
            judge_differences(sums, {sides_[0].model, sides_[1].model});
        for (size_t i = 0; i < rows_.size(); i++)
            rows_[i].judgement = judged[i];
    }

    void drop_small_rows() {
        std::erase_if(rows_, [&](const Row& row) {
            return percent_of(row.counts[0][0], tables_[0]->whole) < how_.percent_limit &&
                   percent_of(row.counts[0][1], tables_[1]->whole) < how_.percent_limit;
        });
    }

    void scale_rows() {
        for (size_t i = 0; i < count_columns_.size(); i++) {
            if (counts_samples(tables_[1]->columns[count_columns_[i]].name))
                continue;
            for (Row& row : rows_)
                row.counts[i] = scaled_counts(row.counts[i], sides_);
        }
    }

    void sort_rows() {
        std::ranges::sort(rows_, [](const Row& a, const Row& b) {
            const auto rank = [](const Row& row) {
                return std::tuple(row.judgement.is_significant, size_of_change(row.counts[0]),
                                  row.counts[0][1]);
            };
            return rank(a) != rank(b) ? rank(a) > rank(b) : a.keys < b.keys;
        });
    }

    void describe(Table& table) const {
        for (const size_t side : {0U, 1U}) {
            for (const auto& [name, total] : tables_[side]->totals)
                table.totals.emplace_back(
                    (side == 0 ? "baseline_" : "") + name,
                    counts_samples(name) ? total : scaled_count(total, sides_[side].scale));
        }
        if (!how_.is_comparable)
            return;
        uint64_t matched = 0, all = 0;
        for (const Row& row : rows_) {
            const auto [before, now] = row.counts[0];
            all += before + now;
            matched += before > 0 && now > 0 ? before + now : 0;
        }
        if (matched < all / 4 && keys_.size() > 1 && tables_[0]->row_count > 0 &&
            tables_[1]->row_count > 0)
            table.caption.emplace_back(
                "Most rows are in only one run. If a program was renamed, try -s sym.");
        if (sides_[0].model.is_exact && sides_[1].model.is_exact)
            table.caption.emplace_back(
                "Every occurrence was recorded, so there is no sampling error.");
        else if (!rows_.empty() && !rows_.back().judgement.is_significant)
            table.caption.emplace_back("A change of ~ is one that sampling alone can explain.");
    }

    template <typename NumberOf>
    StoredColumn& add_column(StoredColumns& columns, std::string name, std::string heading,
                             Kind kind, const NumberOf& number_in) const {
        StoredColumn& column = columns.emplace_back(std::move(name), std::move(heading), kind);
        for (const Row& row : rows_)
            column.add(number_in(row));
        return column;
    }

    void add_counts(StoredColumns& columns, size_t index) const {
        const Column& own = tables_[1]->columns[count_columns_[index]];
        for (const size_t side : {0U, 1U})
            add_column(columns, (side == 0 ? "baseline_" : "") + own.name,
                       (side == 0 ? "Base " : "") + own.heading, Kind::count,
                       [&](const Row& row) { return row.counts[index][side]; })
                .in_text = index == 0 || own.in_text || own.name == "samples";
        if (index == 0)
            add_changes(columns);
    }

    Number error_of(const Row& row) const {
        const std::optional<uint64_t> error = nearest_count(row.judgement.error);
        return how_.is_comparable && error ? Number(*error) : Number();
    }

    // People get a percentage only for a change that is real, and programs get it for every row.
    void add_changes(StoredColumns& columns) const {
        const bool compares = how_.is_comparable;
        add_column(columns, "delta", "Delta", Kind::change, [&](const Row& row) {
            return compares ? Number(change_of(row.counts[0])) : Number();
        }).in_text = compares;
        add_column(columns, "delta_percent", "Change", Kind::percent_change, [&](const Row& row) {
            return compares ? number_of(percent_change(row.counts[0])) : Number();
        }).in_text = false;
        if (!compares)
            return;
        add_column(columns, "error", "Error", Kind::count, [&](const Row& row) {
            return error_of(row);
        }).in_data = false;
        add_column(columns, "change", "Change", Kind::real_change, [](const Row& row) {
            return row.judgement.is_significant
                       ? Number(percent_change(row.counts[0]).value_or(INFINITY))
                       : Number();
        }).in_data = false;
    }

    void add_keys(StoredColumns& columns) {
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
    }

    // These come last, for the sake of programs that take CSV's columns by position.
    void add_judgements(StoredColumns& columns) const {
        add_column(columns, "delta_error", "Error", Kind::count, [&](const Row& row) {
            return error_of(row);
        }).in_text = false;
        StoredColumn& significant = columns.emplace_back("significant", "Significant", Kind::key);
        significant.in_text = false;
        significant.cells = {{"no", false}, {"yes", true}};
        for (const Row& row : rows_)
            significant.values.cells.push_back(row.judgement.is_significant ? 1 : 0);
    }

    const Both<ComparedSide>& sides_;
    const Both<const Table*> tables_;
    const Comparison& how_;
    std::vector<size_t> key_columns_, count_columns_;
    std::vector<JoinedKeys> keys_;
    KeyNumbers numbers_;
    std::vector<Row> rows_;
};

}  // namespace

Table compare_tables(const Both<ComparedSide>& sides, const Comparison& how) {
    return Join(sides, how).result();
}

TotalChange::TotalChange(Both<uint64_t> sums, Both<double> squares, const Both<ComparedSide>& sides,
                         bool is_comparable)
    : counts_(scaled_counts(sums, sides)) {
    if (is_comparable)
        judgement_ =
            judge_difference(scaled_sums(sums, squares, sides), {sides[0].model, sides[1].model});
}

std::string TotalChange::text(std::string_view heading) const {
    const std::string counts =
        fmt::format("{}: {} in the baseline, {} now", heading, counts_[0], counts_[1]);
    if (!judgement_)
        return counts + " (not compared)";
    if (!judgement_->is_significant)
        return counts + " (no significant change)";
    const std::optional<double> percent = percent_change(counts_);
    if (!percent)
        return counts + " (new)";
    if (judgement_->error == 0)
        return fmt::format("{} ({:+.1f}%)", counts, *percent);
    return fmt::format("{} ({:+.1f}% +- {:.1f}%)", counts, *percent,
                       100 * judgement_->error / static_cast<double>(counts_[0]));
}

JsonMembers TotalChange::json() const {
    const std::optional<double> percent = judgement_ ? percent_change(counts_) : std::nullopt;
    return {{"delta", json_if(judgement_.has_value(), change_of(counts_))},
            {"delta_percent", json_if(percent.has_value(), Decimal{percent.value_or(0), 4})},
            {"delta_error", judgement_ ? nearest_count(judgement_->error) : std::nullopt},
            {"significant", judgement_ && judgement_->is_significant}};
}

}  // namespace perfx
