// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/key_rows.h"

#include <bit>

#include "analysis/query/frame_labels.h"
#include "analysis/query/key_column.h"
#include "base/parallel.h"

namespace perfx {
namespace {

// Enough entries or rows to be worth starting threads for.
constexpr size_t many = 8192;

// An entry of SampleCounts::table.
struct Entry {
    KeyTable::Key key;
    const uint64_t* sums;
};

struct Ranked {
    uint64_t rank;
    uint32_t index;
};

struct KeyRows : ProfileRows {
    size_t size() const override { return sums.size(); }
    std::span<const Sums> extremes() const override { return sums; }

    void read(size_t first, std::span<Sums> out, std::span<ColumnValues> keys) const override {
        std::copy_n(&sums[first], out.size(), out.begin());
        for (size_t i = 0; i < keys.size(); i++)
            keys[i].cells.assign(&cells[i][first], &cells[i][first] + out.size());
    }

    std::vector<Sums> sums;
    // For each key, each row's cell.
    std::vector<std::vector<uint32_t>> cells;
};

// Cells that no row has would still widen their column.
void drop_unused_cells(std::vector<Cell>& distinct, std::vector<uint32_t>& of_row) {
    KeyNumbers numbers;
    std::vector<Cell> used;
    for (uint32_t& cell : of_row) {
        const auto [number, is_new] = numbers[std::array<uint64_t, 1>{cell}];
        if (is_new)
            used.push_back(std::move(distinct[cell]));
        cell = number;
    }
    distinct = std::move(used);
}

// Gives each row a cell of its own, with its key's value times its samples.
void multiply_by_samples(std::vector<Cell>& distinct, std::vector<uint32_t>& of_row,
                         const std::vector<Sums>& sums) {
    std::vector<Cell> totals;
    for (uint32_t row = 0; row < sums.size(); row++) {
        const uint64_t each = std::get<uint64_t>(distinct[std::exchange(of_row[row], row)].value);
        const uint64_t total = each * sums[row][sum::samples];
        totals.push_back({std::to_string(total), total});
    }
    distinct = std::move(totals);
}

// Turns one event's entries into rows.
class RowMaker {
public:
    RowMaker(const Session& session, const Query& query, const SampleCounts& counts)
        : session_(session),
          query_(query),
          counts_(counts),
          naming_{query.key_options, session, counts.texts},
          with_callers_(query.callers_have_rows()),
          compares_(query.key_options.comparable),
          own_sum_count_(compares_ ? sum::period + 1 : counts.sum_count) {
        for (const SortKey* key : query.keys()) {
            columns_.emplace_back(*key, naming_);
            first_words_.push_back(first_frame_word_);
            first_frame_word_ += key->word_count;
        }
        numbers_.resize(columns_.size());
        packed_.resize((columns_.size() + 1) / 2);
        last_rows_.resize(with_callers_ ? counts.frames.size() : 0, {no_index, no_index});
        frame_numbers_.resize(with_callers_ ? counts.frames.size() * columns_.size() : 0, no_index);
    }

    void add_all(std::span<const Entry> entries) {
        sums_.reserve(entries.size());
        row_numbers_.reserve(entries.size() * columns_.size());
        for (size_t first = 0; first < entries.size(); first += many) {
            const auto batch = entries.subspan(first, std::min(many, entries.size() - first));
            const std::vector<uint32_t> numbers =
                number_columns(batch, batch.size() == many ? session_.options().read.jobs : 1);
            for (size_t at = 0; at < batch.size(); at++) {
                for (size_t i = 0; i < columns_.size(); i++)
                    numbers_[i] = numbers[i * batch.size() + at];
                add(batch[at]);
            }
        }
        // Naming takes the most memory, so this makes room for it.
        rows_ = {};
        last_rows_ = decltype(last_rows_)();
        frame_numbers_ = decltype(frame_numbers_)();
        for (KeyColumn& column : columns_)
            column.close();
    }

    // Only a call graph needs the entries again.
    void fill(EventProfile& profile, const std::vector<Entry>& entries, const FrameLabels& labels) {
        const std::vector<uint32_t> shown = name_and_sort(profile);
        if (query_.call_graph)
            profile.call_graphs = gather_chains(entries, shown, labels, profile.whole);
    }

private:
    // Each column's numbers for all the entries, one column after another.
    std::vector<uint32_t> number_columns(std::span<const Entry> entries, unsigned jobs) {
        std::vector<uint32_t> numbers(columns_.size() * entries.size());
        parallel_for(columns_.size(), jobs, [&](size_t i, unsigned) {
            for (size_t at = 0; at < entries.size(); at++)
                numbers[i * entries.size() + at] =
                    columns_[i].number_of(&entries[at].key[first_words_[i]]);
        });
        return numbers;
    }

    // `numbers_`, two to a word.
    KeyTable::Key packed_numbers() {
        std::ranges::fill(packed_, 0);
        for (size_t i = 0; i < numbers_.size(); i++)
            packed_[i / 2] |= uint64_t{numbers_[i]} << (i % 2 * 32);
        return packed_;
    }

