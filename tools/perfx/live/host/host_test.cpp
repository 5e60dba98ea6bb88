// SPDX-License-Identifier: GPL-2.0
#include <gtest/gtest.h>

#include "live/host/own_cpus.h"
#include "live/host/steal_time.h"

namespace perfx {
namespace {

TEST(SpareCpus, AreNeitherWatchedNorIsolatedWhileThereIsAChoice) {
    using Cpus = std::set<int>;
    EXPECT_EQ(spare_cpus({0, 1, 2, 3}, {1}, {2, 3}), Cpus({0}));
    EXPECT_EQ(spare_cpus({0, 1, 2, 3}, {0, 1, 2, 3}, {2, 3}), Cpus({0, 1}));
    EXPECT_EQ(spare_cpus({0, 1, 2, 3}, {0, 1}, {2, 3}), Cpus({0, 1}));
    EXPECT_EQ(spare_cpus({2, 3}, {3}, {2, 3}), Cpus({2}));
}

TEST(StealTime, IsTheEighthFigureOfTheChosenCpus) {
    const char* text =
        "cpu  9 9 9 9 9 9 9 700 9 9\ncpu0 1 1 1 1 1 1 1 100 1 1\ncpu2 1 1 1 1 1 1 1 200 1 1\n"
        "cpu3 1 1 1 1 1 1 1 400 1 1\nintr 1 2 3 4 5 6 7 8 9\n";
    EXPECT_EQ(steal_ticks(text, {0, 3}), 500U);
}

}  // namespace
}  // namespace perfx
