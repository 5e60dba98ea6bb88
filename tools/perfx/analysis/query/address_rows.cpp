// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/address_rows.h"

#include "analysis/query/key_column.h"
#include "base/sorting.h"

namespace perfx {
namespace {

constexpr size_t slice_size = 1 << 14;
// Of items to be read at random.
constexpr size_t read_ahead = 12;

// The groups of one kind from all parts, under numbers that run on from part to part.
struct Groups {
    // Among Query::keys().
    std::vector<size_t> columns;
    // For each group, its cell in each of those.
    std::vector<uint32_t> cells;
    // For each group, its share of each word of an entry's rank.
    std::vector<uint64_t> ranks;
    size_t count = 0;
};

// An entry of a part's table. They are sorted by rank, and that is a row's words in the order of
// its keys: the indexes of other cells packed together, and an address key's own words.
struct Item {
    std::array<uint64_t, 2> rank;
    const uint64_t* entry;
    uint32_t code;
    uint32_t rest;
};

// What is left of an item for writing it, as words.
enum KeptWord : size_t { groups_word, samples_word, period_word, first_address_word };
// Beside an address: its mode's letter, or this plus the number of its cell.
constexpr uint64_t first_cell = 256;

struct Row {
    uint64_t samples;
    uint64_t period;
    uint64_t item;
};

// What the tables of all events share.
struct Sorted {
    std::vector<const SortKey*> keys;
    std::vector<size_t> address_columns;
    Groups code, rest;
    // For each column. An address column has only those with names.
    std::vector<std::vector<Cell>> cells;
    LargeVector<uint64_t> kept;

    size_t stride() const { return first_address_word + 2 * address_columns.size(); }
    const uint64_t* kept_of(size_t item) const { return kept.data() + item * stride(); }

    // Calls `visit(column, cell)`, or for a bare address `visit_bare(column, address)`.
    template <typename Visit, typename VisitBare>
    void for_each_cell(size_t item, const Visit& visit, const VisitBare& visit_bare) const {
        const uint64_t* words = kept_of(item);
        const auto of_group = [&](const Groups& groups, uint32_t group) {
            const uint32_t* cell = groups.cells.data() + group * groups.columns.size();
            for (const size_t column : groups.columns)
                visit(column, *cell++);
        };
        of_group(code, SplitCounts::code_group(words[groups_word]));
        of_group(rest, SplitCounts::rest_group(words[groups_word]));
        words += first_address_word;
        for (const size_t column : address_columns) {
            if (words[1] >= first_cell)
                visit(column, static_cast<uint32_t>(words[1] - first_cell));
            else
                visit_bare(column, BareAddress{words[0], static_cast<char>(words[1])});
            words += 2;
        }
    }
};

class Sorter {
public:
    Sorter(const Session& session, const Query& query, SampleCounts& counts)
        : naming_{query.key_options, session, counts.texts},
          jobs_(session.options().read.jobs),
          parts_(counts.parts) {
        sorted_.keys = query.keys();
        sorted_.cells.resize(sorted_.keys.size());
        for (size_t i = 0; i < sorted_.keys.size(); i++) {
            const SortKey& key = *sorted_.keys[i];
            (key.bare != nullptr        ? sorted_.address_columns
             : key.is(SortKey::of_code) ? sorted_.code.columns
                                        : sorted_.rest.columns)
                .push_back(i);
        }
    }

    Sorted sort() {
        name_groups(sorted_.code, &SplitCounts::code_groups, 0);
        name_groups(sorted_.rest, &SplitCounts::rest_groups, 1);
        plan_ranks();
        LargeVector<Item> items = list_items();
        parallel_sort(std::span(items), jobs_, [&](const Item& left, const Item& right) {
            return compare(left, right) < 0;
        });
        keep(items);
        return std::move(sorted_);
    }

    // For each group of the rest.
    std::vector<EventChoice> events;
    // For each item: it differs from the one before in more than its events.
    LargeVector<uint8_t> starts_a_row;

private:
    // `skipped` words of each key come before those of the columns.
    void name_groups(Groups& groups, KeyNumbers SplitCounts::*numbers, size_t skipped) {
        std::vector<const uint64_t*> keys;
        for (const SplitCounts& part : parts_)
            (part.*numbers).for_each([&](KeyTable::Key key) {
                keys.push_back(key.data() + skipped);
            });
        for (size_t i = 0; skipped > 0 && i < keys.size(); i++)
            events.push_back({keys[i][-1]});
        groups.count = keys.size();

        const size_t width = groups.columns.size();
        groups.cells.resize(groups.count * width);
        for (size_t i = 0; i < width; i++) {
            const SortKey& key = *sorted_.keys[groups.columns[i]];
            KeyColumn column(key, naming_);
            std::vector<uint32_t> indexes;
            indexes.reserve(keys.size());
            for (const uint64_t*& words : keys)
                indexes.push_back(column.number_of(std::exchange(words, words + key.word_count)));
            sorted_.cells[groups.columns[i]] = column.name_and_sort(indexes, jobs_);
            for (size_t group = 0; group < groups.count; group++)
                groups.cells[group * width + i] = indexes[group];
        }
    }

