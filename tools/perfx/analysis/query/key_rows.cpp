// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/key_rows.h"

#include "analysis/query/row_chains.h"
#include "base/sharded/slices.h"

namespace perfx {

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

void multiply_by_samples(std::vector<Cell>& distinct, std::vector<uint32_t>& of_row,
                         std::span<const Sums> sums) {
    std::vector<Cell> totals;
    for (uint32_t row = 0; row < sums.size(); row++) {
        const uint64_t each = std::get<uint64_t>(distinct[std::exchange(of_row[row], row)].value);
        const uint64_t total = each * sums[row][sum::samples];
        totals.push_back({std::to_string(total), total});
    }
    distinct = std::move(totals);
}

namespace {

using Entries = LargeVector<ShardedTable::Entry>;

// Turns one event's entries into rows. Each step is cut into slices for all threads.
class RowMaker {
public:
    RowMaker(const Naming& naming, const Query& query, const SampleCounts& counts,
             const Entries& entries)
        : query_(query),
          jobs_(naming.session.options().read.jobs),
          counted_(counts.sum_count),
          groups_(naming, query, counts, entries),
          table_(counted_ + extra_words, jobs_) {
        add_up();
    }

    // Only a call graph reads the entries again.
    void fill(EventProfile& profile, const FrameLabels& labels) {
        rows_ = table_.entries();
        if (query_.percent_limit > 0)
            std::erase_if(rows_, [&](ShardedTable::Entry row) {
                return percent_of(row.values()[counted_ + children_period], profile.whole) <
                       query_.percent_limit;
            });
        name(profile);
        const LargeVector<Ranked> order = sorted();
        store(order, profile);
        if (query_.call_graph)
            profile.call_graphs = graphs_of(order, *query_.call_graph, labels, profile.whole);
    }

private:
    // In `table_` a row has the sums that were counted, and then these.
    enum ExtraWord : size_t { children_samples, children_period, last_entry, extra_words };

    struct Ranked {
        // By the first two terms, which mostly decide.
        std::array<uint64_t, 2> ranks;
        uint32_t row;
    };

    void add_up() {
        const Slices slices(groups_.entries().size(), jobs_, 1024);
        std::vector<KeyTable> tables(slices.jobs(), KeyTable(counted_ + extra_words));
        slices.for_each([&](const Slice& slice) {
            KeyTable own = std::move(tables[slice.worker]);
            std::vector<uint32_t> frames;
            for (size_t entry = slice.first; entry < slice.end; entry++) {
                add(entry, own, frames);
                table_.absorb_if_full(own);
            }
            tables[slice.worker] = std::move(own);
        });
        parallel_for(tables.size(), jobs_, [&](size_t i, unsigned) { table_.absorb(tables[i]); });
        table_.close();
    }

    void add(size_t entry, KeyTable& own, std::vector<uint32_t>& frames) const {
        const uint64_t* const more = groups_.entries()[entry].values();
        const bool compares = query_.key_options.comparable;
        const auto credit = [&](uint64_t row, uint32_t) {
            uint64_t* const sums = own[std::array{row}];
            // Recursion must not count a sample twice toward one row.
            if (std::exchange(sums[counted_ + last_entry], entry + 1) == entry + 1)
                return sums;
            sums[counted_ + children_samples] += more[sum::samples];
            sums[counted_ + children_period] += more[sum::period];
            for (size_t i = sum::squares; compares && i < sum::squares + sum::square_words; i++)
                sums[i] += more[i];
            return sums;
        };
        if (groups_.has_own_row(entry)) {
            uint64_t* const sums = credit(groups_.own_row(entry), 0);
            for (size_t i = 0; i < (compares ? sum::period + 1 : counted_); i++)
                sums[i] += more[i];
        }
        if (with_callers_) {
            groups_.list_frames(entry, frames);
            groups_.for_each_caller(entry, frames, credit);
        }
    }

    Sums sums_of(uint32_t row) const {
        const uint64_t* const values = rows_[row].values();
        Sums sums{};
        std::copy_n(values, counted_, sums.begin());
        sums[sum::children_samples] = values[counted_ + children_samples];
        sums[sum::children_period] = values[counted_ + children_period];
        return sums;
    }

    void name(EventProfile& profile) {
        const std::vector<KeyColumn>& columns = groups_.columns();
        profile.keys.resize(columns.size());
        cells_.resize(columns.size());
        for (size_t i = 0; i < columns.size(); i++) {
            cells_[i].resize(rows_.size());
            Slices(rows_.size(), jobs_).for_each_item([&](size_t row) {
                cells_[i][row] = groups_.number_in(i, rows_[row].key()[0]);
            });
            profile.keys[i].distinct = columns[i].name_and_sort(cells_[i], jobs_);
        }
    }

    // Where a row comes by one term, least first. `column` counts the keys before the term.
    uint64_t rank_by(const Term& term, size_t column, uint32_t row) const {
        return term.key != nullptr ? cells_[column][row]
                                   : rank_by_figure(*term.figure, sums_of(row));
    }

