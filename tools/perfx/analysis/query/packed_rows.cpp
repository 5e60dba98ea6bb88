// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/packed_rows.h"

#include <cstring>

#include "analysis/query/key_column.h"
#include "base/parallel.h"

namespace perfx {
namespace {

// Returns a row that has the bits in which any two of `rows` differ.
std::vector<uint64_t> differing_bits(RecordWords rows, size_t width) {
    std::vector<uint64_t> differing(width);
    with_width(width, [&](auto fixed) {
        // Four words at a time stay in registers.
        const size_t words = fixed;
        const uint64_t *first = rows.data(), *end = first + rows.size();
        for (size_t done = 0; done < words; done += 4) {
            const size_t count = std::min<size_t>(words - done, 4);
            std::array<uint64_t, 4> bits{};
            for (const uint64_t* row = first; row < end; row += words) {
#pragma GCC unroll 4
                for (size_t word = 0; word < count; word++)
                    bits[word] |= row[done + word] ^ first[done + word];
            }
            std::copy_n(bits.data(), count, differing.data() + done);
        }
    });
    return differing;
}

// At -O2 the compiler would store them one by one.
void fill_cells(uint32_t* cells, size_t count, uint32_t cell) {
    std::array<uint32_t, 16> some;
    some.fill(cell);
    for (; count >= some.size(); count -= some.size(), cells += some.size())
        std::memcpy(cells, some.data(), sizeof(some));
    std::fill_n(cells, count, cell);
}

// For each rank of each key, the events of one family whose rows have it. A table must have only
// its own cells, as the others would widen its columns. Any thread may add.
class UsedRanks {
public:
    explicit UsedRanks(const AddressLayout& layout) : layout_(layout) {
        for (const AddressLayout::Key& key : layout.keys)
            events_.emplace_back(key.rank_count());
    }

    // `events` is those that any of the rows has.
    void add(RecordWords rows, uint32_t events) {
        const size_t width = layout_.width;
        const uint32_t events_mask = layout_.events_mask;
        const std::vector<uint64_t> differing = differing_bits(rows, width);
        for (size_t column = 0; column < events_.size(); column++) {
            const BitField rank = layout_.keys[column].rank;
            std::atomic<uint32_t>* const used = events_[column].data();
            // Nearly always it is known, and then no cache line is written.
            const auto mark = [&](const uint64_t* row, uint32_t own) {
                std::atomic<uint32_t>& known = used[rank.get(row)];
                if ((own & ~known.load(std::memory_order_relaxed)) != 0) [[unlikely]]
                    known.fetch_or(own, std::memory_order_relaxed);
            };
            if (rank.get(differing.data()) == 0) {
                mark(rows.data(), events);
                continue;
            }
            for (const uint64_t *row = rows.data(), *end = row + rows.size(); row < end;
                 row += width)
                mark(row, static_cast<uint32_t>(row[width - 1]) & events_mask);
        }
    }

    bool has(size_t column, size_t rank, uint32_t event_bit) const {
        return (events_[column][rank] & event_bit) != 0;
    }

private:
    const AddressLayout& layout_;
    std::vector<std::vector<std::atomic<uint32_t>>> events_;
};

struct RowTally {
    void add(const RowTally& more) {
        rows += more.rows;
        largest_samples = std::max(largest_samples, more.largest_samples);
        largest_period = std::max(largest_period, more.largest_period);
    }

    size_t rows = 0;
    uint64_t largest_samples = 0;
    uint64_t largest_period = 0;
};

// Where one event's rows are in one range.
struct RowsInRange {
    struct Start {
        uint32_t block;
        // The number in the range of the block's first row.
        uint32_t row;
    };

    RowTally tally;
    // Only the blocks that have any.
    std::vector<Start> starts;
};

struct SortedBlocks {
    std::shared_ptr<const BlockStore> store;
    std::shared_ptr<const AddressLayout> layout;
    std::vector<RangeSorter::Blocks> of_range;
};

class PackedRows : public ProfileRows {
public:
    PackedRows(std::shared_ptr<const SortedBlocks> sorted, uint32_t event)
        : sorted_(std::move(sorted)),
          layout_(*sorted_->layout),
          family_(layout_.family_of(event)),
          event_bit_(1U << (event - family_)) {}

