// SPDX-License-Identifier: GPL-2.0
// Adds up samples under keys of which nearly every sample may have its own.
//
// A hash table of them all would miss the cache for each sample, and could not be spilled. So a
// sample is only appended, as an entry, to the pile that its hash picks. Each pile is added up
// later, by one thread. Where keys do repeat, memory should follow the keys and not the samples, so
// a pile is also compacted as it grows: often while that pays, and seldom if it does not.
//
// An entry is its key, with the period in the low half of the first word. If it stands for several
// samples or a larger period, that half is all ones, and the two sums follow the key.
#pragma once

#include <atomic>
#include <deque>

#include "analysis/spill/piles.h"
#include "analysis/spill/sum_table.h"

namespace perfx {

class SumPiles {
public:
    // One thread's way to add samples.
    class Writer {
    public:
        explicit Writer(SumPiles& piles);
        Writer(const Writer&) = delete;

        // The low half of the key's first word must be 0. Keys that will be added up together must
        // have the same `hash`.
        void add(const uint64_t* key, uint64_t hash, uint64_t period) {
            const size_t pile = hash >> shift_;
            write_entry(key, width_, 1, period,
                        [&](size_t words) { return buffers_.extend(pile, words); });
        }
        void finish() { buffers_.flush_all(); }

    private:
        const size_t width_;
        const int shift_;
        PileBuffers buffers_;
        SumTable table_;
    };

    // Turns `count` entries' keys into the keys and tags of as many nodes of a SumTable. It must
    // ignore the low half of each entry's first word.
    using Translate =
        std::function<void(const uint64_t* const* entries, size_t count, uint64_t* nodes)>;

    SumPiles(BlockStore& store, size_t width);

    size_t pile_count() const { return piles_.size(); }

    // Adds up a pile under translated keys of `node_width` words, and empties it. `visit` is called
    // each time that `table` holds the final sums of some keys. The writers must have finished.
    void add_up(size_t pile, const Translate& translate, size_t node_width, SumTable& table,
                const std::function<void()>& visit);

private:
    static constexpr uint64_t has_sums = UINT32_MAX;

    struct Part : SharedPile {
        using SharedPile::SharedPile;

        // The size at which the pile is compacted next.
        std::atomic<size_t> compact_at = 0;
    };

    template <typename Extend>
    static void write_entry(const uint64_t* key, size_t width, uint64_t samples, uint64_t period,
                            const Extend& extend) {
        const bool is_short = samples == 1 && period < has_sums;
        uint64_t* entry = extend(is_short ? width : width + 2);
        entry[0] = key[0] | (is_short ? period : has_sums);
        for (size_t i = 1; i < width; i++)
            entry[i] = key[i];
        if (!is_short) [[unlikely]] {
            entry[width] = samples;
            entry[width + 1] = period;
        }
    }

    // Empties `pile`, and calls `visit(entries, nodes, count)` for each batch of its entries.
    template <typename Visit>
    void drain_as_nodes(Pile& pile, const Translate& translate, size_t node_width,
                        const Visit& visit) const;
    void add_up(Pile& pile, size_t parts, const Translate& translate, size_t node_width,
                SumTable& table, const std::function<void()>& visit);
    void compact(Part& part, SumTable& table);

    BlockStore& store_;
    const size_t width_;
    std::deque<Part> piles_;
};

}  // namespace perfx
