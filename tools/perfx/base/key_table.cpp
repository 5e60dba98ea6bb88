// SPDX-License-Identifier: GPL-2.0
#include "base/key_table.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/error.h"

namespace perfx {

uint64_t new_hash_seed() {
    return static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count()) *
           0xd1342543de82ef95;
}

KeyTable::KeyTable(size_t value_words) : value_words_(value_words), slots_(first_slots) {}

void KeyTable::clear() {
    std::fill(slots_.begin(), slots_.end(), Slot{});
    words_.clear();
    size_ = 0;
}

uint64_t* KeyTable::add(Key key, uint32_t hash, size_t slot) {
    if (words_.size() + key.size() + value_words_ >= UINT32_MAX)
        throw Error("the distinct rows take more than 32 GB", "sort by fewer keys, or filter");
    const size_t start = words_.size();
    words_.resize(start + 1 + key.size() + value_words_);
    words_[start] = key.size();
    std::ranges::copy(key, words_.data() + start + 1);
    slots_[slot] = {hash, static_cast<uint32_t>(start + 1)};

    // While the table is small enough for a cache, collisions and growing cost more than room does.
    const bool is_small = slots_.size() < size_t{1} << 16;
    if (++size_ * (is_small ? 4 : 2) > slots_.size()) {
        LargeVector<Slot> wider(slots_.size() * (is_small ? 4 : 2));
        const size_t mask = wider.size() - 1;
        for (const Slot& old : slots_) {
            if (old.entry == 0)
                continue;
            size_t i = old.hash & mask;
            while (wider[i].entry != 0)
                i = (i + 1) & mask;
            wider[i] = old;
        }
        slots_ = std::move(wider);
    }
    return words_.data() + words_.size() - value_words_;
}

// A `size` other than 0 is that of every key, and lets the compiler unroll the loops over it.
// Returns where it stopped: at the end, or at a key of another size.
template <size_t size>
const uint64_t* KeyTable::add_batch(const uint64_t* next, const uint64_t* end) {
    struct Pending {
        const uint64_t* key;
        uint32_t hash;
    };
    const auto key_at = [](const uint64_t* key) { return Key(key, size != 0 ? size : key[-1]); };
    const size_t value_words = value_words_, mask = slots_.size() - 1;
    const Slot* slots = slots_.data();
    std::array<Pending, 32> batch;
    Pending* last = batch.data();
    for (; last != batch.end() && next < end && (size == 0 || *next == size);
         next += 1 + *next + value_words) {
        *last = {next + 1, hash_of(key_at(next + 1))};
        __builtin_prefetch(slots + (last++->hash & mask));
    }
    for (const Pending* each = batch.data(); each != last; each++)
        __builtin_prefetch(words_.data() + slots[each->hash & mask].entry);
    for (const Pending* each = batch.data(); each != last; each++) {
        const Key key = key_at(each->key);
        uint64_t* sums = find(key, each->hash);
        for (size_t i = 0; i < value_words; i++)
            sums[i] += each->key[key.size() + i];
    }
    return next;
}

void KeyTable::add_all(std::span<const uint64_t> entries) {
    // The sizes are those of an event with one, two or three of the usual sort keys.
    constexpr std::array by_size = {&KeyTable::add_batch<0>, &KeyTable::add_batch<1>,
                                    &KeyTable::add_batch<2>, &KeyTable::add_batch<3>,
                                    &KeyTable::add_batch<4>, &KeyTable::add_batch<5>};
    for (const uint64_t *next = entries.data(), *end = next + entries.size(); next < end;)
        next = (this->*by_size[*next < by_size.size() ? *next : 0])(next, end);
}

}  // namespace perfx