    void plan_ranks() {
        // For each column that is packed: its word, and how far from the top it ends.
        std::vector<std::pair<size_t, int>> packing(sorted_.keys.size());
        size_t entry_word = SplitCounts::first_address_word;
        int used = 64;
        for (size_t i = 0; i < sorted_.keys.size(); i++) {
            if (const SortKey& key = *sorted_.keys[i]; key.bare != nullptr) {
                // The address is the last.
                for (size_t word = key.word_count; word-- > 0;)
                    rank_sources_.push_back(entry_word + word);
                entry_word += key.word_count;
                used = 64;
                continue;
            }
            const int bits = std::max(static_cast<int>(std::bit_width(sorted_.cells[i].size())), 1);
            if (used + bits > 64) {
                rank_sources_.push_back(0);
                used = 0;
            }
            packing[i] = {rank_sources_.size() - 1, used += bits};
        }
        sums_word_ = entry_word;
        rank_sources_.resize(std::max<size_t>(rank_sources_.size(), 2));

        for (Groups* groups : {&sorted_.code, &sorted_.rest}) {
            groups->ranks.resize(groups->count * rank_sources_.size());
            const uint32_t* cell = groups->cells.data();
            for (size_t group = 0; group < groups->count; group++) {
                for (const size_t column : groups->columns)
                    groups->ranks[group * rank_sources_.size() + packing[column].first] |=
                        uint64_t{*cell++} << (64 - packing[column].second);
            }
        }
    }

    uint64_t rank_word(const Item& item, size_t word) const {
        const size_t size = rank_sources_.size();
        return rank_sources_[word] != 0 ? item.entry[rank_sources_[word]]
                                        : sorted_.code.ranks[item.code * size + word] |
                                              sorted_.rest.ranks[item.rest * size + word];
    }

    int compare(const Item& left, const Item& right) const {
        __extension__ using Wide = unsigned __int128;
        const Wide first = Wide{left.rank[0]} << 64 | left.rank[1],
                   second = Wide{right.rank[0]} << 64 | right.rank[1];
        if (first != second) [[likely]]
            return first < second ? -1 : 1;
        for (size_t word = left.rank.size(); word < rank_sources_.size(); word++) {
            if (rank_word(left, word) != rank_word(right, word))
                return rank_word(left, word) < rank_word(right, word) ? -1 : 1;
        }
        return 0;
    }

    LargeVector<Item> list_items() const {
        // Where each part's items and groups start.
        std::vector<std::array<size_t, 3>> starts = {{}};
        for (const SplitCounts& part : parts_) {
            const auto [items, code, rest] = starts.back();
            starts.push_back({items + part.table.size(), code + part.code_groups.size(),
                              rest + part.rest_groups.size()});
        }
        LargeVector<Item> items(starts.back()[0]);
        parallel_for(parts_.size(), jobs_, [&](size_t i, unsigned) {
            Item* item = items.data() + starts[i][0];
            parts_[i].table.for_each([&](KeyTable::Key key, const uint64_t*) {
                *item = {{},
                         key.data(),
                         static_cast<uint32_t>(starts[i][1] + SplitCounts::code_group(key[0])),
                         static_cast<uint32_t>(starts[i][2] + SplitCounts::rest_group(key[0]))};
                item->rank = {rank_word(*item, 0), rank_word(*item, 1)};
                item++;
            });
        });
        return items;
    }

    // An address that has a name, and where its cell's number belongs.
    struct Named {
        const uint64_t* words;
        uint64_t* tag;
    };

