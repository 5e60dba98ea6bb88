// SPDX-License-Identifier: GPL-2.0
#include "base/key_table.h"

#include <array>
#include <chrono>

#include "base/error.h"

namespace perfx {

KeyTable::KeyTable(size_t value_words)
    : seed_(static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count()) *
            0xd1342543de82ef95),
      value_words_(value_words),
      slots_(first_slots) {}

uint64_t* KeyTable::add(Key key, uint32_t hash, size_t slot) {
    if (words_.size() + key.size() + value_words_ >= UINT32_MAX)
        throw Error("the distinct rows take more than 32 GB", "sort by fewer keys, or filter");
    words_.push_back(key.size());
    slots_[slot] = {hash, static_cast<uint32_t>(words_.size())};
    words_.insert(words_.end(), key.begin(), key.end());
    words_.resize(words_.size() + value_words_);

    // While the table is small enough for a cache, collisions cost more than room does.
    constexpr size_t small = size_t{1} << 16;
    if (++size_ * (slots_.size() < small ? 8 : 2) > slots_.size()) {
        std::vector<Slot> wider(slots_.size() * 2);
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

void KeyTable::add_all(std::span<const uint64_t> entries) {
    struct Pending {
        Key key;
        uint32_t hash;
    };
    std::array<Pending, 32> batch;
    for (const uint64_t *next = entries.data(), *end = next + entries.size(); next < end;) {
        const Slot* slots = slots_.data();
        const size_t mask = slots_.size() - 1;
        size_t count = 0;
        for (; count < batch.size() && next < end; next += 1 + *next + value_words_) {
            const Key key(next + 1, *next);
            const uint32_t hash = hash_of(key);
            __builtin_prefetch(slots + (hash & mask));
            batch[count++] = {key, hash};
        }
        for (const Pending& each : std::span(batch).first(count))
            __builtin_prefetch(words_.data() + slots[each.hash & mask].entry);
        for (const auto& [key, hash] : std::span(batch).first(count)) {
            uint64_t* sums = find(key, hash);
            for (size_t i = 0; i < value_words_; i++)
                sums[i] += key.data()[key.size() + i];
        }
    }
}

}  // namespace perfx
