// SPDX-License-Identifier: GPL-2.0
#include "base/run_time.h"

#include <gtest/gtest.h>

namespace perfx {
namespace {

using namespace std::chrono_literals;

TEST(RunTime, AddsUpShortTurnsAndCutsLongOnes) {
    const RunTime::Clock::time_point start(1h);
    RunTime time(start);
    time.turn(start + 30us);
    time.turn(start + 50us);
    EXPECT_EQ(time.total(), 50us);
    time.turn(start + 10s);
    time.turn(start + 10s + 20us);
    EXPECT_EQ(time.total(), 1070us);
}

}  // namespace
}  // namespace perfx
