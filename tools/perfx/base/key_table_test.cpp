// SPDX-License-Identifier: GPL-2.0
#include "base/key_table.h"

#include <gtest/gtest.h>
#include <map>
#include <random>

namespace perfx {
namespace {

using Words = std::vector<uint64_t>;

TEST(KeyTable, AddsUpAsAMapDoes) {
    std::mt19937_64 random(1);
    std::map<Words, uint64_t> expected;
    KeyTable one_by_one(1), merged(1);
    for (uint64_t i = 0; i < 100'000; i++) {
        // Keys that are each other's prefixes, and the empty one.
        Words key(random() % 6);
        for (uint64_t& word : key)
            word = random() % 9 << 60;
        expected[key] += 2 * i;
        *one_by_one[key] += i;
    }
    merged.add_all(one_by_one);
    merged.add_all(one_by_one);

    std::map<Words, uint64_t> found;
    merged.for_each([&](KeyTable::Key key, const uint64_t* sum) {
        found[{key.begin(), key.end()}] = *sum;
    });
    EXPECT_TRUE(found == expected);
    EXPECT_EQ(merged.size(), expected.size());
}

}  // namespace
}  // namespace perfx
