// SPDX-License-Identifier: GPL-2.0
#include "base/key_table.h"

#include "base/error.h"

namespace perfx {

uint64_t* KeyTable::add(Key key, uint32_t hash, size_t slot) {
    if (words_.size() + key.size() + value_words_ >= UINT32_MAX)
        throw Error("the distinct rows take more than 32 GB", "sort by fewer keys, or filter");
    words_.push_back(key.size());
    slots_[slot] = {hash, static_cast<uint32_t>(words_.size())};
    words_.insert(words_.end(), key.begin(), key.end());
    words_.resize(words_.size() + value_words_);

    if (++size_ * 2 > slots_.size()) {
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

void KeyTable::add_all(const KeyTable& other) {
    other.for_each([&](Key key, const uint64_t* values) {
        uint64_t* sums = (*this)[key];
        for (size_t i = 0; i < value_words_; i++)
            sums[i] += values[i];
    });
}

}  // namespace perfx
