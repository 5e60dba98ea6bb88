// SPDX-License-Identifier: GPL-2.0
#include "analysis/spill/word_sorter.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace perfx {
namespace {

// Each item's place is the number of smaller ones. That takes no branch, so none is mispredicted.
// The items must differ.
void sort_by_counting_smaller(uint64_t* items, size_t count, uint64_t* spare) {
    for (size_t i = 0; i < count; i++) {
        size_t smaller = 0;
#pragma GCC unroll 4
        for (size_t other = 0; other < count; other++)
            smaller += items[other] < items[i] ? 1 : 0;
        spare[smaller] = items[i];
    }
    std::copy_n(spare, count, items);
}

}  // namespace

std::span<const uint64_t> WordSorter::sort(RecordWords records) {
    const size_t count = records.size() / width_;
    records_ = records.data();
    index_mask_ = std::bit_ceil(count) - 1;
    items_.resize(count);
    spare_.resize(count);
    std::iota(items_.begin(), items_.end(), 0);
    if (count > 1)
        sort_ties(items_.data(), count, 0);
    return items_;
}

void WordSorter::sort_ties(uint64_t* items, size_t count, size_t word) {
    const size_t width = width_;
    const uint64_t index_mask = index_mask_;
    uint64_t differing = 0;
    for (; word < width; word++) {
        const uint64_t* column = records_ + word;
        const uint64_t first = column[items[0] * width];
        for (size_t i = 1; i < count; i++)
            differing |= column[items[i] * width] ^ first;
        if (differing != 0)
            break;
    }
    if (differing == 0)
        return;

    const int skipped = std::countl_zero(differing);
    const size_t next = word + 1 < width ? 1 : 0;
    const uint64_t* const column = records_ + word;
    uint64_t any = 0, all = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const uint64_t* words = column + items[i] * width;
        // After the last word comes that word again, which changes no order.
        const uint64_t bits =
            (words[0] << skipped | words[next] >> 1 >> (63 - skipped)) & ~index_mask;
        any |= bits;
        all &= bits;
        items[i] |= bits;
    }
    constexpr size_t few = 48;
    if (count <= few)
        sort_by_counting_smaller(items, count, spare_.data());
    else
        radix_sort(items, count, any ^ all);

    for (size_t first = 0, end = 0; first < count; first = end) {
        const uint64_t lead = items[first];
        for (; end < count && (items[end] ^ lead) <= index_mask; end++)
            items[end] &= index_mask;
        if (end - first > 1)
            sort_ties(items + first, end - first, word);
    }
}

void WordSorter::radix_sort(uint64_t* items, size_t count, uint64_t differing) {
    constexpr int most_bits = 11;
    const int bits = std::clamp(static_cast<int>(std::bit_width(count)) - 1, 6, most_bits);
    const uint64_t digit_mask = (uint64_t{1} << bits) - 1;
    std::array<uint32_t, size_t{1} << most_bits> counters;
    uint32_t* const starts = counters.data();
    uint64_t *from = items, *to = spare_.data();
    while (differing != 0) {
        const int shift = std::countr_zero(differing);
        differing &= ~(digit_mask << shift);
        std::fill_n(starts, digit_mask + 1, 0);
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            starts[from[i] >> shift & digit_mask]++;
        std::exclusive_scan(starts, starts + digit_mask + 1, starts, uint32_t{0});
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & digit_mask]++] = from[i];
        std::swap(from, to);
    }
    if (from != items)
        std::copy_n(from, count, items);
}

}  // namespace perfx
