// SPDX-License-Identifier: GPL-2.0
#include "model/call_histogram.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace perfx {
namespace {

RC_GTEST_PROP(Histogram, APercentileIsWithinASixteenthOfTheTrueOne, ()) {
    auto values = *rc::gen::nonEmpty(rc::gen::container<std::vector<uint32_t>>(rc::gen::map(
        rc::gen::pair(rc::gen::inRange(0U, 4096U), rc::gen::inRange(0, 19)),
        [](const std::pair<uint32_t, int>& value) { return value.first << value.second; })));
    const auto percent = *rc::gen::inRange<size_t>(1, 101);
    Histogram histogram;
    for (const uint32_t value : values)
        histogram.add(value);
    std::ranges::sort(values);
    const double truth = values[(values.size() * percent + 99) / 100 - 1];

    const auto found = histogram.percentile(static_cast<double>(percent) / 100).value_or(0);
    RC_ASSERT(std::abs(static_cast<double>(found) - truth) <= truth / 16);
    RC_ASSERT(histogram.min().value_or(1) == values.front());
    RC_ASSERT(histogram.max().value_or(1) == values.back());
}

TEST(Histogram, OneOutlierInAThousandIsOnlyTheMaximum) {
    Histogram histogram;
    EXPECT_FALSE(histogram.percentile(0.99));
    for (int i = 0; i < 999; i++)
        histogram.add(4100);
    histogram.add(700'000);
    EXPECT_NEAR(histogram.percentile(0.99).value_or(0), 4100, 256);
    EXPECT_NEAR(histogram.percentile(0.999).value_or(0), 4100, 256);
    EXPECT_EQ(histogram.max(), 700'000U);

    const std::vector<Histogram::Bar> bars = histogram.doubling_bars();
    EXPECT_EQ(std::tuple(bars.front().from, bars.front().to, bars.front().calls),
              std::tuple(4096U, 8191U, 999U));
    EXPECT_EQ(std::tuple(bars.size(), bars.back().from, bars.back().calls),
              std::tuple(8U, 524'288U, 1U));
}

TEST(Histogram, AnExtremeThatIsNotAmongTheCallsIsNotBelieved) {
    // Bucket 36 holds 96 to 103.
    std::vector<uint64_t> buckets(240);
    buckets[36] = 1;
    EXPECT_EQ(Histogram(buckets, 97, 101).max(), 101U);
    EXPECT_EQ(Histogram(buckets, 3, 50'000).max(), 99U);
    EXPECT_EQ(Histogram(buckets, UINT64_MAX, 0).min(), 99U);
}

}  // namespace
}  // namespace perfx