    // The ranges must come in order.
    void add_range(size_t range, RowsInRange rows) {
        ranges_.push_back({range, tally_.rows, rows.tally.rows, std::move(rows.starts)});
        tally_.add(rows.tally);
    }

    // `used` is of all the rows, and so does not serve if they are cut.
    void finish(size_t most_rows, const UsedRanks& used, EventProfile& profile) {
        if (tally_.rows <= most_rows)
            return describe(used, profile);
        const std::vector<uint64_t> rows = gather(0, most_rows);
        UsedRanks shown(layout_);
        if (most_rows > 0)
            shown.add(rows, event_bit_);
        tally_ = {};
        for (size_t at = 0; at < rows.size(); at += layout_.width)
            tally_.add({1, layout_.samples.get_inverted(&rows[at]),
                        layout_.period.get_inverted(&rows[at])});
        describe(shown, profile);
    }

    size_t size() const override { return tally_.rows; }
    std::span<const Sums> extremes() const override { return {&largest_, 1}; }

    void read(size_t first, std::span<Sums> sums, std::span<ColumnValues> keys) const override {
        if (sums.empty())
            return;
        const size_t count = sums.size(), width = layout_.width;
        const std::vector<uint64_t> rows = gather(first, count);
        // Sorted rows have most fields in common with their neighbours.
        const std::vector<uint64_t> differing = differing_bits(rows, width);
        const BitField samples = layout_.samples, period = layout_.period;
        if (samples.get(differing.data()) == 0 && period.get(differing.data()) == 0) {
            const std::array both = {samples.get_inverted(rows.data()),
                                     period.get_inverted(rows.data())};
            static_assert(sum::samples == 0 && sum::period == 1);
            for (Sums& own : sums)
                std::memcpy(own.data(), both.data(), sizeof(both));
        } else {
            const uint64_t* row = rows.data();
            for (Sums& own : sums) {
                own[sum::samples] = samples.get_inverted(row);
                own[sum::period] = period.get_inverted(row);
                row += width;
            }
        }
        for (size_t column = 0; column < keys.size(); column++) {
            const AddressLayout::Key& key = layout_.keys[column];
            keys[column].cells.resize(count);
            uint32_t* const cells = keys[column].cells.data();
            const uint32_t* const indexes = indexes_[column].data();
            if (key.is_address) {
                read_addresses(key, rows.data(), indexes, keys[column]);
                continue;
            }
            keys[column].bare.clear();
            const BitField rank = key.rank;
            if (rank.get(differing.data()) == 0) {
                fill_cells(cells, count, indexes[rank.get(rows.data())]);
                continue;
            }
            const uint64_t* row = rows.data();
            if (rank.is_in_one_word()) {
#pragma GCC unroll 4
                for (size_t i = 0; i < count; i++, row += width)
                    cells[i] = indexes[rank.get_from_one_word(row)];
            } else {
                for (size_t i = 0; i < count; i++, row += width)
                    cells[i] = indexes[rank.get(row)];
            }
        }
    }

private:
    struct Range {
        size_t number;
        size_t first_row;
        size_t rows;
        std::vector<RowsInRange::Start> starts;
    };

    void describe(const UsedRanks& used, EventProfile& profile) {
        largest_[sum::samples] = tally_.largest_samples;
        largest_[sum::period] = tally_.largest_period;
        profile.keys.resize(layout_.keys.size());
        for (size_t column = 0; column < layout_.keys.size(); column++) {
            const AddressLayout::Key& key = layout_.keys[column];
            KeyCells& own = profile.keys[column];
            std::vector<uint32_t> of_cell(key.cells.size(), no_index);
            for (size_t rank = 0; rank < key.rank_count(); rank++) {
                if (!used.has(column, rank, event_bit_))
                    continue;
                if (!key.is_address || key.places[rank].is_named())
                    of_cell[key.is_address ? key.cell_of_place[rank] : rank] = 0;
                else
                    own.bare_width = key.places[rank].bare(0).text_size();
            }
            own.distinct.reserve(static_cast<size_t>(std::ranges::count(of_cell, 0U)));
            for (size_t cell = 0; cell < of_cell.size(); cell++) {
                if (of_cell[cell] == no_index)
                    continue;
                of_cell[cell] = static_cast<uint32_t>(own.distinct.size());
                own.distinct.push_back(key.cells[cell]);
            }
            std::vector<uint32_t>& of_rank = indexes_.emplace_back();
            for (const uint32_t cell : key.cell_of_place)
                of_rank.push_back(cell != no_index ? of_cell[cell] : no_index);
            if (!key.is_address)
                of_rank = std::move(of_cell);
        }
    }

