// SPDX-License-Identifier: GPL-2.0
#include "base/sorting.h"

#include <gtest/gtest.h>
#include <random>

namespace perfx {
namespace {

using Pair = std::pair<uint64_t, size_t>;

LargeVector<Pair> random_pairs(uint64_t varying_bits) {
    std::mt19937_64 random(varying_bits);
    LargeVector<Pair> pairs(40'000);
    for (size_t i = 0; i < pairs.size(); i++)
        pairs[i] = {random() & varying_bits, i};
    return pairs;
}

TEST(Sorting, RadixSortIsStableWhicheverBitsDiffer) {
    for (const uint64_t bits : {0UL, 1UL, 0xfff0UL, 0x8000'0100'0000'0803UL, UINT64_MAX}) {
        auto pairs = random_pairs(bits), expected = pairs;
        std::sort(expected.begin(), expected.end());
        radix_sort(pairs, [](const Pair& pair) { return pair.first; });
        EXPECT_TRUE(pairs == expected) << bits;
    }
}

}  // namespace
}  // namespace perfx
