// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/large_vector.h"

namespace perfx {

// Each table has a seed, so that no file can be made of keys that collide. Nothing that is shown
// depends on it.
uint64_t new_hash_seed();

inline uint32_t hash_of_key(std::span<const uint64_t> key, uint64_t seed) {
    uint64_t hash = seed + key.size();
#pragma GCC unroll 5
    for (const uint64_t word : key)
        hash = ((hash >> 29) ^ hash ^ word) * 0x9e3779b97f4a7c15;
    return static_cast<uint32_t>(hash >> 32);
}

// A hash table from a run of integers to a few integers. A key's length is known only when the
// program runs, so library maps would allocate for each key; here entries lie end to end.
class KeyTable {
public:
    using Key = std::span<const uint64_t>;

    explicit KeyTable(size_t value_words);

    // The values of `key`, which start as 0. They move at the next call.
    uint64_t* operator[](Key key) { return find(key, hash_of(key)); }

    // Null if it has no such key. Several threads may call this at once.
    const uint64_t* lookup(Key key) const {
        const uint32_t hash = hash_of(key);
        const size_t mask = slots_.size() - 1;
        for (size_t i = hash & mask; slots_[i].entry != 0; i = (i + 1) & mask) {
            const uint64_t* entry = words_.data() + slots_[i].entry;
            if (slots_[i].hash == hash && holds(entry, key))
                return entry + key.size();
        }
        return nullptr;
    }

    // Calls `visit(key, values)` for each entry, oldest first.
    template <typename Visit>
    void for_each(const Visit& visit) const {
        for (size_t at = 0; at < words_.size(); at += 1 + words_[at] + value_words_) {
            const Key key(words_.data() + at + 1, words_[at]);
            visit(key, key.data() + key.size());
        }
    }

    // Adds the values of many entries, each of which is a key's length, the key and its values.
    // That is faster than one by one, as their cache misses overlap.
    void add_all(std::span<const uint64_t> entries);
    void add_all(const KeyTable& other) { add_all(other.words_); }

    size_t size() const { return size_; }
    // Empties the table, and keeps its memory.
    void clear();
    // Frees what only adding and looking up need.
    void close() { slots_ = LargeVector<Slot>(); }

private:
    static constexpr size_t first_slots = 64;

    struct Slot {
        uint32_t hash;
        // Where the key starts in `words_`. Its length is the word before, so 0 means free.
        uint32_t entry;
    };

    uint32_t hash_of(Key key) const { return hash_of_key(key, seed_); }

    static bool holds(const uint64_t* entry, Key key) {
        if (entry[-1] != key.size())
            return false;
        uint64_t difference = 0;
#pragma GCC unroll 5
        for (const uint64_t word : key)
            difference |= word ^ *entry++;
        return difference == 0;
    }

    uint64_t* find(Key key, uint32_t hash) {
        const size_t mask = slots_.size() - 1;
        const Slot* slots = slots_.data();
        for (size_t i = hash & mask;; i = (i + 1) & mask) {
            if (slots[i].entry == 0)
                return add(key, hash, i);
            uint64_t* entry = words_.data() + slots[i].entry;
            if (slots[i].hash == hash && holds(entry, key))
                return entry + key.size();
        }
    }

    template <size_t size>
    const uint64_t* add_batch(const uint64_t* next, const uint64_t* end);
    uint64_t* add(Key key, uint32_t hash, size_t slot);

    uint64_t seed_ = new_hash_seed();
    size_t value_words_;
    size_t size_ = 0;
    LargeVector<Slot> slots_;
    LargeVector<uint64_t> words_;
};

// Numbers keys from 0, in the order in which they first come.
class KeyNumbers {
public:
    struct Found {
        uint32_t number;
        bool is_new;
    };

    Found operator[](KeyTable::Key key) {
        uint64_t& successor = *table_[key];
        const bool is_new = successor == 0;
        if (is_new)
            successor = table_.size();
        return {static_cast<uint32_t>(successor - 1), is_new};
    }
    size_t size() const { return table_.size(); }
    // Calls `visit(key)`, in the order of the numbers.
    template <typename Visit>
    void for_each(const Visit& visit) const {
        table_.for_each([&](KeyTable::Key key, const uint64_t*) { visit(key); });
    }

private:
    KeyTable table_{1};
};

}  // namespace perfx
