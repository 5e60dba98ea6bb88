// SPDX-License-Identifier: GPL-2.0
// Sorts for millions of items.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>

#include "base/large_vector.h"
#include "base/parallel.h"

namespace perfx {

template <typename T, typename Less>
void parallel_sort(std::span<T> items, unsigned jobs, const Less& less) {
    constexpr size_t least_worth_splitting = 1 << 14;
    std::vector<std::span<T>> parts = {items};
    while (parts.size() < jobs && parts[0].size() >= least_worth_splitting) {
        std::vector<std::span<T>> halves(2 * parts.size());
        parallel_for(parts.size(), jobs, [&](size_t i, unsigned) {
            const size_t half = parts[i].size() / 2;
            std::nth_element(parts[i].data(), parts[i].data() + half,
                             parts[i].data() + parts[i].size(), less);
            halves[2 * i] = parts[i].first(half);
            halves[2 * i + 1] = parts[i].subspan(half);
        });
        parts = std::move(halves);
    }
    parallel_for(parts.size(), jobs, [&](size_t i, unsigned) {
        std::sort(parts[i].data(), parts[i].data() + parts[i].size(), less);
    });
}

// Stable, by the 64-bit `rank(item)`. It takes a pass for each 11 bits in which ranks differ.
template <typename T, typename Rank>
void radix_sort(LargeVector<T>& items, const Rank& rank) {
    constexpr uint64_t digit_mask = (1 << 11) - 1;
    uint64_t differing = 0;
    for (const T& item : items)
        differing |= rank(item) ^ rank(items.front());
    LargeVector<T> sorted(differing != 0 ? items.size() : 0);
    while (differing != 0) {
        const int shift = std::countr_zero(differing);
        differing &= ~(digit_mask << shift);
        std::array<size_t, digit_mask + 1> starts{};
        for (const T& item : items)
            starts[rank(item) >> shift & digit_mask]++;
        std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), size_t{0});
        for (const T& item : items)
            sorted[starts[rank(item) >> shift & digit_mask]++] = item;
        items.swap(sorted);
    }
}

}  // namespace perfx