    void read_addresses(const AddressLayout::Key& key, const uint64_t* row, const uint32_t* indexes,
                        ColumnValues& values) const {
        const BitField rank_field = key.rank, address = key.address;
        const AddressPlace* const places = key.places.data();
        const size_t width = layout_.width;
        values.bare.resize(values.cells.size());
        BareAddress* const bare = values.bare.data();
        uint32_t bare_count = 0;
        for (uint32_t& cell : values.cells) {
            const uint64_t rank = rank_field.get(row);
            if (places[rank].is_named()) {
                cell = indexes[rank];
            } else {
                bare[bare_count] = places[rank].bare(address.get(row));
                cell = ColumnValues::bare_flag | bare_count++;
            }
            row += width;
        }
        values.bare.resize(bare_count);
    }

    // Copies this event's rows from `first` on.
    std::vector<uint64_t> gather(size_t first, size_t count) const {
        std::vector<uint64_t> rows(count * layout_.width), buffer;
        auto range = std::ranges::upper_bound(ranges_, first, {}, &Range::first_row) - 1;
        auto start = std::ranges::upper_bound(range->starts, first - range->first_row, {},
                                              &RowsInRange::Start::row) -
                     1;
        size_t skipped = first - range->first_row - start->row;
        for (uint64_t *out = rows.data(), *end = out + rows.size(); out < end; ++start) {
            if (start == range->starts.end())
                start = (++range)->starts.begin();
            const BlockStore::Block& block = sorted_->of_range[range->number][start->block];
            const RecordWords all = sorted_->store->read(block, buffer);
            const size_t after = start + 1 != range->starts.end() ? start[1].row : range->rows;
            if ((after - start->row) * layout_.width == all.size()) {
                const RecordWords wanted = all.subspan(skipped * layout_.width);
                out = std::copy_n(wanted.data(),
                                  std::min(wanted.size(), static_cast<size_t>(end - out)), out);
            } else {
                out = copy_own(of_family(all), skipped, out, end);
            }
            skipped = 0;
        }
        return rows;
    }

    RecordWords of_family(RecordWords rows) const {
        const size_t width = layout_.width;
        while (layout_.family.get(rows.data()) != family_)
            rows = rows.subspan(width);
        while (layout_.family.get(rows.last(width).data()) != family_)
            rows = rows.first(rows.size() - width);
        return rows;
    }

    // Returns where the copies end, which is at `out_end` at the latest.
    uint64_t* copy_own(RecordWords rows, size_t skipped, uint64_t* out,
                       const uint64_t* out_end) const {
        with_width(layout_.width, [&, event_bit = event_bit_](auto width) {
            const uint64_t *row = rows.data(), *const end = row + rows.size();
            if (family_ != layout_.first_traced)
                row += std::exchange(skipped, 0) * width;
            // Each round passes as many rows as cannot be too many, so its end is known in advance.
            for (size_t left = skipped; left > 0;) {
#pragma GCC unroll 4
                for (const uint64_t* stop = row + left * width; row < stop; row += width)
                    left -= (row[width - 1] & event_bit) != 0 ? 1 : 0;
            }
            uint64_t* next = out;
            for (; row < end && next < out_end; row += width) {
                std::memcpy(next, row, width * sizeof(uint64_t));
                next += width & -size_t{(row[width - 1] & event_bit) != 0};
            }
            out = next;
        });
        return out;
    }

