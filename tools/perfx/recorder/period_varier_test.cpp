// SPDX-License-Identifier: GPL-2.0
#include "recorder/period_varier.h"

#include <cmath>
#include <gtest/gtest.h>

#include "live/events/sampling.h"
#include "recorder/stream_rate.h"

namespace perfx {
namespace {

Event sampling_event(perf_type_id type, uint64_t rate, bool is_frequency) {
    Event event;
    event.attr.type = type;
    event.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    event.attr.sample_period = rate;
    event.attr.freq = is_frequency;
    event.hardware = type == PERF_TYPE_HARDWARE ? "cpu" : "";
    return event;
}

TEST(PeriodVarier, LeavesExactEventsAlone) {
    EXPECT_TRUE(can_vary_period(sampling_event(PERF_TYPE_SOFTWARE, 4000, true)));
    EXPECT_TRUE(can_vary_period(sampling_event(PERF_TYPE_HARDWARE, 1009, false)));
    EXPECT_FALSE(can_vary_period(sampling_event(PERF_TYPE_HARDWARE, 1, false)));
    EXPECT_FALSE(can_vary_period(sampling_event(PERF_TYPE_TRACEPOINT, 1000, false)));
    EXPECT_FALSE(can_vary_period(sampling_event(PERF_TYPE_BREAKPOINT, 1, false)));
}

TEST(PeriodVarier, StaysAroundTheChosenRateAndWithinTheKernelsLimit) {
    const Event cycles = sampling_event(PERF_TYPE_HARDWARE, 4000, true);
    for (int step = 1; step <= 100; step++) {
        const double longer = variation_for(step / 100.0, cycles, 100'000);
        EXPECT_GT(longer, 1.01);
        EXPECT_LT(longer, 1.07);
        EXPECT_DOUBLE_EQ(variation_for(-step / 100.0, cycles, 100'000), 2 - longer);
        EXPECT_LE(scaled_rate(cycles, variation_for(-step / 100.0, cycles, 4100)), 4100);
    }
    EXPECT_EQ(scaled_rate(sampling_event(PERF_TYPE_SOFTWARE, 4000, true), 1.5), 375'000);
    EXPECT_EQ(scaled_rate(sampling_event(PERF_TYPE_SOFTWARE, 10'000, false), 0.95), 10'000);
}

// A clock at 4,000 Hz samples 10 s of a handler that has 24% of each of its own periods.
TEST(PeriodVarier, APeriodicInterruptGetsItsShare) {
    const Event clock = sampling_event(PERF_TYPE_SOFTWARE, 4000, true);
    constexpr double whole_run = 10e9;
    // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp)
    std::mt19937_64 random(1);
    for (const double interval : {50e3, 125e3, 250e3, 500e3, 1e6}) {
        double now = 0, periods = 0, in_handler = 0, changes = 0;
        for (; now < whole_run; changes++) {
            const double draw = std::uniform_real_distribution(-1.0, 1.0)(random);
            const auto period =
                static_cast<double>(scaled_rate(clock, variation_for(draw, clock, 100'000)));
            const auto stretch = static_cast<int>(stretch_after(periods));
            for (int i = 0; i < stretch; i++) {
                now += period;
                in_handler += std::fmod(now, interval) < 0.24 * interval ? period : 0;
            }
            periods += stretch;
            now += period / 2;
        }
        EXPECT_NEAR(in_handler / now, 0.24, 0.005) << interval;
        EXPECT_LT(changes, 0.55 * std::sqrt(periods));
    }
}

}  // namespace
}  // namespace perfx
