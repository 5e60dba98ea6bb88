// SPDX-License-Identifier: GPL-2.0
#include "live/cost/budget.h"

#include <gtest/gtest.h>

namespace perfx {
namespace {

// A CPU that takes 100,000 samples a second until it is told otherwise.
struct Cpu {
    // Returns the share of that time which profiling took.
    double run(int milliseconds, double cost_of_a_sample, double other_share = 0) {
        const Budget::Spent before = spent;
        for (int i = 0; i < milliseconds; i += 10) {
            const double new_samples = 1000 / budget.thinning();
            samples += new_samples;
            spent = {spent.time + 10e6, spent.on_samples + new_samples * cost_of_a_sample,
                     spent.on_the_rest + other_share * 10e6, static_cast<uint64_t>(samples)};
            changes += budget.update(spent) ? 1 : 0;
        }
        return (spent.on_samples + spent.on_the_rest - before.on_samples - before.on_the_rest) /
               (spent.time - before.time);
    }

    Budget budget{0.02, 0};
    Budget::Spent spent;
    double samples = 0;
    int changes = 0;
};

TEST(Budget, SettlesJustUnderTheLimitAndStays) {
    Cpu cpu;
    cpu.run(10, 2000);
    EXPECT_NEAR(cpu.run(5000, 2000), 0.0175, 0.0025);
    EXPECT_EQ(cpu.changes, 1);
}

TEST(Budget, FollowsTheCostUpAndDown) {
    Cpu cpu;
    for (const double cost : {2000, 20000, 500, 3000}) {
        cpu.run(1000, cost);
        EXPECT_NEAR(cpu.run(1000, cost), 0.017, 0.003) << cost;
    }
}

TEST(Budget, NeverSamplesMoreThanWasAskedFor) {
    Cpu cpu;
    cpu.run(1000, 2000);
    cpu.run(5000, 10);
    EXPECT_EQ(cpu.budget.thinning(), 1);
}

TEST(Budget, LeavesRoomForOtherCosts) {
    Cpu cpu;
    cpu.run(2000, 2000, 0.01);
    EXPECT_NEAR(cpu.run(1000, 2000, 0.01), 0.0175, 0.0025);
}

TEST(Budget, RaisesARateThatIsTooLowWhateverTheStartCost) {
    Cpu cpu;
    cpu.budget = Budget(0.02, 0.4);
    cpu.run(10, 2000, 0.08);
    cpu.run(90, 2000);
    EXPECT_NEAR(cpu.run(100, 2000), 0.0175, 0.0025);
}

TEST(Budget, KeepsSamplingWhenOtherCostsExceedIt) {
    Cpu cpu;
    cpu.run(20000, 2000, 0.05);
    EXPECT_NEAR(cpu.run(1000, 2000, 0.05) - 0.05, 0.002, 0.0005);
}

TEST(Budget, StartsFromWhatIsExpected) {
    EXPECT_NEAR(0.2 / Budget(0.02, 0.2).thinning(), 0.0175, 0.0025);
    EXPECT_EQ(Budget(0.02, 0.019).thinning(), 1);
}

}  // namespace
}  // namespace perfx