    const std::shared_ptr<const SortedBlocks> sorted_;
    const AddressLayout& layout_;
    const uint32_t family_, event_bit_;
    // Only those in which this event has rows.
    std::vector<Range> ranges_;
    RowTally tally_;
    Sums largest_{};
    // For each key, where the cell of each rank is among this event's.
    std::vector<std::vector<uint32_t>> indexes_;
};

// Notes what each sorted block holds.
class BlockIndexer {
public:
    BlockIndexer(const AddressLayout& layout, size_t ranges, unsigned jobs,
                 const ProfilesByEvent& events)
        : layout_(layout), ranges_(ranges), tallies_(jobs) {
        for (const auto& [event, profile] : events)
            used_.try_emplace(layout.family_of(event), layout);
    }

    void add(size_t range, unsigned worker, RecordWords rows) {
        const size_t width = layout_.width;
        while (!rows.empty()) {
            const uint64_t family = layout_.family.get(rows.data());
            size_t size = rows.size();
            while (layout_.family.get(&rows[size - width]) != family)
                size -= width;
            add_family(ranges_[range], tallies_[worker], static_cast<uint32_t>(family),
                       rows.first(size));
            rows = rows.subspan(size);
        }
        ranges_[range].blocks++;
    }

    // Threads may call this for different events at once.
    void hand_over(uint32_t event, size_t most_rows, PackedRows& rows, EventProfile& profile) {
        for (size_t range = 0; range < ranges_.size(); range++) {
            auto& all = ranges_[range].of_event;
            if (const auto own = all.find(event); own != all.end())
                rows.add_range(range, std::move(own->second));
        }
        rows.finish(most_rows, used_.at(layout_.family_of(event)), profile);
    }

private:
    struct Range {
        uint32_t blocks = 0;
        std::map<uint32_t, RowsInRange> of_event;
    };

    // `by_set` has a tally for each set of events, and is left empty again.
    void add_family(Range& range, std::vector<RowTally>& by_set, uint32_t family,
                    RecordWords rows) {
        by_set.resize(size_t{layout_.events_mask} + 1);
        std::vector<uint32_t> sets;
        const BitField samples = layout_.samples, period = layout_.period;
        for (const uint64_t *row = rows.data(), *end = row + rows.size(); row < end;
             row += layout_.width) {
            const uint32_t set = layout_.events_in(row);
            if (by_set[set].rows == 0) [[unlikely]]
                sets.push_back(set);
            by_set[set].add({1, samples.get_inverted(row), period.get_inverted(row)});
        }

        uint32_t all = 0;
        for (const uint32_t set : sets) {
            const RowTally tally = std::exchange(by_set[set], {});
            all |= set;
            for (uint32_t left = set; left != 0; left &= left - 1) {
                RowsInRange& own =
                    range.of_event[family + static_cast<uint32_t>(std::countr_zero(left))];
                if (own.starts.empty() || own.starts.back().block != range.blocks)
                    own.starts.push_back({range.blocks, static_cast<uint32_t>(own.tally.rows)});
                own.tally.add(tally);
            }
        }
        used_.at(family).add(rows, all);
    }

    const AddressLayout& layout_;
    std::vector<Range> ranges_;
    // By worker.
    std::vector<std::vector<RowTally>> tallies_;
    // By family.
    std::map<uint32_t, UsedRanks> used_;
};

}  // namespace

void sort_packed_rows(RangeSorter& sorter, std::shared_ptr<const BlockStore> store,
                      std::shared_ptr<const AddressLayout> layout, size_t most_rows,
                      const ProfilesByEvent& events) {
    const unsigned jobs = store->budget().jobs;
    BlockIndexer indexer(*layout, sorter.range_count(), jobs, events);
    std::vector<RangeSorter::Blocks> blocks = sorter.sort(
        [&](size_t range, unsigned worker, RecordWords rows) { indexer.add(range, worker, rows); });
    const auto sorted = std::make_shared<const SortedBlocks>(
        SortedBlocks{std::move(store), std::move(layout), std::move(blocks)});

    const std::vector<std::pair<uint32_t, EventProfile*>> all(events.begin(), events.end());
    parallel_for(all.size(), jobs, [&](size_t i, unsigned) {
        const auto [event, profile] = all[i];
        const auto rows = std::make_shared<PackedRows>(sorted, event);
        indexer.hand_over(event, most_rows, *rows, *profile);
        profile->rows = rows;
    });
}

}  // namespace perfx
