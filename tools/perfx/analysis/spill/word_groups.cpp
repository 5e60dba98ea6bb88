// SPDX-License-Identifier: GPL-2.0
#include "analysis/spill/word_groups.h"

#include <algorithm>

namespace perfx {

namespace {

// With few collisions, few branches are mispredicted.
constexpr size_t slots_per_group = 8, first_group_slots = 1024;

[[gnu::always_inline]] inline size_t group_hash(const uint64_t* words, const uint64_t* factors,
                                                size_t width) {
    uint64_t sum = 0;
#pragma GCC unroll 12
    for (size_t i = 0; i < width; i++)
        sum += words[i] * factors[i];
    return mix_word(sum, 0);
}

}  // namespace

WordGroups::Cache::Cache(WordGroups& groups, size_t most_bytes)
    : groups_(&groups),
      most_entries_(most_bytes /
                    ((groups.width() + 1) * sizeof(uint64_t) + slots_per_group * sizeof(uint32_t))),
      slots_(first_group_slots) {
    // With more, the cache would be no quicker than the shards.
    most_entries_ = std::min<size_t>(most_entries_, 1 << 16);
}

void WordGroups::Cache::make_room() {
    const size_t width = groups_->width(), count = entries_.size() / (width + 1);
    if (2 * count > most_entries_) {
        entries_.clear();
        std::ranges::fill(slots_, 0);
        return;
    }
    slots_.assign(2 * slots_.size(), 0);
    const size_t mask = slots_.size() - 1;
    for (size_t at = 1; at <= entries_.size(); at += width + 1) {
        size_t slot = group_hash(entries_.data() + at, groups_->factors_.data(), width) & mask;
        while (slots_[slot] != 0)
            slot = (slot + 1) & mask;
        slots_[slot] = static_cast<uint32_t>(at);
    }
}

template <size_t fixed_width>
void WordGroups::Cache::find_batch(const uint64_t* words, size_t stride, size_t count,
                                   Found* found) {
    const size_t width = fixed_width != 0 ? fixed_width : groups_->width();
    if (entries_.size() * slots_per_group > slots_.size() * (width + 1))
        make_room();
    const size_t mask = slots_.size() - 1;
    uint32_t* const slots = slots_.data();
    const uint64_t* const factors = groups_->factors_.data();
    const uint64_t* entries = entries_.data();
    std::array<size_t, batch_size> starts;
    for (size_t i = 0; i < count; i++) {
        starts[i] = group_hash(words + i * stride, factors, width) & mask;
        __builtin_prefetch(slots + starts[i]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(entries + slots[starts[i]]);
    const auto is_at = [&](uint32_t at) {
        uint64_t difference = 0;
#pragma GCC unroll 12
        for (size_t word = 0; word < width; word++)
            difference |= entries[at + word] ^ words[word];
        return difference == 0;
    };
    for (size_t i = 0; i < count; i++, words += stride) {
        size_t slot = starts[i];
        while (slots[slot] != 0 && !is_at(slots[slot]))
            slot = (slot + 1) & mask;
        if (slots[slot] == 0) [[unlikely]] {
            const Found fetched = groups_->find(words);
            entries_.push_back(uint64_t{fetched.hash} << 32 | fetched.number);
            slots[slot] = static_cast<uint32_t>(entries_.size());
            entries_.insert(entries_.end(), words, words + width);
            entries = entries_.data();
        }
        const uint64_t answer = entries[slots[slot] - 1];
        found[i] = {static_cast<uint32_t>(answer), static_cast<uint32_t>(answer >> 32)};
    }
}

void WordGroups::Cache::find(const uint64_t* words, size_t stride, size_t count, Found* found) {
    static constexpr auto by_width = []<size_t... widths>(std::index_sequence<widths...>) {
        return std::array{&Cache::find_batch<widths>...};
    }
    (std::make_index_sequence<13>());
    const size_t width = groups_->width();
    (this->*by_width[width < by_width.size() ? width : 0])(words, stride, count, found);
}

WordGroups::WordGroups(std::vector<bool> is_exact, unsigned jobs)
    : is_exact_(std::move(is_exact)), numbers_(jobs) {
    for (uint64_t i = 0; i < width(); i++)
        factors_.push_back(mix_words(seed_, &i, 1) | 1);
}

WordGroups::Found WordGroups::find(const uint64_t* words) {
    uint64_t hash = seed_;
    for (size_t i = 0; i < width(); i++)
        hash = mix_word(hash, is_exact_[i] ? words[i] : 0);
    return {numbers_[{words, width()}].number, static_cast<uint32_t>(hash)};
}

std::vector<const uint64_t*> WordGroups::list() const {
    std::vector<const uint64_t*> groups(numbers_.size());
    numbers_.for_each([&](KeyTable::Key key, uint32_t number) { groups[number] = key.data(); });
    return groups;
}

}  // namespace perfx
