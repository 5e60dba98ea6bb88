// SPDX-License-Identifier: GPL-2.0
#include "analysis/spill/range_sorter.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "analysis/spill/word_sorter.h"
#include "base/parallel.h"

namespace perfx {
namespace {

// So many records are sorted quickest, and a range with fewer would waste its last block.
constexpr size_t least_in_range = 4096;

// One thread's memory for sorting piles.
class PileSorter {
public:
    using Visit = std::function<void(RecordWords)>;

    PileSorter(BlockStore& store, size_t width) : store_(store), width_(width), sorter_(width) {}

    // Moves the pile's records to the end of `out`.
    void sort(Pile& pile, const Visit& visit, RangeSorter::Blocks& out) {
        const size_t most = store_.budget().records_at_once((width_ + 2) * sizeof(uint64_t));
        if (pile.size() <= most)
            return sort_at_once(pile, visit, out);
        const RangeBounds bounds(pile, width_, std::min(2 * pile.size() / most, most_own_piles));
        std::vector<Pile> smaller = make_piles(store_, bounds.range_count());
        pile.drain([&](RecordWords records) {
            bounds.deal(records, [&](size_t range) { return smaller[range].extend(width_); });
        });
        for (Pile& each : smaller)
            each.close();
        for (Pile& each : smaller)
            sort(each, visit, out);
    }

private:
    void sort_at_once(Pile& pile, const Visit& visit, RangeSorter::Blocks& out) {
        records_.clear();
        records_.reserve(pile.size() * width_);
        pile.drain(
            [&](RecordWords more) { records_.insert(records_.end(), more.begin(), more.end()); });
        for (std::span<const uint64_t> order = sorter_.sort(records_); !order.empty();) {
            const size_t count = std::min(order.size(), BlockStore::block_words / width_);
            uint64_t* const block = store_.take();
            with_width(width_, [&](auto width) {
                uint64_t* next = block;
                for (const uint64_t index : order.first(count)) {
                    std::memcpy(next, records_.data() + index * width, width * sizeof(uint64_t));
                    next += width;
                }
            });
            visit({block, count * width_});
            out.push_back(store_.keep(block, count * width_));
            order = order.subspan(count);
        }
    }

    BlockStore& store_;
    const size_t width_;
    WordSorter sorter_;
    std::vector<uint64_t> records_;
};

}  // namespace

RangeBounds::RangeBounds(Pile& sample, size_t width, size_t ranges) : width_(width) {
    constexpr size_t sampled_per_range = 64;
    const std::vector<uint64_t> records = sample.sample(ranges * sampled_per_range, width);
    WordSorter sorter(width);
    const std::span<const uint64_t> order = sorter.sort(records);
    ranges = std::min(ranges, order.size());
    for (size_t i = 1; i < ranges; i++) {
        const uint64_t* bound = &records[order[i * order.size() / ranges] * width];
        bounds_.insert(bounds_.end(), bound, bound + width);
        starts_.push_back(start_of(bound));
    }
    starts_.resize(std::bit_ceil(starts_.size() + 1), ~Start{0});
}

size_t RangeBounds::search_whole(const uint64_t* record) const {
    size_t low = 0;
    for (size_t high = range_count() - 1; low < high;) {
        const size_t middle = (low + high) / 2;
        const uint64_t* bound = &bounds_[middle * width_];
        if (std::lexicographical_compare(record, record + width_, bound, bound + width_))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

template <typename PlaceOf>
void RangeBounds::deal(RecordWords records, const PlaceOf& place_of) const {
    with_width(width_, [&](auto width) {
        // The searches of a batch take their steps together and without branches, so they overlap.
        constexpr size_t batch = 32;
        const Start* const starts = starts_.data();
        const uint64_t* record = records.data();
        for (size_t left = records.size() / width; left > 0;) {
            const size_t count = std::min(left, batch);
            std::array<size_t, batch> found{};
            size_t* const ranges = found.data();
            for (size_t step = starts_.size() / 2; step > 0; step /= 2) {
                const Start* const probes = starts + step - 1;
                for (size_t i = 0; i < count; i++)
                    ranges[i] += step & -size_t{probes[ranges[i]] < start_of(record + i * width)};
            }
            for (size_t i = 0; i < count; i++, record += width) {
                const bool ties = starts[ranges[i]] == start_of(record);
                std::memcpy(place_of(ties ? search_whole(record) : ranges[i]), record,
                            width * sizeof(uint64_t));
            }
            left -= count;
        }
    });
}

RangeSorter::Writer::Writer(RangeSorter& sorter)
    : sorter_(sorter),
      buffers_(sorter.range_count(), [&sorter](size_t range, RecordWords words, size_t records) {
          sorter.piles_[range].add(words, records);
      }) {}

void RangeSorter::Writer::add(RecordWords records) {
    const size_t width = sorter_.width_;
    sorter_.bounds_.deal(records, [&](size_t range) { return buffers_.extend(range, width); });
}

RangeSorter::RangeSorter(BlockStore& store, size_t width, Pile& sample, size_t expected)
    : store_(store),
      width_(width),
      bounds_(sample, width, std::min(expected / least_in_range + 1, store.budget().shared_piles)) {
    for (size_t i = 0; i < bounds_.range_count(); i++)
        piles_.emplace_back(store);
}

std::vector<RangeSorter::Blocks> RangeSorter::sort(const VisitBlock& visit) {
    std::vector<Blocks> sorted(piles_.size());
    std::vector<std::unique_ptr<PileSorter>> sorters(store_.budget().jobs);
    parallel_for(piles_.size(), store_.budget().jobs, [&](size_t range, unsigned worker) {
        if (!sorters[worker])
            sorters[worker] = std::make_unique<PileSorter>(store_, width_);
        sorters[worker]->sort(
            piles_[range].pile, [&](RecordWords records) { visit(range, worker, records); },
            sorted[range]);
    });
    return sorted;
}

}  // namespace perfx