    // The row with `numbers_`.
    uint32_t current_row() {
        const auto [row, is_new] = rows_[packed_numbers()];
        if (is_new) {
            sums_.emplace_back();
            last_entry_.push_back(no_index);
            row_numbers_.insert(row_numbers_.end(), numbers_.begin(), numbers_.end());
        }
        return row;
    }

    // What the current entry has in the columns that are the same for all its frames.
    uint32_t current_context() {
        for (size_t i = 0; i < columns_.size(); i++)
            numbers_[i] = columns_[i].key().is(SortKey::of_code) ? 0 : numbers_[i];
        return contexts_[packed_numbers()].number;
    }

    uint32_t caller_row(uint64_t frame, uint32_t context) {
        auto& [last_context, last_row] = last_rows_[frame];
        if (std::exchange(last_context, context) == context)
            return last_row;
        for (size_t i = 0; i < columns_.size(); i++) {
            if (!columns_[i].key().is(SortKey::of_code))
                continue;
            uint32_t& number = frame_numbers_[frame * columns_.size() + i];
            if (number == no_index)
                number = columns_[i].number_of(
                    words_of_code(columns_[i].key(), counts_.frames[frame], query_.key_options)
                        .data());
            numbers_[i] = number;
        }
        return last_row = current_row();
    }

    // The entry's frames in the order in which they are shown.
    uint64_t frame_of(const Entry& entry, size_t i) const {
        const bool reversed = query_.call_graph && query_.call_graph->callers_first;
        return entry.key[reversed ? entry.key.size() - 1 - i : first_frame_word_ + i];
    }

    // Recursion must not count a sample twice toward one row.
    void credit(uint32_t row, const Entry& entry, size_t first_frame) {
        if (std::exchange(last_entry_[row], entry_count_) == entry_count_)
            return;
        sums_[row][sum::children_samples] += entry.sums[sum::samples];
        sums_[row][sum::children_period] += entry.sums[sum::period];
        if (compares_)
            add_squares(entry.sums, sums_[row]);
        if (query_.call_graph)
            credits_.push_back({row, entry_count_, static_cast<uint32_t>(first_frame)});
    }

    // `numbers_` must be the entry's.
    void add(const Entry& entry) {
        if ((entry.key[0] & only_callers_flag) == 0) {
            const uint32_t row = current_row();
            for (size_t i = 0; i < own_sum_count_; i++)
                sums_[row][i] += entry.sums[i];
            credit(row, entry, 0);
        }
        const uint32_t context = with_callers_ ? current_context() : 0;
        for (size_t i = 0; with_callers_ && i < entry.key.size() - first_frame_word_; i++) {
            if (const uint64_t frame = frame_of(entry, i); counts_.frame_is_picked[frame])
                credit(caller_row(frame, context), entry, i);
        }
        entry_count_++;
    }

    // Where a row comes by one term, least first.
    uint64_t rank_by(const Term& term, const Sums& sums, uint32_t cell) const {
        if (term.key != nullptr)
            return cell;
        // Doubles that are not negative order as their bits do.
        const size_t which = term.figure->sum;
        return ~(term.figure->kind == Figure::Kind::mean
                     ? std::bit_cast<uint64_t>(mean_of(sums, which))
                     : sums[which]);
    }

    // Sorts by one term at a time, and then each run of ties by the next. So the sort compares
    // integers that lie side by side.
    void sort_from(size_t term, size_t column, std::span<Ranked> part,
                   const std::vector<uint32_t>& rows, const KeyRows& named) const {
        if (part.size() < 2 || term == query_.order.size())
            return;
        const bool is_key = query_.order[term].key != nullptr;
        for (auto& [rank, i] : part)
            rank = rank_by(query_.order[term], sums_[rows[i]], is_key ? named.cells[column][i] : 0);
        std::ranges::sort(part, {}, &Ranked::rank);
        for (size_t first = 0, end = 0; first < part.size(); first = end) {
            while (end < part.size() && part[end].rank == part[first].rank)
                end++;
            sort_from(term + 1, column + (is_key ? 1 : 0), part.subspan(first, end - first), rows,
                      named);
        }
    }

