// SPDX-License-Identifier: GPL-2.0
#include "live/events/stack_copies.h"

#include <gtest/gtest.h>

namespace perfx {
namespace {

// The frequency, the size and the number of notes, from 4,000 Hz and 60 KiB.
std::tuple<uint64_t, uint32_t, size_t> fitted(size_t whole_cpus, size_t ring_bytes,
                                              bool size_is_chosen, bool rate_is_chosen) {
    Attr attr{};
    attr.freq = 1;
    attr.sample_freq = 4000;
    attr.sample_stack_user = 61440;
    const StackEvent event = {&attr, {.stack_bytes = size_is_chosen ? 61440U : 0}, rate_is_chosen};
    const size_t notes = fit_stack_copies({&event, 1}, whole_cpus, ring_bytes).size();
    return {attr.sample_freq, attr.sample_stack_user, notes};
}

TEST(StackCopies, ALargeMachineGetsALowerRateAndIsToldSo) {
    EXPECT_EQ(fitted(16, 0, false, false), std::tuple(4000, 61440, 0));
    EXPECT_EQ(fitted(64, 0, false, false), std::tuple(1000, 61440, 1));
    EXPECT_EQ(fitted(256, 0, false, true), std::tuple(250, 61440, 1));
}

TEST(StackCopies, WhatTheUserLeftOpenGivesWayToASmallRing) {
    // 4 MiB hold 68.3 stacks, which in 30 ms is 2,275 Hz. At 4,000 Hz each has 34.1 KiB.
    EXPECT_EQ(fitted(0, 8 << 20, false, false), std::tuple(4000, 61440, 0));
    EXPECT_EQ(fitted(0, 4 << 20, false, false), std::tuple(2200, 61440, 1));
    EXPECT_EQ(fitted(0, 4 << 20, false, true), std::tuple(4000, 34 << 10, 1));
    EXPECT_EQ(fitted(0, 4 << 20, true, true), std::tuple(4000, 61440, 0));
    EXPECT_EQ(fitted(0, 32 << 10, false, true), std::tuple(4000, 4 << 10, 1));
}

TEST(StackCopies, HitsKeepToFramePointersInASmallRingUnlessAsked) {
    using enum CallGraphMode::Method;
    const auto stack_bytes = [](CallGraphMode::Method method, size_t ring_bytes) {
        Attr attr{};
        attr.type = PERF_TYPE_TRACEPOINT;
        attr.sample_period = 1;
        ask_for_user_state({method}, attr);
        const StackEvent event = {&attr, {method}, false};
        fit_stack_copies({&event, 1}, 0, ring_bytes);
        return (attr.sample_type & PERF_SAMPLE_STACK_USER) != 0 ? attr.sample_stack_user : 0;
    };
    // 6,000 hits in 30 ms have 21.8 KiB each of 128 MiB.
    EXPECT_EQ(stack_bytes(best, 128 << 20), 21U << 10);
    EXPECT_EQ(stack_bytes(best, 16 << 20), 16U << 10);
    EXPECT_EQ(stack_bytes(best, 4 << 20), 0U);
    EXPECT_EQ(stack_bytes(dwarf, 4 << 20), 16U << 10);
}

}  // namespace
}  // namespace perfx
