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
    EXPECT_EQ(std::tuple(counts[0].name, counts[0].claimed, counts[0].histogram.max),
              std::tuple("a", 2U, 51U));
    EXPECT_EQ(std::tuple(counts[1].name, counts[1].calls, counts[1].claimed),
              std::tuple("b", 2U, 0U));
    EXPECT_EQ(pairing.take_handlers()[0].histogram.max, 0U);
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
    EXPECT_EQ(std::tuple(count.calls, count.value, count.histogram.max, count.waits.total),
              std::tuple(1U, 15U, 15U, 95U));
}

}  // namespace
}  // namespace perfx
