// SPDX-License-Identifier: GPL-2.0
#include "base/sharded/call_stacks.h"

#include <bit>

#include "base/error.h"
#include "base/sharded/sharded_table.h"

namespace perfx {

uint32_t CallStacks::Interner::number_of(std::span<const uint32_t> frames) {
    constexpr size_t cache_size = 1 << 14;
    cache_.resize(cache_size);
    size_t depth = 0;
    while (depth < std::min(frames.size(), last_.size()) &&
           last_[depth].first == frames[frames.size() - 1 - depth])
        depth++;
    last_.resize(frames.size());
    uint32_t stack = depth > 0 ? last_[depth - 1].second : empty;
    for (; depth < frames.size(); depth++) {
        const Node node = {stack, frames[frames.size() - 1 - depth]};
        CacheEntry& known = cache_[stacks_.hash_of(node) % cache_size];
        if (known.number == empty || known.node.callers != stack || known.node.frame != node.frame)
            known = {node, stacks_.number_of(node)};
        stack = known.number;
        last_[depth] = {node.frame, stack};
    }
    return stack;
}

CallStacks::CallStacks(unsigned jobs)
    : last_shard_(static_cast<uint32_t>(shards_for(jobs) - 1)),
      shard_bits_(std::popcount(last_shard_)),
      shards_(shards_for(jobs)) {}

void CallStacks::close() {
    for (Shard& shard : shards_) {
        shard.slots = std::vector<uint32_t>();
        nodes_.push_back(shard.nodes.data());
    }
}

// The slot that has the node, or else the free one where it belongs.
uint32_t* CallStacks::slot_for(Shard& shard, Node node) const {
    for (size_t at = hash_of(node) >> shard_bits_;; at++) {
        uint32_t& slot = shard.slots[at & (shard.slots.size() - 1)];
        if (slot == 0 || (shard.nodes[slot - 1].callers == node.callers &&
                          shard.nodes[slot - 1].frame == node.frame))
            return &slot;
    }
}

uint32_t CallStacks::number_of(Node node) {
    const auto which = static_cast<uint32_t>(hash_of(node) & last_shard_);
    Shard& shard = shards_[which];
    const std::lock_guard lock(shard.mutex);
    uint32_t* const slot = slot_for(shard, node);
    if (*slot != 0)
        return *slot << shard_bits_ | which;

    if (shard.nodes.size() >= UINT32_MAX >> shard_bits_)
        throw Error("the distinct call stacks have more than 4 billion frames",
                    "cut them short with --max-stack, or filter");
    shard.nodes.push_back(node);
    const auto successor = *slot = static_cast<uint32_t>(shard.nodes.size());
    if (shard.nodes.size() * 2 > shard.slots.size()) {
        shard.slots = std::vector<uint32_t>(shard.slots.size() * 2);
        for (uint32_t i = 0; i < successor; i++)
            *slot_for(shard, shard.nodes[i]) = i + 1;
    }
    return successor << shard_bits_ | which;
}

}  // namespace perfx
