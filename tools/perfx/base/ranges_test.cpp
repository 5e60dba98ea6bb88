// SPDX-License-Identifier: GPL-2.0
#include "base/ranges.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace perfx {
namespace {

TEST(Ranges, ReadsListsInAnyOrder) {
    EXPECT_EQ(parse_ranges("8, 0-2,1 - 3,\n"), (std::set{0, 1, 2, 3, 8}));
    EXPECT_EQ(parse_ranges(""), std::set<int>{});
    EXPECT_EQ(format_ranges({0, 1, 2, 5, 7, 8}), "0-2,5,7-8");
}

TEST(Ranges, RefusesWhatIsNoList) {
    for (const char* bad : {"3-1", "-1", "1-", "a", "1-2-3", "0-4294967296", "1 2"})
        EXPECT_EQ(parse_ranges(bad), std::nullopt) << bad;
}

RC_GTEST_PROP(Ranges, SurviveBeingWritten, ()) {
    const auto numbers = *rc::gen::container<std::set<int>>(rc::gen::inRange(0, 300));
    RC_ASSERT(parse_ranges(format_ranges(numbers)).value() == numbers);
}

}  // namespace
}  // namespace perfx
