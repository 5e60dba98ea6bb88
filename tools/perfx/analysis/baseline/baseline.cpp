// SPDX-License-Identifier: GPL-2.0
#include "analysis/baseline/baseline.h"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>

#include "base/percent.h"
#include "base/sorting.h"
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
        // Each has the place for its index in `distinct`.
        std::vector<std::pair<const Cell*, uint32_t*>> all;
        for (const size_t side : {0U, 1U}) {
            const std::vector<Cell>& cells = tables[side]->columns[column].cells;
            joined_cells[side].resize(cells.size());
            for (size_t i = 0; i < cells.size(); i++)
                all.emplace_back(&cells[i], &joined_cells[side][i]);
        }
        std::stable_sort(all.begin(), all.end(), [](const auto& a, const auto& b) {
            return a.first->value < b.first->value;
        });
        for (size_t i = 0; i < all.size(); i++) {
            *all[i].second = static_cast<uint32_t>(distinct.size());
            if (i + 1 == all.size() || all[i].first->value < all[i + 1].first->value)
                distinct.push_back(*all[i].first);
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
        join_rows();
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
        Both<uint64_t> measure = {};
        Judgement judgement = {};
        // The rows are numbered in the order of their keys.
        size_t number = 0;
    };

    // The rows of both tables, the baseline's first. Each list has its rows' values end to end.
    struct Unjoined {
        LargeVector<uint32_t> keys;
        LargeVector<uint64_t> counts;
        LargeVector<double> squares;
    };

    uint32_t key_of(const Row& row, size_t column) const {
        return row_keys_[row.number * keys_.size() + column];
    }
    Both<uint64_t> counts_of(const Row& row, size_t column) const {
        const Both<uint64_t> counts = row_counts_[row.number * count_columns_.size() + column];
        return counts_samples(tables_[1]->columns[count_columns_[column]].name)
                   ? counts
                   : scaled_counts(counts, sides_);
    }

    Unjoined read_rows() const {
        const size_t count = tables_[0]->row_count + tables_[1]->row_count;
        Unjoined all;
        all.keys.reserve(count * keys_.size());
        all.counts.reserve(count * count_columns_.size());
        all.squares.reserve(count);
        for (const size_t side : {0U, 1U}) {
            const Table& table = *tables_[side];
            const Column& squares = *table.column_named(squares_column);
            table.for_each_row([&](const RowBlock& block, size_t row) {
                for (size_t i = 0; i < keys_.size(); i++)
                    all.keys.push_back(keys_[i].joined_cells[side][block.cell_index(
                        table.columns[key_columns_[i]], row)]);
                for (const size_t column : count_columns_)
                    all.counts.push_back(
                        std::get<uint64_t>(block.number(table.columns[column], row)));
                all.squares.push_back(std::get<double>(block.number(squares, row)));
            });
        }
        return all;
    }

    // A stable radix sort, from the last key to the first, with as many at a time as fit a word.
    LargeVector<std::pair<uint64_t, size_t>> in_order_of_keys(const Unjoined& all) const {
        LargeVector<std::pair<uint64_t, size_t>> order(all.squares.size());
        for (size_t i = 0; i < order.size(); i++)
            order[i].second = i;
        const auto bits_of = [&](size_t key) { return std::bit_width(keys_[key].distinct.size()); };
        for (size_t end = keys_.size(), first = end; end > 0; end = first) {
            for (size_t bits = 0; first > 0 && bits + bits_of(first - 1) <= 64;)
                bits += bits_of(--first);
            for (auto& [word, row] : order) {
                word = 0;
                for (size_t key = first; key < end; key++)
                    word = word << bits_of(key) | all.keys[row * keys_.size() + key];
            }
            radix_sort(order, [](const auto& item) { return item.first; });
        }
        return order;
    }

    void join_rows() {
        const Unjoined all = read_rows();
        const size_t width = keys_.size(), count_width = count_columns_.size();
        const size_t fewest = std::max(tables_[0]->row_count, tables_[1]->row_count);
        row_keys_.reserve(fewest * width);
        row_counts_.reserve(fewest * count_width);
        row_squares_.reserve(fewest);
        for (const auto& [word, row] : in_order_of_keys(all)) {
            const auto keys = std::span(all.keys).subspan(row * width, width);
            if (row_squares_.empty() ||
                !std::ranges::equal(keys, std::span(row_keys_).last(width))) {
                row_keys_.insert(row_keys_.end(), keys.begin(), keys.end());
                row_counts_.resize(row_counts_.size() + count_width);
                row_squares_.emplace_back();
            }
            const size_t side = row < tables_[0]->row_count ? 0 : 1;
            const auto sums = std::span(row_counts_).last(count_width);
            for (size_t i = 0; i < count_width; i++)
                sums[i][side] += all.counts[row * count_width + i];
            row_squares_.back()[side] += all.squares[row];
        }
        rows_.reserve(row_squares_.size());
        for (size_t i = 0; i < row_squares_.size(); i++)
            rows_.push_back({row_counts_[i * count_width], {}, i});
    }

    void judge_rows() {
        LargeVector<Both<SampledSum>> sums;
        sums.reserve(rows_.size());
        for (const Row& row : rows_)
            sums.push_back(scaled_sums(row.measure, row_squares_[row.number], sides_));
        const std::vector<Judgement> judged =
            judge_differences(sums, {sides_[0].model, sides_[1].model});
        for (size_t i = 0; i < rows_.size(); i++)
            rows_[i].judgement = judged[i];
    }

    void drop_small_rows() {
        std::erase_if(rows_, [&](const Row& row) {
            return percent_of(row.measure[0], tables_[0]->whole) < how_.percent_limit &&
                   percent_of(row.measure[1], tables_[1]->whole) < how_.percent_limit;
        });
    }

    void scale_rows() {
        for (Row& row : rows_)
            row.measure = counts_of(row, 0);
    }

    // The rows are in the order of their keys already, which each of these stable sorts keeps.
    void sort_rows() {
        radix_sort(rows_, [](const Row& row) { return ~row.measure[1]; });
        radix_sort(rows_, [](const Row& row) { return ~size_of_change(row.measure); });
        radix_sort(rows_, [](const Row& row) { return uint64_t{!row.judgement.is_significant}; });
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
            const auto [before, now] = row.measure;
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
        column.values.numbers.reserve(rows_.size());
        for (const Row& row : rows_)
            column.add(number_in(row));
        return column;
    }

    void add_counts(StoredColumns& columns, size_t index) const {
        const Column& own = tables_[1]->columns[count_columns_[index]];
        for (const size_t side : {0U, 1U})
            add_column(columns, (side == 0 ? "baseline_" : "") + own.name,
                       (side == 0 ? "Base " : "") + own.heading, Kind::count,
                       [&](const Row& row) { return counts_of(row, index)[side]; })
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
            return compares ? Number(change_of(row.measure)) : Number();
        }).in_text = compares;
        add_column(columns, "delta_percent", "Change", Kind::percent_change, [&](const Row& row) {
            return compares ? number_of(percent_change(row.measure)) : Number();
        }).in_text = false;
        if (!compares)
            return;
        add_column(columns, "error", "Error", Kind::count, [&](const Row& row) {
            return error_of(row);
        }).in_data = false;
        add_column(columns, "change", "Change", Kind::real_change, [](const Row& row) {
            return row.judgement.is_significant
                       ? Number(percent_change(row.measure).value_or(INFINITY))
                       : Number();
        }).in_data = false;
    }

    void add_keys(StoredColumns& columns) {
        for (size_t i = 0; i < keys_.size(); i++) {
            const Column& own = tables_[1]->columns[key_columns_[i]];
            StoredColumn& column = columns.emplace_back(own.name, own.heading, Kind::key);
            column.in_text = own.in_text;
            // Only the cells of rows that are left, as the others would widen the column.
            std::vector<uint32_t> successors(keys_[i].distinct.size());
            column.values.cells.reserve(rows_.size());
            for (const Row& row : rows_) {
                const uint32_t key = key_of(row, i);
                if (successors[key] == 0) {
                    column.cells.push_back(std::move(keys_[i].distinct[key]));
                    successors[key] = static_cast<uint32_t>(column.cells.size());
                }
                column.values.cells.push_back(successors[key] - 1);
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
    LargeVector<Row> rows_;
    // By a row's number, with its values end to end. Nothing here is scaled.
    LargeVector<uint32_t> row_keys_;
    LargeVector<Both<uint64_t>> row_counts_;
    LargeVector<Both<double>> row_squares_;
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