    void keep(const LargeVector<Item>& items) {
        const size_t width = sorted_.address_columns.size();
        sorted_.kept.resize(items.size() * sorted_.stride());
        starts_a_row.resize(items.size());
        const size_t slices = (items.size() + slice_size - 1) / slice_size;
        std::vector<std::vector<Named>> named(slices * width);
        parallel_for(slices, jobs_, [&](size_t slice, unsigned) {
            for (size_t i = slice * slice_size;
                 i < std::min(items.size(), (slice + 1) * slice_size); i++) {
                const uint64_t* later = items[std::min(i + read_ahead, items.size() - 1)].entry;
                __builtin_prefetch(later);
                __builtin_prefetch(later + sums_word_ + sum::period);
                starts_a_row[i] = i == 0 || compare(items[i - 1], items[i]) != 0;
                keep(items[i], sorted_.kept.data() + i * sorted_.stride(), &named[slice * width]);
            }
        });

        for (size_t i = 0; i < width; i++) {
            KeyColumn column(*sorted_.keys[sorted_.address_columns[i]], naming_);
            std::vector<uint32_t> indexes;
            for (size_t slice = 0; slice < slices; slice++) {
                for (const Named& each : named[slice * width + i])
                    indexes.push_back(column.number_of(each.words));
            }
            sorted_.cells[sorted_.address_columns[i]] = column.name_and_sort(indexes, jobs_);
            const uint32_t* index = indexes.data();
            for (size_t slice = 0; slice < slices; slice++) {
                for (const Named& each : named[slice * width + i])
                    *each.tag = first_cell + *index++;
            }
        }
    }

    void keep(const Item& item, uint64_t* out, std::vector<Named>* named) const {
        out[groups_word] = SplitCounts::groups_word(item.code, item.rest);
        out[samples_word] = item.entry[sums_word_ + sum::samples];
        out[period_word] = item.entry[sums_word_ + sum::period];
        out += first_address_word;
        const uint64_t* words = item.entry + SplitCounts::first_address_word;
        for (const size_t column : sorted_.address_columns) {
            const SortKey& key = *sorted_.keys[column];
            if (const auto bare = key.bare(naming_, words)) {
                out[0] = bare->value;
                out[1] = static_cast<unsigned char>(bare->mode);
            } else {
                named->push_back({words, out + 1});
            }
            words += key.word_count;
            out += 2;
            named++;
        }
    }

    const Naming naming_;
    const unsigned jobs_;
    const std::vector<SplitCounts>& parts_;
    Sorted sorted_;
    // For each word of a rank, the entry's word that it is, or 0 if it is packed.
    std::vector<size_t> rank_sources_;
    size_t sums_word_ = 0;
};

// One event's rows, each of which refers to an item that all events share.
class EventRows : public ProfileRows {
public:
    EventRows(std::shared_ptr<const Sorted> sorted, LargeVector<Row> rows)
        : sorted_(std::move(sorted)), rows_(std::move(rows)) {}

    // Only the cells that its rows have, as the others would widen the columns.
    void describe(EventProfile& profile) {
        const Sorted& sorted = *sorted_;
        profile.keys.resize(sorted.keys.size());
        for (const std::vector<Cell>& cells : sorted.cells)
            indexes_.emplace_back(cells.size(), no_index);
        std::vector<bool> code_is_seen(sorted.code.count), rest_is_seen(sorted.rest.count);
        const bool has_names = std::ranges::any_of(
            sorted.address_columns, [&](size_t column) { return !sorted.cells[column].empty(); });
        for (const Row& row : rows_) {
            largest_[sum::samples] = std::max(largest_[sum::samples], row.samples);
            largest_[sum::period] = std::max(largest_[sum::period], row.period);
            const uint64_t groups = sorted.kept_of(row.item)[groups_word];
            auto code = code_is_seen[SplitCounts::code_group(groups)];
            auto rest = rest_is_seen[SplitCounts::rest_group(groups)];
            if (code && rest && !has_names)
                continue;
            code = rest = true;
            sorted.for_each_cell(
                row.item, [&](size_t column, uint32_t cell) { indexes_[column][cell] = 0; },
                [&](size_t column, BareAddress address) {
                    profile.keys[column].bare_width = address.text_size();
                });
        }
        for (size_t column = 0; column < indexes_.size(); column++) {
            std::vector<Cell>& distinct = profile.keys[column].distinct;
            for (size_t cell = 0; cell < indexes_[column].size(); cell++) {
                if (indexes_[column][cell] == no_index)
                    continue;
                indexes_[column][cell] = static_cast<uint32_t>(distinct.size());
                distinct.push_back(sorted.cells[column][cell]);
            }
        }
    }

