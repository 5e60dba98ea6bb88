// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/thread_runs.h"

#include <gtest/gtest.h>
#include <random>

namespace perfx {
namespace {

constexpr uint64_t tick_of_runs = 1000;

// Thread 1 runs all the time. Thread 2 runs on another CPU in bursts of 2 to 8 ticks.
TEST(ThreadRuns, ShortBurstsCountForTheirWholeLength) {
    // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp)
    std::mt19937_64 random(1);
    ThreadRuns runs(tick_of_runs);
    uint64_t now = 0, truth = 0;
    for (int burst = 0; burst < 2000; burst++) {
        const uint64_t start = now + 3 * tick_of_runs;
        now = start + 2 * tick_of_runs + random() % (6 * tick_of_runs);
        truth += now - start;
        for (uint64_t time = start + random() % tick_of_runs; time < now; time += tick_of_runs)
            runs.add(2, 1, time);
    }
    for (uint64_t time = 0; time < now + tick_of_runs; time += tick_of_runs)
        runs.add(1, 0, time);
    runs.finish();
    EXPECT_NEAR(static_cast<double>(runs.parallel_time()) / static_cast<double>(truth), 1, 0.02);
}

TEST(ThreadRuns, ThreadsThatTakeTurnsNeverRunAtOnce) {
    ThreadRuns runs(tick_of_runs);
    for (int i = 0; i < 1000; i++)
        runs.add(i / 4 % 2, i / 4 % 2, static_cast<uint64_t>(i) * tick_of_runs / 2);
    runs.finish();
    EXPECT_EQ(runs.parallel_time(), 0);
}

}  // namespace
}  // namespace perfx
