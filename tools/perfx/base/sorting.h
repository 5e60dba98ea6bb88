// SPDX-License-Identifier: GPL-2.0
// A sort for millions of items, on one thread.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>

#include "base/large_vector.h"

namespace perfx {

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
