// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/significance.h"

#include <cmath>
#include <functional>
#include <gtest/gtest.h>
#include <random>

namespace perfx {
namespace {

using Random = std::mt19937_64;
using Weigh = std::function<double(Random&)>;
using Rows = std::vector<Both<SampledSum>>;

SampledSum equal_samples(double count, double period = 1) {
    return {count * period, count * period * period};
}

bool differ(double before, double now, const Both<SamplingModel>& models = {}) {
    return judge_difference(
               {equal_samples(before, models[0].period), equal_samples(now, models[1].period)},
               models)
        .is_significant;
}

// Samples a row whose events add up to `truth`.
SampledSum simulate(Random& random, double truth, double period, const Weigh& weigh) {
    const int count = std::poisson_distribution<int>(truth / period)(random);
    if (!weigh)
        return equal_samples(count, period);
    SampledSum total;
    for (int i = 0; i < count; i++) {
        const double value = period * weigh(random);
        total.sum += value;
        total.squares += value * value;
    }
    return total;
}

// The share of tables with an unchanged row that is marked, and with the halved row marked.
struct Outcome {
    double false_alarms = 0;
    double found = 0;
};

// Row N has `largest` / N events, as in a profile. A last row halves from `halved`.
Outcome simulate_tables(int tables, double largest, double halved, Both<double> periods,
                        const Weigh& weigh = {}) {
    Random random(16);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must be repeatable.
    Outcome outcome;
    for (int table = 0; table < tables; table++) {
        Rows rows;
        for (int rank = 1; rank <= 40; rank++)
            rows.push_back({simulate(random, largest / rank, periods[0], weigh),
                            simulate(random, largest / rank, periods[1], weigh)});
        rows.push_back({simulate(random, halved, periods[0], weigh),
                        simulate(random, halved / 2, periods[1], weigh)});
        const auto judged = judge_differences(rows, {{{periods[0]}, {periods[1]}}});
        outcome.found += judged.back().is_significant ? 1.0 / tables : 0;
        if (std::any_of(judged.begin(), judged.end() - 1, std::mem_fn(&Judgement::is_significant)))
            outcome.false_alarms += 1.0 / tables;
    }
    return outcome;
}

// The p-values are twice the binomial tail, worked out in whole numbers.
TEST(Significance, SmallCountsAreJudgedExactly) {
    EXPECT_FALSE(differ(5, 1));    // 0.22
    EXPECT_FALSE(differ(3, 17));   // 0.0026
    EXPECT_TRUE(differ(2, 18));    // 0.0004
    EXPECT_FALSE(differ(66, 34));  // 0.0018
    EXPECT_TRUE(differ(67, 33));   // 0.0009
    EXPECT_FALSE(differ(0, 0));
}

TEST(Significance, AFewSamplesAreNeverAChange) {
    EXPECT_FALSE(differ(19, 0));
    EXPECT_TRUE(differ(20, 0));
}

// At these counts the normal distribution holds, whose limit is 3.29 standard errors.
TEST(Significance, LargeCountsAreJudgedToo) {
    EXPECT_FALSE(differ(5e7, 5e7 + 32'500));
    EXPECT_TRUE(differ(5e7, 5e7 + 33'300));
    EXPECT_TRUE(differ(1e12, 1));
}

TEST(Significance, TheCoarserRecordingLimitsWhatIsKnown) {
    const Both<SamplingModel> models = {{{1}, {1000}}};
    EXPECT_FALSE(differ(7000, 0, models));  // 2 / e^7
    EXPECT_TRUE(differ(8000, 0, models));   // 2 / e^8
    EXPECT_FALSE(differ(100'000, 100, models));
}

TEST(Significance, TheErrorIsTwoStandardErrors) {
    EXPECT_DOUBLE_EQ(judge_difference({equal_samples(64, 10), equal_samples(36, 10)}, {}).error,
                     200);
}

TEST(Significance, ExactCountsHaveNoError) {
    const SamplingModel exact = {.is_exact = true};
    EXPECT_TRUE(differ(5, 4, {exact, exact}));
    EXPECT_FALSE(differ(5, 5, {exact, exact}));
    EXPECT_EQ(judge_difference({equal_samples(5), equal_samples(4)}, {exact, exact}).error, 0);
}

TEST(Significance, LostSamplesCanExplainOnlyAShortfall) {
    const SamplingModel lossy = {.missing_samples = 450}, endless = {.missing_samples = INFINITY};
    EXPECT_FALSE(differ(1000, 500, {{{}, lossy}}));
    EXPECT_TRUE(differ(1000, 300, {{{}, lossy}}));
    EXPECT_TRUE(differ(1000, 500, {lossy, {}}));
    EXPECT_FALSE(differ(1000, 0, {{{}, endless}}));
}

TEST(Significance, StraySamplesDoNotHideAChange) {
    Rows rows(10'000, {equal_samples(2), equal_samples(1)});
    rows.push_back({equal_samples(67), equal_samples(33)});
    EXPECT_TRUE(judge_differences(rows, {}).back().is_significant);
    // Each further row that could pass is another chance of a false alarm.
    rows.insert(rows.begin(), 10, {equal_samples(50), equal_samples(50)});
    EXPECT_FALSE(judge_differences(rows, {}).back().is_significant);
}

// The bounds on false alarms are the promised 0.1%, and room for the simulation's own error.
TEST(Significance, SimulatedProfilesHaveFewFalseAlarms) {
    for (const Both<double> periods : {Both<double>{1, 1}, {1, 0.1}}) {
        const Outcome outcome = simulate_tables(2000, 200, 500, periods);
        EXPECT_LE(outcome.false_alarms, 0.002);
        EXPECT_GE(outcome.found, 0.999);
    }
}

// One load in twenty misses the caches, and takes seventy times as long.
TEST(Significance, SimulatedLatenciesHaveFewFalseAlarms) {
    const Weigh latency = [](Random& random) { return random() % 20 == 0 ? 280.0 : 4.0; };
    for (const Both<double> periods : {Both<double>{1, 1}, {1, 5}})
        EXPECT_LE(simulate_tables(400, 300, 10, periods, latency).false_alarms, 0.005);
    EXPECT_GE(simulate_tables(20, 300, 8000, {1, 1}, latency).found, 0.999);
}

}  // namespace
}  // namespace perfx
