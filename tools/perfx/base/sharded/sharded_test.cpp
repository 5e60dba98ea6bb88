// SPDX-License-Identifier: GPL-2.0
#include <gtest/gtest.h>
#include <map>
#include <random>
#include <set>

#include "base/sharded/call_stacks.h"
#include "base/sharded/shared_numbers.h"
#include "base/sharded/slices.h"

namespace perfx {
namespace {

constexpr unsigned sharing_threads = 5;

TEST(ShardedTable, AddsUpWhatEachThreadCounted) {
    // Each thread counts the keys below 3000 once, in three turns.
    ShardedTable shared(2, sharing_threads);
    parallel_for(sharing_threads, sharing_threads, [&](size_t, unsigned) {
        KeyTable own(2);
        for (uint64_t i = 0; i < 3000; i++) {
            uint64_t* const values = own[std::vector<uint64_t>(1 + i % 3, i)];
            values[0] += 1;
            values[1] += i;
            if (i % 1000 == 999)
                shared.absorb(own);
        }
    });
    std::set<uint64_t> seen;
    for (const ShardedTable::Entry entry : shared.entries()) {
        const uint64_t i = entry.key()[0];
        EXPECT_TRUE(seen.insert(i).second);
        EXPECT_EQ(entry.key().size(), 1 + i % 3);
        EXPECT_EQ(entry.values()[0], sharing_threads);
        EXPECT_EQ(entry.values()[1], sharing_threads * i);
    }
    EXPECT_EQ(seen.size(), 3000);
}

TEST(NumberKeys, GivesEqualKeysOneNumberAndLeavesNoGap) {
    const NumberedKeys found =
        number_keys(30'000, 1, sharing_threads, [](size_t item, uint64_t* words) {
            words[0] = item % 7001;
            return words[0] != 0;
        });
    ASSERT_EQ(found.items.size(), 7000);
    for (size_t item = 0; item < 30'000; item++) {
        if (item % 7001 == 0)
            continue;
        ASSERT_EQ(found.items[found.numbers[item]] % 7001, item % 7001);
    }
}

TEST(CallStacks, GivesEachStackOneNumberAndItsFramesBack) {
    std::mt19937 random(1);
    std::vector<std::vector<uint32_t>> all(20'000);
    for (std::vector<uint32_t>& frames : all) {
        frames.resize(random() % 9);
        for (uint32_t& frame : frames)
            frame = random() % 4;
    }
    CallStacks stacks(sharing_threads);
    std::vector<uint32_t> numbers(all.size());
    Slices(all.size(), sharing_threads).for_each([&](const Slice& slice) {
        CallStacks::Interner interner(stacks);
        for (size_t i = slice.first; i < slice.end; i++)
            numbers[i] = interner.number_of(all[i]);
    });
    stacks.close();
    std::map<std::vector<uint32_t>, uint32_t> firsts;
    for (size_t i = 0; i < all.size(); i++) {
        std::vector<uint32_t> frames;
        stacks.append_frames(numbers[i], frames);
        ASSERT_EQ(frames, all[i]);
        ASSERT_EQ(firsts.emplace(frames, numbers[i]).first->second, numbers[i]);
    }
}

TEST(SortInBuckets, SortsAsTheLibraryDoes) {
    std::mt19937 random(1);
    for (const unsigned distinct : {1U, 3U, 1'000'000U}) {
        std::vector<uint64_t> items(20'011);
        for (uint64_t& item : items)
            item = random() % distinct;
        std::vector<uint64_t> expected = items;
        std::sort(expected.begin(), expected.end());
        sort_in_buckets(std::span(items), sharing_threads, std::less());
        EXPECT_TRUE(items == expected);
    }
}

}  // namespace
}  // namespace perfx
