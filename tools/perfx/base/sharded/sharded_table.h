// SPDX-License-Identifier: GPL-2.0
// Tables that many threads fill at once, with no lock that all of them take.
//
// A table is cut into shards by the hash of its keys, and each shard has a lock of its own. A
// thread first collects keys in a small table of its own, which absorbs the frequent ones, and goes
// to the shards only with what is left. So the work of merging is spread over all threads, and
// memory follows the number of distinct keys, however many threads there are.
#pragma once

#include <deque>
#include <mutex>

#include "base/key_table.h"

namespace perfx {

// A power of two, and enough that two of `jobs` threads seldom want the same shard.
size_t shards_for(unsigned jobs);

// A KeyTable in shards.
class ShardedTable {
public:
    struct Entry {
        KeyTable::Key key() const { return {words + 1, words[0]}; }
        const uint64_t* values() const { return words + 1 + words[0]; }

        const uint64_t* words;
    };

    ShardedTable(size_t value_words, unsigned jobs);

    // Any thread may call these three. The first adds the values of `own`, and empties it.
    void absorb(KeyTable& own);
    void absorb_if_full(KeyTable& own) {
        if (own.size() >= most_own_keys) [[unlikely]]
            absorb(own);
    }
    // Calls `visit(values)` for the entry of `key`, under its shard's lock.
    template <typename Visit>
    void with_entry(KeyTable::Key key, const Visit& visit) {
        Shard& shard = shards_[shard_of(key)];
        const std::lock_guard lock(shard.mutex);
        visit(shard.table[key]);
    }

    // The rest are for when no thread adds any more. The order of the entries differs by run.
    size_t size() const;
    template <typename Visit>
    void for_each(const Visit& visit) const {
        for (const Shard& shard : shards_)
            shard.table.for_each(visit);
    }
    LargeVector<Entry> entries() const;
    // Frees what only adding needs.
    void close();

    static constexpr size_t most_own_keys = size_t{1} << 17;

private:
    struct alignas(64) Shard {
        explicit Shard(size_t value_words) : table(value_words) {}

        std::mutex mutex;
        KeyTable table;
    };

    size_t shard_of(KeyTable::Key key) const { return hash_of_key(key, seed_) & last_shard_; }

    size_t value_words_;
    unsigned jobs_;
    uint64_t seed_ = new_hash_seed();
    size_t last_shard_;
    std::deque<Shard> shards_;
};

}  // namespace perfx
