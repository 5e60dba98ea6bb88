// SPDX-License-Identifier: GPL-2.0
// Sorts any number of records in parallel, by all their words.
//
// It is a sample sort. Some records are sorted first, and evenly spaced ones among them become the
// bounds of ranges. Threads deal all records onto a pile for each range, and each pile is then
// sorted by one thread. The piles end to end are the result, so nothing is ever merged.
//
// Records must differ, and have at least two words.
#pragma once

#include <deque>

#include "analysis/spill/piles.h"

namespace perfx {

// Finds the range that a record belongs to.
class RangeBounds {
public:
    // Makes at most `ranges` ranges, each with about as many of the pile's records.
    RangeBounds(Pile& sample, size_t width, size_t ranges);

    size_t range_count() const { return bounds_.size() / width_ + 1; }

    // Copies each record to where `place_of(range)` says.
    template <typename PlaceOf>
    void deal(RecordWords records, const PlaceOf& place_of) const;

private:
    __extension__ using Start = unsigned __int128;

    static Start start_of(const uint64_t* record) { return Start{record[0]} << 64 | record[1]; }
    size_t search_whole(const uint64_t* record) const;

    size_t width_;
    // The first record of each range but the first.
    std::vector<uint64_t> bounds_;
    // Their first two words, and then the largest value until the size is a power of two.
    std::vector<Start> starts_;
};

class RangeSorter {
public:
    // One thread's way to add records.
    class Writer {
    public:
        explicit Writer(RangeSorter& sorter);

        void add(RecordWords records);
        void finish() { buffers_.flush_all(); }

    private:
        const RangeSorter& sorter_;
        PileBuffers buffers_;
    };

    // Sees the records of each sorted block while they are in the cache. The blocks of one range
    // come in order, and on one thread.
    using VisitBlock = std::function<void(size_t range, unsigned worker, RecordWords records)>;
    using Blocks = std::vector<BlockStore::Block>;

    // `sample` is a random part of about `expected` records. It is not added.
    RangeSorter(BlockStore& store, size_t width, Pile& sample, size_t expected);

    size_t range_count() const { return piles_.size(); }

    // Returns the sorted blocks of each range. The writers must have finished.
    std::vector<Blocks> sort(const VisitBlock& visit);

private:
    BlockStore& store_;
    const size_t width_;
    const RangeBounds bounds_;
    std::deque<SharedPile> piles_;
};

}  // namespace perfx