    // Returns which rows are shown, in their order.
    std::vector<uint32_t> name_and_sort(EventProfile& profile) {
        const unsigned jobs = session_.options().read.jobs;
        std::vector<uint32_t> rows;
        for (uint32_t row = 0; row < sums_.size(); row++) {
            if (percent_of(sums_[row][sum::children_period], profile.whole) >= query_.percent_limit)
                rows.push_back(row);
        }
        const auto named = std::make_shared<KeyRows>();
        named->cells.resize(columns_.size());
        profile.keys.resize(columns_.size());
        for (size_t i = 0; i < columns_.size(); i++) {
            std::vector<uint32_t>& cells = named->cells[i];
            cells.reserve(rows.size());
            for (const uint32_t row : rows)
                cells.push_back(row_numbers_[row * columns_.size() + i]);
            profile.keys[i].distinct = columns_[i].name_and_sort(cells, jobs);
        }

        std::vector<Ranked> order(rows.size());
        for (uint32_t i = 0; i < rows.size(); i++)
            order[i].index = i;
        sort_from(0, 0, order, rows, *named);
        const bool is_cut = order.size() > query_.most_rows;
        order.resize(std::min(order.size(), query_.most_rows));
        const auto in_order = [&](const std::vector<uint32_t>& items) {
            std::vector<uint32_t> sorted(order.size());
            std::ranges::transform(order, sorted.begin(),
                                   [&](const Ranked& row) { return items[row.index]; });
            return sorted;
        };
        rows = in_order(rows);
        named->sums.reserve(rows.size());
        for (const uint32_t row : rows)
            named->sums.push_back(sums_[row]);
        parallel_for(columns_.size(), rows.size() < many ? 1 : jobs, [&](size_t i, unsigned) {
            std::vector<uint32_t>& cells = named->cells[i] = in_order(named->cells[i]);
            if (columns_[i].key().is(SortKey::summed) && !query_.key_options.comparable)
                multiply_by_samples(profile.keys[i].distinct, cells, named->sums);
            else if (is_cut)
                drop_unused_cells(profile.keys[i].distinct, cells);
        });
        profile.rows = named;
        return rows;
    }

    std::shared_ptr<CallGraphs> gather_chains(const std::vector<Entry>& entries,
                                              const std::vector<uint32_t>& shown,
                                              const FrameLabels& labels, uint64_t whole) const {
        auto graphs = std::make_shared<CallGraphs>();
        graphs->style = query_.call_graph.value();
        graphs->labels = labels.texts;
        std::vector<size_t> starts;
        for (const Entry& entry : entries) {
            starts.push_back(graphs->frames.size());
            for (size_t i = 0; i < entry.key.size() - first_frame_word_; i++)
                graphs->frames.push_back(labels.of_frame[frame_of(entry, i)]);
        }
        starts.push_back(graphs->frames.size());

        const bool is_relative = graphs->style.form == CallGraphStyle::Form::fractal;
        const uint64_t least = is_relative ? 0 : least_period(graphs->style, whole);
        std::vector<uint32_t> index_of_row(sums_.size(), no_index);
        for (uint32_t index = 0; index < shown.size(); index++) {
            if (sums_[shown[index]][sum::children_period] >= least)
                index_of_row[shown[index]] = index;
        }
        graphs->of_row.resize(shown.size());
        const uint32_t* frames = graphs->frames.data();
        for (const auto& [row, entry, first_frame] : credits_) {
            if (index_of_row[row] != no_index)
                graphs->of_row[index_of_row[row]].push_back(
                    {{frames + starts[entry] + first_frame, frames + starts[entry + 1]},
                     entries[entry].sums[sum::samples],
                     entries[entry].sums[sum::period]});
        }
        return graphs;
    }

    // A row gets an entry's chain from this frame on.
    struct Credit {
        uint32_t row;
        uint32_t entry;
        uint32_t first_frame;
    };

    const Session& session_;
    const Query& query_;
    const SampleCounts& counts_;
    const Naming naming_;
    const bool with_callers_, compares_;
    // The sums that a sample adds only to its own row.
    const size_t own_sum_count_;
    std::vector<KeyColumn> columns_;
    // In an entry's key.
    std::vector<size_t> first_words_;
    size_t first_frame_word_ = 1;

    std::vector<uint32_t> numbers_;
    std::vector<uint64_t> packed_;
    // For each frame, its number in each column.
    std::vector<uint32_t> frame_numbers_;
    // For each frame, the context that it was last in, and its row there.
    std::vector<std::pair<uint32_t, uint32_t>> last_rows_;
    KeyNumbers contexts_;
    KeyNumbers rows_;
    // For each row.
    std::vector<uint32_t> row_numbers_;
    std::vector<Sums> sums_;
    std::vector<uint32_t> last_entry_;
    uint32_t entry_count_ = 0;
    std::vector<Credit> credits_;
};

}  // namespace

void fill_key_rows(const Session& session, const Query& query, SampleCounts& counts,
                   const ProfilesByEvent& events) {
    const FrameLabels labels =
        query.call_graph ? label_frames(counts.frames, session, query.call_graph->with_source_lines)
                         : FrameLabels();
    std::vector<std::vector<Entry>> entries(counts.totals.size());
    counts.table.for_each([&](KeyTable::Key key, const uint64_t* sums) {
        EventChoice{key[0]}.for_each([&](uint32_t event) {
            entries[event].push_back({key, sums});
        });
    });

    std::map<uint32_t, RowMaker> makers;
    for (const auto& [event, profile] : events)
        makers.try_emplace(event, session, query, counts).first->second.add_all(entries[event]);
    if (!query.call_graph) {
        entries = decltype(entries)(entries.size());
        counts.table = KeyTable(0);
    }
    for (const auto& [event, profile] : events)
        makers.extract(event).mapped().fill(*profile, entries[event], labels);
}

}  // namespace perfx
