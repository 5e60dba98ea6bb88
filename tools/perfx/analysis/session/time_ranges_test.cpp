// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/time_ranges.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace perfx {
namespace {

using Ranges = std::vector<TimeRange>;

Ranges parse(std::string_view text) {
    return parse_time_ranges(text, {1000, 2000});
}

TEST(TimeRanges, SecondsAreExact) {
    EXPECT_EQ(parse("1368297.633794001,"), (Ranges{{1368297633794001, UINT64_MAX}}));
    EXPECT_EQ(parse(",.5"), (Ranges{{0, 500'000'000}}));
    EXPECT_EQ(parse("1, 2"), parse("1,2"));
    EXPECT_EQ(parse("1,2 3,").size(), 2U);
}

TEST(TimeRanges, SharesMeetWithoutOverlap) {
    EXPECT_EQ(parse("50%/1,50%/2"), (Ranges{{1000, 1499}, {1500, 2000}}));
    EXPECT_EQ(parse("12.5%-25%"), (Ranges{{1125, 1249}}));
    EXPECT_EQ(parse("10%"), parse("0%-10%"));
}

TEST(TimeRanges, RefusesNonsense) {
    for (const char* text :
         {"", "2,1", "1,2,3", "a,", "10%/0", "10%/11", "20%-10%", "%", "99999999999999,"})
        EXPECT_THROW(parse(text), UsageError) << text;
}

}  // namespace
}  // namespace perfx
