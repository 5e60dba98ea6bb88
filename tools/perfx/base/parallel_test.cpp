// SPDX-License-Identifier: GPL-2.0
#include "base/parallel.h"

#include <atomic>
#include <gtest/gtest.h>

#include "base/error.h"

namespace perfx {
namespace {

TEST(Parallel, ConsumesInOrderAndNeverRunsFarAhead) {
    constexpr unsigned jobs = 5;
    std::vector<int> produced(5000);
    std::atomic<size_t> consumed = 0;
    parallel_in_order(
        produced.size(), jobs,
        [&](size_t index, unsigned worker) {
            EXPECT_LT(worker, jobs);
            EXPECT_LT(index, consumed + size_t{2} * jobs);
            produced[index]++;
        },
        [&](size_t index) {
            EXPECT_EQ(produced[index], 1);
            EXPECT_EQ(index, consumed++);
        });
    EXPECT_EQ(consumed, produced.size());
}

TEST(Parallel, AFailureOnEitherSideEndsTheLoop) {
    const auto fail_at_100 = [](size_t index, auto...) {
        if (index == 100)
            throw Error("failed");
    };
    const auto succeed = [](auto...) {};
    EXPECT_THROW(parallel_in_order(1000, 4, fail_at_100, succeed), Error);
    EXPECT_THROW(parallel_in_order(1000, 4, succeed, fail_at_100), Error);
}

}  // namespace
}  // namespace perfx
