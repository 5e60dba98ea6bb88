// SPDX-License-Identifier: GPL-2.0
// Simulates threads that a clock samples, many times over, since one run says little of a rate.
#include "analysis/c2c/overlap.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <random>

namespace perfx {
namespace {

constexpr uint64_t millisecond = 1'000'000, simulated_tick = millisecond / 2;
constexpr int simulations = 40;

struct SimulatedThread {
    // The chance that a sample is on the line, while the thread uses that.
    double share;
    bool writes = true;
};

struct Simulation {
    std::vector<SimulatedThread> threads;
    uint64_t milliseconds;
    // With this, each thread has the line to itself for so many milliseconds.
    uint64_t turn = 0;
    // A thread uses the line only for this long at each end of its turn.
    uint64_t edge = UINT64_MAX;
    bool sleeps_between_turns = false;
};

struct Outcome {
    int alarms = 0;
    // The mean share of the samples that are in stretches, in the runs with an alarm.
    double covered = 0;
};

Outcome simulate(const Simulation& model) {
    Outcome outcome;
    for (int seed = 0; seed < simulations; seed++) {
        std::mt19937_64 random(seed);
        ThreadRuns runs(simulated_tick);
        std::vector<LineUse> uses;
        const uint64_t turn = model.turn * millisecond, end = model.milliseconds * millisecond;
        for (size_t i = 0; i < model.threads.size(); i++) {
            const auto cpu = static_cast<int16_t>(i);
            const SimulatedThread& thread = model.threads[i];
            // The clock is not in step with the turns.
            for (uint64_t time = random() % simulated_tick; time < end;
                 time += simulated_tick + 1001) {
                const bool has_turn = turn == 0 || time / turn % model.threads.size() == i;
                if (has_turn || !model.sleeps_between_turns)
                    runs.add(cpu + 1, cpu, time);
                if (has_turn &&
                    (turn == 0 || std::min(time % turn, turn - time % turn) < model.edge) &&
                    static_cast<double>(random() % 100'000) < thread.share * 100'000)
                    uses.push_back({time, cpu + 1, cpu, thread.writes, true});
            }
        }
        runs.finish();
        std::ranges::stable_sort(uses, {}, &LineUse::time);
        const Overlap overlap = find_overlap(uses, false, {simulated_tick, &runs});
        if (overlap.score < OverlapRules::least_score)
            continue;
        outcome.alarms++;
        const auto inside = std::ranges::count_if(
            uses, [&](const LineUse& use) { return overlap.covers(use.time); });
        outcome.covered += static_cast<double>(inside) / static_cast<double>(uses.size());
    }
    outcome.covered /= std::max(outcome.alarms, 1);
    return outcome;
}

TEST(Overlap, FindsThreadsThatUseALineAtOnce) {
    const SimulatedThread reader = {0.5, false};
    const std::vector<Simulation> models = {
        {{{1}, {1}}, 20},
        {{{0.3}, {0.3}}, 100},
        {{{0.04}, {0.04}}, 1500},
        {{{0.02}, {0.02}}, 4000},
        {{{0.9, false}, {0.02}}, 1000},
        {{{0.9}, {0.02, false}}, 1000},
        {{reader, reader, reader, reader, reader, reader, {0.04}}, 400},
        {std::vector<SimulatedThread>(16, {0.02}), 200},
    };
    for (size_t i = 0; i < models.size(); i++) {
        const Outcome outcome = simulate(models[i]);
        EXPECT_GE(outcome.alarms, simulations - 1) << i;
        EXPECT_GT(outcome.covered, 0.85) << i;
    }
}

TEST(Overlap, FindsALineThatHasASampleIn25Milliseconds) {
    EXPECT_GE(simulate({{{0.01}, {0.01}}, 8000}).alarms, simulations * 3 / 4);
    EXPECT_GE(simulate({{{0.01}, {0.01}}, 20000}).alarms, simulations * 9 / 10);
}

TEST(Overlap, TurnsAreNoContention) {
    for (const uint64_t turn : {10, 30, 100}) {
        for (const double share : {1.0, 0.2, 0.04}) {
            const uint64_t time = share < 0.1 ? 3000 : 400;
            EXPECT_EQ(simulate({{{share}, {share}}, time, turn}).alarms, 0) << turn << " " << share;
        }
        EXPECT_EQ(simulate({{{1, false}, {0.05}}, 600, turn}).alarms, 0) << turn;
    }
}

TEST(Overlap, ShorterTurnsAreSeldomTakenForContention) {
    EXPECT_EQ(simulate({{{1}, {1}}, 400, 3}).alarms, 0);
    EXPECT_EQ(simulate({{{0.2}, {0.2}}, 400, 3}).alarms, 0);
    EXPECT_LE(simulate({{{0.04}, {0.04}}, 3000, 3}).alarms, simulations / 6);
}

TEST(Overlap, ThreadsThatSleepBetweenShortTurnsDoNotContend) {
    EXPECT_EQ(simulate({{{1}, {1}}, 200, 1, UINT64_MAX, true}).alarms, 0);
}

TEST(Overlap, ALineThatIsUsedOnlyAroundHandoversIsNotContended) {
    EXPECT_EQ(simulate({{{1}, {1}}, 500, 10, millisecond / 2}).alarms, 0);
}

TEST(Overlap, ReadersDoNotContend) {
    EXPECT_EQ(simulate({{{1, false}, {1, false}}, 100}).alarms, 0);
}

}  // namespace
}  // namespace perfx
