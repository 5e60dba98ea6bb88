// SPDX-License-Identifier: GPL-2.0
// Lists of records in a BlockStore, and the buffers through which threads fill them.
#pragma once

#include <functional>

#include "analysis/spill/block_store.h"

namespace perfx {

// The most piles that a thread fills by itself. Each takes a block of memory meanwhile.
inline constexpr size_t most_own_piles = 16;

// Records in the order in which they were added. No record lies in two blocks.
class Pile {
public:
    explicit Pile(BlockStore& store) : store_(&store) {}
    Pile(Pile&&) = default;
    Pile& operator=(Pile&&) = default;

    // The number of records.
    size_t size() const { return size_; }

    // Returns where to write `records` records of `words` words in all, which must fit in a block.
    uint64_t* extend(size_t words, size_t records = 1) {
        if (words > room_) [[unlikely]]
            open_block();
        room_ -= words;
        size_ += records;
        return open_ + (BlockStore::block_words - room_ - words);
    }
    // Hands the block that is being filled to the store.
    void close();

    // Returns about `count` records from all over the pile, or all if it has fewer. They must
    // each have `width` words.
    std::vector<uint64_t> sample(size_t count, size_t width);
    // Calls `visit` with the records of each block, and leaves the pile empty.
    void drain(const std::function<void(RecordWords)>& visit);

private:
    void open_block();

    BlockStore* store_;
    std::vector<BlockStore::Block> blocks_;
    uint64_t* open_ = nullptr;
    size_t room_ = 0;
    size_t size_ = 0;
};

// Returns `count` empty piles.
std::vector<Pile> make_piles(BlockStore& store, size_t count);

// A pile that several threads add to.
struct alignas(64) SharedPile {
    explicit SharedPile(BlockStore& store) : pile(store) {}

    // Adds the records under the lock, and returns the pile's new size.
    size_t add(RecordWords words, size_t records);

    std::mutex mutex;
    Pile pile;
};

// One thread's small buffer for each shared pile, so that it takes a lock once for many records.
class PileBuffers {
public:
    using Flush = std::function<void(size_t pile, RecordWords words, size_t records)>;

    // A record may have at most this many words.
    static constexpr size_t buffer_words = 120;

    PileBuffers(size_t piles, Flush flush)
        : flush_(std::move(flush)),
          fills_(piles),
          words_(std::make_unique_for_overwrite<uint64_t[]>(piles * buffer_words + 8)) {}

    // Returns where to write one record.
    uint64_t* extend(size_t pile, size_t words) {
        Fill& fill = fills_[pile];
        if (fill.words + words > buffer_words) [[unlikely]]
            flush(pile);
        uint64_t* record = words_.get() + pile * buffer_words + fill.words;
        // The buffers together are larger than the first cache.
        __builtin_prefetch(record + 8, 1);
        fill.words += static_cast<uint32_t>(words);
        fill.records++;
        return record;
    }
    void flush_all();

private:
    struct Fill {
        uint32_t words = 0;
        uint32_t records = 0;
    };

    void flush(size_t pile);

    Flush flush_;
    std::vector<Fill> fills_;
    std::unique_ptr<uint64_t[]> words_;
};

}  // namespace perfx
