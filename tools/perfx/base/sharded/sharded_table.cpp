// SPDX-License-Identifier: GPL-2.0
#include "base/sharded/sharded_table.h"

#include <bit>

#include "base/parallel.h"

namespace perfx {

size_t shards_for(unsigned jobs) {
    return std::bit_ceil(std::clamp(size_t{jobs} * 4, size_t{16}, size_t{1024}));
}

ShardedTable::ShardedTable(size_t value_words, unsigned jobs)
    : value_words_(value_words), jobs_(jobs), last_shard_(shards_for(jobs) - 1) {
    for (size_t i = 0; i <= last_shard_; i++)
        shards_.emplace_back(value_words);
}

void ShardedTable::absorb(KeyTable& own) {
    constexpr size_t batch_words = 512;
    std::vector<std::vector<uint64_t>> batches(shards_.size());
    const auto pass_on = [&](size_t i) {
        const std::lock_guard lock(shards_[i].mutex);
        shards_[i].table.add_all(batches[i]);
        batches[i].clear();
    };
    own.for_each([&](KeyTable::Key key, const uint64_t* values) {
        const size_t i = shard_of(key);
        batches[i].insert(batches[i].end(), key.data() - 1, values + value_words_);
        if (batches[i].size() >= batch_words)
            pass_on(i);
    });
    // Threads that end together start at different shards, so that they do not queue.
    const size_t first = new_hash_seed() >> 32;
    for (size_t turn = 0; turn <= last_shard_; turn++) {
        if (const size_t i = (first + turn) & last_shard_; !batches[i].empty())
            pass_on(i);
    }
    own.clear();
}

size_t ShardedTable::size() const {
    size_t size = 0;
    for (const Shard& shard : shards_)
        size += shard.table.size();
    return size;
}

LargeVector<ShardedTable::Entry> ShardedTable::entries() const {
    std::vector<size_t> starts = {0};
    for (const Shard& shard : shards_)
        starts.push_back(starts.back() + shard.table.size());
    LargeVector<Entry> all(starts.back());
    parallel_for(shards_.size(), all.size() < most_own_keys ? 1 : jobs_, [&](size_t i, unsigned) {
        Entry* next = all.data() + starts[i];
        shards_[i].table.for_each(
            [&](KeyTable::Key key, const uint64_t*) { *next++ = {key.data() - 1}; });
    });
    return all;
}

void ShardedTable::close() {
    for (Shard& shard : shards_)
        shard.table.close();
}

}  // namespace perfx