    LargeVector<Ranked> sorted() const {
        const std::vector<Term>& terms = query_.order;
        std::vector<size_t> columns = {0};
        for (const Term& term : terms)
            columns.push_back(columns.back() + (term.key != nullptr ? 1 : 0));
        LargeVector<Ranked> order(rows_.size());
        LargeVector<uint64_t> ranks(rows_.size() * terms.size());
        Slices(order.size(), jobs_).for_each_item([&](size_t row) {
            uint64_t* const own = ranks.data() + row * terms.size();
            order[row] = {{}, static_cast<uint32_t>(row)};
            for (size_t i = 0; i < terms.size(); i++)
                own[i] = rank_by(terms[i], columns[i], order[row].row);
            std::copy_n(own, std::min(order[row].ranks.size(), terms.size()),
                        order[row].ranks.begin());
        });
        sort_in_buckets(std::span(order), jobs_, [&](const Ranked& left, const Ranked& right) {
            if (left.ranks[0] != right.ranks[0] || left.ranks[1] != right.ranks[1])
                return std::pair(left.ranks[0], left.ranks[1]) <
                       std::pair(right.ranks[0], right.ranks[1]);
            const uint64_t* const first = ranks.data() + left.row * terms.size();
            const uint64_t* const second = ranks.data() + right.row * terms.size();
            return std::lexicographical_compare(first, first + terms.size(), second,
                                                second + terms.size());
        });
        order.resize(std::min(order.size(), query_.most_rows));
        return order;
    }

    void store(std::span<const Ranked> order, EventProfile& profile) const {
        const auto stored = std::make_shared<KeyRows>();
        stored->sums.resize(order.size());
        stored->cells.assign(cells_.size(), std::vector<uint32_t>(order.size()));
        Slices(order.size(), jobs_).for_each_item([&](size_t place) {
            stored->sums[place] = sums_of(order[place].row);
            for (size_t i = 0; i < cells_.size(); i++)
                stored->cells[i][place] = cells_[i][order[place].row];
        });
        for (size_t i = 0; i < cells_.size(); i++) {
            if (groups_.columns()[i].key().is(SortKey::summed) && !query_.key_options.comparable &&
                !query_.is_to_be_merged)
                multiply_by_samples(profile.keys[i].distinct, stored->cells[i], stored->sums);
            else if (order.size() < rows_.size())
                drop_unused_cells(profile.keys[i].distinct, stored->cells[i]);
        }
        profile.rows = stored;
    }

    std::shared_ptr<CallGraphs> graphs_of(std::span<const Ranked> order,
                                          const CallGraphStyle& style, const FrameLabels& labels,
                                          uint64_t whole) const {
        auto graphs = std::make_shared<CallGraphs>();
        graphs->style = style;
        graphs->labels = labels.texts;
        const bool is_relative = style.form == CallGraphStyle::Form::fractal;
        const uint64_t least = is_relative ? 0 : least_period(style, whole);
        KeyTable numbers(1);
        graphs->graph_of_row.resize(order.size(), CallGraphs::no_graph);
        for (size_t place = 0; place < order.size(); place++) {
            const ShardedTable::Entry row = rows_[order[place].row];
            if (row.values()[counted_ + children_period] < least)
                continue;
            graphs->graph_of_row[place] = static_cast<uint32_t>(numbers.size());
            *numbers[row.key()] = graphs->graph_of_row[place];
        }
        graphs->parts = gather_chains(groups_, numbers, labels, jobs_);
        return graphs;
    }

    const Query& query_;
    const unsigned jobs_;
    const size_t counted_;
    const bool with_callers_ = query_.callers_have_rows();
    const RowGroups groups_;
    // A key is a row's word.
    ShardedTable table_;
    // Those that reach the limit, and for each column their cells.
    Entries rows_;
    std::vector<std::vector<uint32_t>> cells_;
};

// By the event's index.
std::vector<Entries> entries_by_event(const SampleCounts& counts, const ProfilesByEvent& events) {
    std::vector<Entries> entries(counts.totals.size());
    if (events.size() == 1) {
        entries[events.begin()->first] = counts.table.entries();
        return entries;
    }
    for (const ShardedTable::Entry entry : counts.table.entries())
        EventChoice{entry.key()[0]}.for_each(
            [&](uint32_t event) { entries[event].push_back(entry); });
    return entries;
}

}  // namespace

void fill_key_rows(const Session& session, const Query& query, SampleCounts& counts,
                   const ProfilesByEvent& events) {
    const FrameLabels labels =
        query.call_graph ? label_frames(counts.frames, session, query.call_graph->with_source_lines)
                         : FrameLabels();
    const Naming naming = {query.key_options, session, counts.texts};
    const std::vector<Entries> entries = entries_by_event(counts, events);
    for (const auto& [event, profile] : events) {
        RowMaker maker(naming, query, counts, entries[event]);
        // Naming takes the most memory, so this makes room for it.
        if (event == events.rbegin()->first && !query.call_graph)
            counts.table = ShardedTable(0, 1);
        maker.fill(*profile, labels);
    }
}

}  // namespace perfx
