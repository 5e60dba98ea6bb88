// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_pairing.h"

#include <gtest/gtest.h>

namespace perfx {
namespace {

using Kind = HandlerEdge::Kind;

class Pairing : public testing::Test {
protected:
    void enter(int irq, const char* handler, uint64_t value) {
        pairing.add({Kind::entry, irq, handler, ++sequence, {&value, 1}});
    }
    void leave(int irq, uint64_t value) {
        pairing.add({Kind::exit, irq, "", ++sequence, {&value, 1}});
    }
    void call(int irq, const char* handler, uint64_t from, uint64_t to) {
        enter(irq, handler, from);
        leave(irq, to);
    }
    // Calls, missed calls and value.
    std::array<uint64_t, 3> totals(int irq) const {
        const IrqTotals line = pairing.totals().at(irq);
        return {line.calls, line.missed, line.values.at(0)};
    }

    using Totals = std::array<uint64_t, 3>;
    Interrupts interrupts =
        Interrupts::parse("CPU0\n 1: 0  chip  a\n 2: 0  chip  a, b\n 3: 0  chip  usb, usb\n");
    IrqPairing pairing{interrupts};
    uint64_t sequence = 0;
};

TEST_F(Pairing, CountsOnlyInsideHandlers) {
    call(1, "a", 100, 110);
    call(1, "a", 500, 505);
    EXPECT_EQ(totals(1), (Totals{2, 0, 15}));
}

TEST_F(Pairing, ASharedLineIsOneCall) {
    for (const uint64_t at : {0, 100}) {
        call(2, "a", at, at + 1);
        call(2, "b", at + 10, at + 12);
        call(3, "usb", at + 20, at + 24);
        call(3, "usb", at + 30, at + 38);
    }
    EXPECT_EQ(totals(2), (Totals{2, 0, 6}));
    EXPECT_EQ(totals(3), (Totals{2, 0, 24}));
}

TEST_F(Pairing, HandlersMayComeAndGo) {
    call(2, "b", 0, 1);
    call(2, "b", 10, 11);
    call(2, "new", 12, 13);
    call(2, "b", 20, 21);
    call(2, "new", 22, 23);
    EXPECT_EQ(totals(2), (Totals{3, 0, 5}));
}

TEST_F(Pairing, ANestedCallIsItsOwn) {
    enter(1, "a", 0);
    call(9, "child", 10, 110);
    leave(1, 115);
    EXPECT_EQ(totals(1), (Totals{1, 0, 15}));
    EXPECT_EQ(totals(9), (Totals{1, 0, 100}));
}

TEST_F(Pairing, NeverPairsAcrossALoss) {
    call(1, "a", 0, 10);
    enter(1, "a", 100);
    sequence += 6;
    leave(1, 9000);
    call(1, "a", 9100, 9110);
    EXPECT_EQ(totals(1), (Totals{3, 1, 20}));
    EXPECT_EQ(pairing.lost(), 6U);
}

TEST_F(Pairing, ALossTakesTheWholeInterruptOfASharedLine) {
    call(2, "a", 0, 7);
    enter(2, "b", 10);
    pairing.caught_up(sequence + 3);
    EXPECT_EQ(totals(2), (Totals{1, 1, 0}));
    EXPECT_EQ(pairing.lost(), 3U);
}

TEST_F(Pairing, ACallWhoseExitWasRotatedOutIsMissed) {
    enter(1, "a", 0);
    call(1, "a", 5000, 5010);
    EXPECT_EQ(totals(1), (Totals{2, 1, 10}));
}

TEST_F(Pairing, EachHandlerHasItsCallsAndClaims) {
    for (uint64_t at : {0, 100}) {
        call(2, "a", at, at + 1 + at / 2);
        enter(2, "b", at += 60);
        pairing.add({Kind::exit, 2, "", ++sequence, {&at, 1}, false});
    }
    const std::vector<HandlerCount> counts = pairing.take_handlers();
    ASSERT_EQ(counts.size(), 2U);
    EXPECT_EQ(std::tuple(counts[0].name, counts[0].claimed, counts[0].histogram.max()),
              std::tuple("a", 2U, 51U));
    EXPECT_EQ(std::tuple(counts[1].name, counts[1].calls, counts[1].claimed),
              std::tuple("b", 2U, 0U));

    call(2, "a", 200, 203);
    Histogram since = pairing.take_handlers()[0].histogram;
    EXPECT_EQ((since -= counts[0].histogram).max(), 3U);
}

TEST_F(Pairing, ASoftirqWaitsFromItsFirstRaiseAndLeavesOutWhatInterruptsOrPreemptsIt) {
    const int softirq = source_of(SourceKind::softirq, 3);
    const auto edge = [&](Kind kind, int source, uint64_t at, int task = 7) {
        pairing.add({kind, source, "", ++sequence, {&at, 1}, true, task, at});
    };
    edge(Kind::raise, softirq, 5);
    edge(Kind::raise, softirq, 50);
    edge(Kind::entry, softirq, 100);
    call(1, "a", 110, 1110);
    edge(Kind::task_switch, 8, 1112);
    edge(Kind::task_switch, 7, 9000, 8);
    edge(Kind::exit, softirq, 9003);
    const HandlerCount count = pairing.take_handlers().at(1);
    EXPECT_EQ(std::tuple(count.calls, count.value, count.histogram.max(), count.waits.total),
              std::tuple(1U, 15U, 15U, 95U));
}

TEST_F(Pairing, EachStretchBetweenEdgesLosesTheCostOfOneSample) {
    pairing.set_sample_cost({30});
    enter(1, "a", 0);
    call(9, "child", 130, 170);
    leave(1, 300);
    const std::vector<HandlerCount> counts = pairing.take_handlers();
    EXPECT_EQ(std::tuple(counts[0].value, counts[0].not_own.fixed, counts[0].histogram.max()),
              std::tuple(260U, 60U, 200U));
    EXPECT_EQ(counts[1].histogram.max(), 10U);
}

TEST_F(Pairing, AThreadIsCountedWhileItHasTheCpuAndIsNotInterrupted) {
    const int thread = source_of(SourceKind::thread, 1);
    const auto switch_to = [&](int next, int previous, uint64_t at) {
        pairing.add({Kind::task_switch,
                     next,
                     "a",
                     ++sequence,
                     {&at, 1},
                     true,
                     previous,
                     at,
                     next == 7 ? std::optional(thread) : std::nullopt});
    };
    switch_to(7, 8, 100);
    call(1, "a", 110, 1110);
    switch_to(8, 7, 1115);
    switch_to(7, 8, 5000);
    switch_to(8, 7, 5020);
    EXPECT_EQ(totals(thread), (Totals{2, 0, 35}));
}

TEST_F(Pairing, ReportsTheSlowestCallsAndAllPastAThreshold) {
    std::vector<uint64_t> reported;
    pairing.watch_calls(50, [&](HandlerCall& one) { reported.push_back(one.duration); });
    uint64_t now = 0;
    for (const uint64_t length : {90, 80, 70, 60, 55, 10, 50, 49, 100}) {
        enter(1, "a", now);
        now += length;
        pairing.add({Kind::exit, 1, "", ++sequence, {&now, 1}, true, 0, now});
    }
    EXPECT_EQ(reported, (std::vector<uint64_t>{90, 80, 70, 60, 55, 50, 100}));
    const std::vector<HandlerCall> slowest = pairing.take_handlers()[0].slowest;
    EXPECT_EQ(std::tuple(slowest.size(), slowest[0].duration, slowest[4].duration),
              std::tuple(5U, 100U, 60U));
}

}  // namespace
}  // namespace perfx
