// SPDX-License-Identifier: GPL-2.0
// A key table in shards, so that the tables of many threads can be merged in parallel.
#pragma once

#include <vector>

#include "base/key_table.h"

namespace perfx {

class KeyShards {
public:
    static constexpr size_t shard_count = 64;

    explicit KeyShards(size_t value_words) {
        shards.reserve(shard_count);
        for (size_t i = 0; i < shard_count; i++)
            shards.emplace_back(value_words);
    }

    // As in KeyTable. Equal keys must have an equal `spread`, which chooses their shard.
    uint64_t* find(KeyTable::Key key, uint64_t spread) {
        return shards[(spread * 0x9e3779b97f4a7c15 >> 32) % shard_count][key];
    }

    std::vector<KeyTable> shards;
};

}  // namespace perfx
