// SPDX-License-Identifier: GPL-2.0
#include "analysis/spill/sum_table.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace perfx {

void SumTable::reset(size_t expected) {
    size_ = 0;
    make_room(expected + batch_size);
}

void SumTable::make_room(size_t capacity) {
    capacity_ = capacity;
    if (capacity > allocated_) {
        // The piles are of about one size, so a little more saves most later allocations.
        allocated_ = capacity + capacity / 8;
        auto wider =
            std::make_unique_for_overwrite<uint64_t[]>(allocated_ * (width_ + extra_words));
        std::copy_n(nodes_.get(), size_ * (width_ + extra_words), wider.get());
        nodes_ = std::move(wider);
    }
    // Few collisions mean few mispredicted branches, and a slot is small.
    slots_.assign(std::bit_ceil(4 * capacity), 0);
    shift_ = 64 - std::countr_zero(slots_.size());
    for (size_t i = 0; i < size_; i++) {
        if (!starts_list(node(i)[width_ + tag]))
            continue;
        size_t slot = mix_words(seed_, node(i), width_) >> shift_;
        while (slots_[slot] != 0)
            slot = (slot + 1) & (slots_.size() - 1);
        slots_[slot] = static_cast<uint32_t>(i + 1);
    }
}

inline bool SumTable::add_to_list(uint64_t* node, const uint64_t* sums) {
    uint64_t* own = node + width_;
    while (tag_in(own[tag]) != sums[tag]) {
        if (next_in(own[tag]) == 0) {
            own[tag] |= uint64_t{size_} << 32;
            return false;
        }
        own = nodes_.get() + next_in(own[tag]) * (width_ + extra_words) + width_;
    }
    own[samples] += sums[samples];
    own[period] += sums[period];
    return true;
}

void SumTable::add(const uint64_t* nodes, size_t count) {
    if (size_ + count > capacity_)
        make_room(2 * capacity_);
    with_width(width_, [&](auto width) {
        const size_t stride = width + extra_words, mask = slots_.size() - 1;
        uint32_t* const slots = slots_.data();
        uint64_t* const all = nodes_.get();
        std::array<size_t, batch_size> starts;
        for (size_t i = 0; i < count; i++) {
            starts[i] = mix_words(seed_, nodes + i * stride, width) >> shift_;
            __builtin_prefetch(slots + starts[i]);
        }
        const auto has_key = [&](const uint64_t* node, const uint64_t* key) {
            uint64_t difference = 0;
#pragma GCC unroll 4
            for (size_t word = 0, words = width; word < words; word++)
                difference |= node[word] ^ key[word];
            return difference == 0;
        };
        for (size_t i = 0; i < count; i++) {
            const uint64_t* added = nodes + i * stride;
            size_t slot = starts[i];
            while (slots[slot] != 0 && !has_key(all + (slots[slot] - 1) * stride, added))
                slot = (slot + 1) & mask;
            const bool is_known = slots[slot] != 0;
            if (is_known && add_to_list(all + (slots[slot] - 1) * stride, added + width))
                continue;
            uint64_t* fresh = all + size_++ * stride;
            std::memcpy(fresh, added, stride * sizeof(uint64_t));
            if (is_known)
                fresh[width + tag] |= later_flag;
            else
                slots[slot] = static_cast<uint32_t>(size_);
        }
    });
}

}  // namespace perfx
