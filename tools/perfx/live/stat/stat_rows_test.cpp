// SPDX-License-Identifier: GPL-2.0
#include "live/stat/stat_rows.h"

#include <gtest/gtest.h>

#include "live/stat/metrics.h"

namespace perfx {
namespace {

using State = StatRow::State;

std::vector<Event> events_in_rows(std::initializer_list<size_t> rows) {
    std::vector<Event> events;
    for (const size_t row : rows)
        events.emplace_back().row = row;
    return events;
}

const auto one_event = events_in_rows({0});

TEST(StatRows, EachCounterIsScaledByItsOwnTime) {
    const std::vector<CounterValue> counts{{.cpu = 0, .value = 100, .enabled = 40, .running = 10},
                                           {.cpu = 1, .value = 7, .enabled = 40, .running = 40}};
    const StatRow row = make_rows(counts, one_event, {}).at(0);
    EXPECT_EQ(row.value, 407);
    EXPECT_EQ(row.share, 50.0 / 80);
    EXPECT_EQ(make_rows(counts, one_event, {.scale = false}).at(0).value, 107);
    EXPECT_EQ(make_rows(counts, one_event, {.places = Places(Places::Kind::cpu)}).at(1).value, 7);
}

TEST(StatRows, WhatNeverRanIsNotZero) {
    const auto rows =
        make_rows({{.enabled = 40}}, events_in_rows({0, 1}), {.unsupported_events = {1}});
    EXPECT_EQ(rows.at(0).state, State::not_counted);
    EXPECT_EQ(rows.at(1).state, State::not_supported);
}

TEST(StatRows, TheBoxesOfAnUncoreUnitAddUp) {
    const auto rows = make_rows({{.event = 0, .value = 1, .enabled = 5, .running = 5},
                                 {.event = 1, .value = 2, .enabled = 5, .running = 5}},
                                events_in_rows({0, 0}), {});
    ASSERT_EQ(rows.size(), 1U);
    EXPECT_EQ(rows[0].value, 3);
}

TEST(StatRows, AnIrqIsScaledByCallsAndNotByTime) {
    const std::vector<CounterValue> counts{{.enabled = 1000, .running = 1},
                                           {.irq = 5, .value = 300, .calls = 4, .missed = 1},
                                           {.irq = 6, .value = 10, .calls = 1}};
    const StatRow row = make_rows(counts, one_event, {.irq_bound = true}).at(0);
    EXPECT_EQ(row.value, 410);
    EXPECT_EQ(row.calls, 5);
    EXPECT_EQ(row.share, 0.8);
}

TEST(StatRows, AQuietIrqIsZeroAndAnUnseenOneIsNotCounted) {
    const auto rows =
        make_rows({{.enabled = 10, .running = 5}, {.irq = 6, .calls = 3, .missed = 3}}, one_event,
                  {.irq_bound = true, .per_irq = true, .listed_irqs = {5}});
    ASSERT_EQ(rows.size(), 2U);
    EXPECT_EQ(rows[0].state, State::counted);
    EXPECT_EQ(rows[0].value, 0);
    EXPECT_EQ(rows[1].state, State::not_counted);
    EXPECT_EQ(rows[1].calls, 3);
}

TEST(StatRows, AnIntervalIsTheGrowthExceptOfALevel) {
    auto events = events_in_rows({0, 1});
    events[1].snapshot = true;
    const auto since = counts_since(
        {{.event = 0, .value = 10}, {.event = 1, .value = 10}},
        {{.event = 0, .value = 15}, {.event = 1, .value = 15}, {.irq = 3, .value = 4}}, events);
    EXPECT_EQ(since.at(0).value, 5U);
    EXPECT_EQ(since.at(1).value, 15U);
    EXPECT_EQ(since.at(2).value, 4U);
}

TEST(RunAverage, GivesTheStandardErrorOfTheMean) {
    RunAverage average;
    average.add({{.value = 90}, {.irq = 4, .value = 10, .calls = 2}});
    average.add({{.value = 110}});
    const auto rows = average.rows();
    EXPECT_EQ(rows.at(0).value, 100);
    EXPECT_DOUBLE_EQ(rows.at(0).standard_error, 10);
    EXPECT_EQ(rows.at(1).value, 5) << "the IRQ did not fire in the second run";
    EXPECT_EQ(rows.at(1).calls, 1);
}

StatRow averaged(std::initializer_list<StatRow> runs) {
    RunAverage average;
    for (const StatRow& run : runs)
        average.add({run});
    return average.rows().at(0);
}

TEST(RunAverage, MoreCallsOfTheSameCostAreNoErrorPerCall) {
    const StatRow row = averaged({{.value = 100, .calls = 1}, {.value = 300, .calls = 3}});
    EXPECT_DOUBLE_EQ(row.standard_error, 50);
    EXPECT_EQ(row.per_call(), 100);
    EXPECT_EQ(row.per_call_error, 0);
}

TEST(RunAverage, ARunWithoutCallsIsNoPartOfTheErrorPerCall) {
    const StatRow row = averaged({{.value = 900, .calls = 10}, {}, {.value = 1100, .calls = 10}});
    EXPECT_DOUBLE_EQ(row.per_call().value(), 100);
    EXPECT_DOUBLE_EQ(row.per_call_error, 10);
    EXPECT_EQ(row.runs_with_calls, 2U);
}

TEST(RunAverage, ARunWeighsAsMuchAsItHasCalls) {
    // At 125 per call the runs are 75 over and under, so the error is sqrt(2 * 2 * 75^2) in 500.
    const StatRow row = averaged({{.value = 200, .calls = 1}, {.value = 300, .calls = 3}});
    EXPECT_EQ(row.per_call(), 125);
    EXPECT_DOUBLE_EQ(row.per_call_error, 30);
}

TEST(Metrics, CompareOnlyLikeWithLike) {
    auto events = events_in_rows({0, 1, 2});
    events[0].attr.config = PERF_COUNT_HW_CPU_CYCLES;
    events[1].attr.config = events[2].attr.config = PERF_COUNT_HW_INSTRUCTIONS;
    events[2].attr.exclude_kernel = 1;
    std::vector<StatRow> rows{
        {.event = 0, .value = 200}, {.event = 1, .value = 300}, {.event = 2, .value = 100}};
    add_metrics(rows, events, 1);
    EXPECT_EQ(rows[1].metric.value().value, 1.5);
    EXPECT_FALSE(rows[2].metric);
}

}  // namespace
}  // namespace perfx
