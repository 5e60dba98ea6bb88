// SPDX-License-Identifier: GPL-2.0
// Numbers for groups of words that repeat, so that a record need not hold them. All threads get the
// same numbers.
#pragma once

#include "analysis/spill/sum_table.h"
#include "base/sharded/shared_numbers.h"

namespace perfx {

// Which number a group gets depends on which thread came first, so no result may be ordered by it.
class WordGroups {
public:
    struct Found {
        uint32_t number;
        // The hash of the group's exact words.
        uint32_t hash;
    };

    // The answers that one thread has had. It starts afresh when they outgrow `most_bytes`.
    class Cache {
    public:
        static constexpr size_t batch_size = 32;

        Cache(WordGroups& groups, size_t most_bytes);

        // Finds at most a batch of groups, whose words start `stride` words apart. Taken together,
        // their cache misses overlap.
        void find(const uint64_t* words, size_t stride, size_t count, Found* found);

    private:
        // With a `fixed_width` other than 0, the compiler unrolls the loops over the words.
        template <size_t fixed_width>
        void find_batch(const uint64_t* words, size_t stride, size_t count, Found* found);
        void make_room();

        WordGroups* groups_;
        size_t most_entries_;
        // An entry is a hash above a number, and then the group's words. The groups that are most
        // frequent tend to come first, and so they lie together.
        std::vector<uint64_t> entries_;
        // Where each entry's words start, or 0.
        std::vector<uint32_t> slots_;
    };

    // `is_exact` has an item for each word. A word is exact if groups that differ in it can never
    // be added up together.
    WordGroups(std::vector<bool> is_exact, unsigned jobs);

    size_t width() const { return is_exact_.size(); }
    // The words of each group, by its number. No thread may add any more.
    std::vector<const uint64_t*> list() const;

private:
    // A thread comes here, and takes a shard's lock, only when its cache misses.
    Found find(const uint64_t* words);

    const std::vector<bool> is_exact_;
    const uint64_t seed_ = new_hash_seed();
    // A random factor for each word, for the caches' hash.
    std::vector<uint64_t> factors_;
    SharedNumbers numbers_;
};

}  // namespace perfx