    void sort(const Query& query) {
        // They are in the order of their keys, and figures after the keys decide nothing.
        const auto first_key = std::ranges::find(query.order, nullptr, &Term::figure);
        for (auto term = first_key; term-- != query.order.begin();) {
            const auto sum = term->figure->sum == sum::samples ? &Row::samples : &Row::period;
            radix_sort(rows_, [sum](const Row& row) { return ~(row.*sum); });
        }
        rows_.resize(std::min(rows_.size(), query.most_rows));
    }

    size_t size() const override { return rows_.size(); }
    std::span<const Sums> extremes() const override { return {&largest_, 1}; }

    void read(size_t first, std::span<Sums> sums, std::span<ColumnValues> keys) const override {
        const Sorted& sorted = *sorted_;
        const size_t count = sums.size();
        for (ColumnValues& values : keys) {
            values.cells.resize(count);
            values.bare.clear();
        }
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(
                sorted.kept_of(rows_[std::min(first + i + read_ahead, rows_.size() - 1)].item));
            const Row& row = rows_[first + i];
            sums[i][sum::samples] = row.samples;
            sums[i][sum::period] = row.period;
            sorted.for_each_cell(
                row.item,
                [&](size_t column, uint32_t cell) {
                    keys[column].cells[i] = indexes_[column][cell];
                },
                [&](size_t column, BareAddress address) { keys[column].set_bare(i, address); });
        }
    }

private:
    std::shared_ptr<const Sorted> sorted_;
    LargeVector<Row> rows_;
    Sums largest_{};
    // For each column, where each of the shared cells is among this event's.
    std::vector<std::vector<uint32_t>> indexes_;
};

LargeVector<Row> rows_of(uint32_t event, const Sorter& sorter, const Sorted& sorted,
                         uint64_t most) {
    LargeVector<Row> rows;
    rows.reserve(std::min<uint64_t>(most, sorter.starts_a_row.size()));
    bool is_open = false;
    for (size_t item = 0; item < sorter.starts_a_row.size(); item++) {
        const uint64_t* words = sorted.kept_of(item);
        is_open &= sorter.starts_a_row[item] == 0;
        if (!sorter.events[SplitCounts::rest_group(words[groups_word])].has(event))
            continue;
        if (!std::exchange(is_open, true))
            rows.push_back({0, 0, item});
        rows.back().samples += words[samples_word];
        rows.back().period += words[period_word];
    }
    return rows;
}

}  // namespace

bool suits_address_rows(const Query& query) {
    const auto is_key = [](const Term& term) { return term.key != nullptr; };
    const auto suits = [](const Term& term) {
        return term.key != nullptr ? !term.key->is(SortKey::summed)
                                   : term.figure->sum <= sum::period;
    };
    const std::vector<Term>& order = query.order;
    const auto first_key = std::ranges::find_if(order, is_key);
    const bool figure_is_among_keys =
        std::any_of(std::find_if_not(first_key, order.end(), is_key), order.end(), is_key);
    return std::ranges::any_of(query.keys(),
                               [](const SortKey* key) { return key->bare != nullptr; }) &&
           std::ranges::all_of(order, suits) && !figure_is_among_keys && !query.call_graph &&
           !query.children && !query.key_options.comparable;
}

void fill_address_rows(const Session& session, const Query& query, SampleCounts& counts,
                       const ProfilesByEvent& events) {
    Sorter sorter(session, query, counts);
    const auto sorted = std::make_shared<const Sorted>(sorter.sort());
    counts.parts.clear();

    // The largest first, so that no thread is left with one at the end. Each needs room to sort.
    constexpr unsigned most_at_once = 4;
    std::vector<std::pair<uint32_t, EventProfile*>> todo(events.begin(), events.end());
    std::ranges::sort(todo, {},
                      [](const auto& event) { return ~event.second->totals.picked_samples; });
    const unsigned jobs = std::min(session.options().read.jobs, most_at_once);
    parallel_for(todo.size(), jobs, [&](size_t i, unsigned) {
        EventProfile& profile = *todo[i].second;
        LargeVector<Row> all =
            rows_of(todo[i].first, sorter, *sorted, profile.totals.picked_samples);
        if (query.percent_limit > 0)
            std::erase_if(all, [&](const Row& row) {
                return percent_of(row.period, profile.whole) < query.percent_limit;
            });
        // Before they are sorted, reading them is cheaper.
        const bool is_cut = all.size() > query.most_rows;
        const auto rows = std::make_shared<EventRows>(sorted, std::move(all));
        if (!is_cut)
            rows->describe(profile);
        rows->sort(query);
        if (is_cut)
            rows->describe(profile);
        profile.rows = rows;
    });
}

}  // namespace perfx
