// SPDX-License-Identifier: GPL-2.0
// Call stacks as the nodes of one tree, which all threads add to.
//
// A node is a frame's number and the node of its callers, so stacks share their outer frames, and a
// whole stack is one integer in a key. The nodes are in shards by their hash, each with its own
// lock. A thread seldom takes one: it skips the frames that a stack shares with its last one, and
// has a cache for the rest.
#pragma once

#include <deque>
#include <mutex>

#include "base/key_table.h"

namespace perfx {

class CallStacks {
    struct Node {
        uint32_t callers;
        uint32_t frame;
    };

public:
    // The stack with no frames.
    static constexpr uint32_t empty = 0;

    // One thread's way to add stacks. Frames are innermost first, here and below.
    class Interner {
    public:
        explicit Interner(CallStacks& stacks) : stacks_(stacks) {}

        uint32_t number_of(std::span<const uint32_t> frames);

    private:
        struct CacheEntry {
            Node node;
            uint32_t number;
        };

        CallStacks& stacks_;
        // The last stack from its outermost frame on, each with the stack that ends there.
        std::vector<std::pair<uint32_t, uint32_t>> last_;
        std::vector<CacheEntry> cache_;
    };

    explicit CallStacks(unsigned jobs);

    // These two are for when no thread adds any more. The first frees what only adding needs.
    void close();
    void append_frames(uint64_t stack, std::vector<uint32_t>& frames) const {
        for (auto number = static_cast<uint32_t>(stack); number != empty;) {
            const Node& node = nodes_[number & last_shard_][(number >> shard_bits_) - 1];
            frames.push_back(node.frame);
            number = node.callers;
        }
    }

private:
    struct alignas(64) Shard {
        std::mutex mutex;
        std::vector<Node> nodes;
        // Each is an index into `nodes` plus one, or 0 if it is free.
        std::vector<uint32_t> slots = std::vector<uint32_t>(64);
    };

    uint64_t hash_of(Node node) const {
        const uint64_t mixed =
            ((uint64_t{node.callers} << 32 | node.frame) ^ seed_) * 0x9e3779b97f4a7c15;
        return (mixed ^ mixed >> 32) * 0xd1342543de82ef95 >> 16;
    }
    uint32_t* slot_for(Shard& shard, Node node) const;
    uint32_t number_of(Node node);

    uint64_t seed_ = new_hash_seed();
    uint32_t last_shard_;
    int shard_bits_;
    std::deque<Shard> shards_;
    // Each shard's nodes, once it is closed.
    std::vector<const Node*> nodes_;
};

}  // namespace perfx
