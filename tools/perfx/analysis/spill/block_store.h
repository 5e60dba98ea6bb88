// SPDX-License-Identifier: GPL-2.0
// Adds up and sorts any number of records within a fixed amount of memory. A record is a few 64-bit
// words, and nothing here knows what they mean.
//
// Records lie in blocks, which stay in memory until the budget is used up, and go to temporary
// files after that (this header). A pile is a list of blocks (piles.h). Both algorithms deal their
// records onto piles that one thread can then handle by itself, within its cache: sum_piles.h by
// hash, to add up equal keys, and range_sorter.h by range, to sort. A pile that is still too large
// is dealt out again. So the code is the same whether or not anything is spilled.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "perfdata/input.h"

namespace perfx {

using RecordWords = std::span<const uint64_t>;

// How the memory for rows is divided. PERFX_ROWS_MB sets the total.
struct SpillBudget {
    explicit SpillBudget(unsigned job_count);

    // How many records of this size one thread may work on at once.
    size_t records_at_once(size_t bytes_each) const;

    unsigned jobs;
    // For the blocks that stay in memory.
    size_t block_bytes;
    // For the tables and buffers of each thread.
    size_t thread_bytes;
    // How many piles the threads fill together. It is a power of two.
    size_t shared_piles;
};

// Any thread may call any method.
class BlockStore {
public:
    static constexpr size_t block_words = 4096;

    struct Block {
        // Null if the block is in a file.
        uint64_t* words;
        // Its place in the files.
        uint32_t slot;
        uint32_t size;
    };

    explicit BlockStore(const SpillBudget& budget) : budget_(budget) {}

    const SpillBudget& budget() const { return budget_; }

    // Returns memory for one block, which the caller fills and passes to keep().
    uint64_t* take();
    Block keep(uint64_t* words, size_t size);
    // The result lies in `buffer` if the block is in a file.
    RecordWords read(const Block& block, std::vector<uint64_t>& buffer) const;
    void release(const Block& block);

private:
    // The kernel lets one thread at a time write to a file, so there are several.
    static constexpr size_t file_count = 8;

    struct FreeSlab {
        void operator()(uint64_t* slab) const;
    };

    static uint64_t offset_of(uint32_t slot) {
        return slot / file_count * block_words * sizeof(uint64_t);
    }

    const SpillBudget budget_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<uint64_t, FreeSlab>> slabs_;
    std::vector<uint64_t*> free_memory_;
    size_t kept_in_memory_ = 0;
    std::array<std::unique_ptr<Input>, file_count> files_;
    std::vector<uint32_t> free_slots_;
    uint32_t slot_count_ = 0;
};

// Calls `work(width)`, with a constant for the usual widths so that its loops can be unrolled.
template <typename Work>
void with_width(size_t width, const Work& work) {
    if (width == 2)
        work(std::integral_constant<size_t, 2>());
    else if (width == 3)
        work(std::integral_constant<size_t, 3>());
    else if (width == 4)
        work(std::integral_constant<size_t, 4>());
    else
        work(width);
}

// Copies word by word, as wider loads would stall on words that were just stored.
[[gnu::always_inline]] inline void copy_words(const uint64_t* from, size_t count, uint64_t* to) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        to[i] = from[i];
}

}  // namespace perfx
