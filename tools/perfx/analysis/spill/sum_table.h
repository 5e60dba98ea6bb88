// SPDX-License-Identifier: GPL-2.0
// The hash table in which one thread adds up one pile. Unlike a KeyTable, its keys all have one
// width, it is sized in advance and reused, and it keeps the sums of a key apart by a tag.
#pragma once

#include "analysis/spill/block_store.h"
#include "base/key_table.h"

namespace perfx {

[[gnu::always_inline]] inline uint64_t mix_word(uint64_t hash, uint64_t word) {
    __extension__ using Wide = unsigned __int128;
    const Wide product = Wide{hash ^ word} * 0x9e3779b97f4a7c15;
    return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

[[gnu::always_inline]] inline uint64_t mix_words(uint64_t hash, const uint64_t* words,
                                                 size_t count) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        hash = mix_word(hash, words[i]);
    return hash * 0xd1342543de82ef95;
}

class SumTable {
public:
    // A node is a key, and then these words. A tag has at most 31 bits.
    enum NodeWord : size_t { samples, period, tag, extra_words };
    // The most nodes that add() takes at once.
    static constexpr size_t batch_size = 64;

    // The memory that a node takes, with its share of the slots.
    static size_t bytes_for_node(size_t width) { return (width + extra_words + 4) * 8; }

    explicit SumTable(size_t width) : width_(width) {}

    // Empties the table, and makes room for this many nodes. It grows if more come.
    void reset(size_t expected);
    // Adds each node's sums to those of the node with the same key and tag.
    void add(const uint64_t* nodes, size_t count);

    size_t size() const { return size_; }
    const uint64_t* node(size_t index) const {
        return nodes_.get() + index * (width_ + extra_words);
    }

    // The nodes of one key form a list. These take a node's tag word.
    static uint32_t tag_in(uint64_t word) { return static_cast<uint32_t>(word & (later_flag - 1)); }
    static bool starts_list(uint64_t word) { return (word & later_flag) == 0; }
    // The index of the next node, or 0 at the end of the list.
    static size_t next_in(uint64_t word) { return word >> 32; }

private:
    static constexpr uint64_t later_flag = uint64_t{1} << 31;

    void make_room(size_t capacity);
    // Returns false if the list that starts at `node` lacks the tag. It then links the next node.
    bool add_to_list(uint64_t* node, const uint64_t* sums);

    const size_t width_;
    const uint64_t seed_ = new_hash_seed();
    size_t size_ = 0;
    size_t capacity_ = 0;
    size_t allocated_ = 0;
    std::unique_ptr<uint64_t[]> nodes_;
    // The index of each list's first node, plus one.
    std::vector<uint32_t> slots_;
    int shift_ = 0;
};

}  // namespace perfx
