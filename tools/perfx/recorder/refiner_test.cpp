// SPDX-License-Identifier: GPL-2.0
#include "recorder/refiner.h"

#include <gtest/gtest.h>

#include "base/byte_writer.h"
#include "live/events/stack_copies.h"
#include "perfdata/record_maker.h"

namespace perfx {
namespace {

using CodeKind = CodeRegion::Kind;
using ChangeKind = LiveCode::Change::Kind;

constexpr uint64_t one_second = 1'000'000'000;

CodeKind kind_at(LiveCode& code, int pid, uint64_t time, uint64_t address) {
    code.enter(pid, time);
    return code.code_at(address).kind;
}

TEST(LiveCode, AnswersForTheTimeOfTheSample) {
    LiveCode code;
    code.apply({ChangeKind::mapping, 10, 1, 0, {CodeKind::missing_binary, 0x1000, 0x3fff}});
    code.apply({ChangeKind::fork, 15, 2, 1});
    code.apply({ChangeKind::mapping, 20, 1, 0, {CodeKind::jit, 0x2000, 0x2fff}});
    code.apply({ChangeKind::exec, 30, 1});

    EXPECT_EQ(kind_at(code, 1, 5, 0x2000), CodeKind::not_code);
    EXPECT_EQ(kind_at(code, 1, 19, 0x2000), CodeKind::missing_binary);
    EXPECT_EQ(kind_at(code, 1, 25, 0x1fff), CodeKind::missing_binary);
    EXPECT_EQ(kind_at(code, 1, 25, 0x2fff), CodeKind::jit);
    EXPECT_EQ(kind_at(code, 1, 25, 0x3000), CodeKind::missing_binary);
    EXPECT_EQ(kind_at(code, 1, 35, 0x3000), CodeKind::not_code);
    EXPECT_EQ(kind_at(code, 2, 35, 0x2000), CodeKind::missing_binary);
}

TEST(LiveCode, ForgetsAProcessOnlyOnceItIsGone) {
    // No process can have that id.
    const int alive = getpid(), gone = INT32_MAX;
    LiveCode code;
    for (const int pid : {alive, gone}) {
        code.apply({ChangeKind::mapping, 1, pid, 0, {CodeKind::jit, 0x1000, 0x1fff}});
        code.apply({ChangeKind::exit, 2, pid});
    }
    for (uint64_t time = one_second; time < 6 * one_second; time += one_second) {
        code.enter(0, time);
        code.forget_the_past();
    }
    EXPECT_EQ(kind_at(code, alive, 3, 0x1000), CodeKind::jit);
    EXPECT_EQ(kind_at(code, gone, 3, 0x1000), CodeKind::not_code);
}

TEST(LiveCode, ForgetsAProcessWhoseExitWasLost) {
    const int alive = getpid(), gone = INT32_MAX;
    LiveCode code;
    for (const int pid : {alive, gone})
        code.apply({ChangeKind::mapping, 1, pid, 0, {CodeKind::jit, 0x1000, 0x1fff}});
    for (uint64_t time = one_second; time < 150 * one_second; time += one_second) {
        code.enter(0, time);
        code.forget_the_past();
    }
    EXPECT_EQ(kind_at(code, alive, 3, 0x1000), CodeKind::jit);
    EXPECT_EQ(kind_at(code, gone, 3, 0x1000), CodeKind::not_code);
}

TEST(Refiner, KeepsAndMarksTheSamplesThatItHasNoTimeFor) {
    RecordedEvent taken{};
    taken.attr.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_DATA_SRC;
    ask_for_user_state({}, taken.attr);
    ByteWriter body;
    body.u64(0).u64(PERF_SAMPLE_REGS_ABI_64);
    for (int i = 0; i < std::popcount(taken.attr.sample_regs_user); i++)
        body.u64(0x1234);
    body.u64(16).u64(1).u64(2).u64(8).u64(77);
    const std::string sample = make_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, body.bytes());

    // The first round is still queued when the second is drained.
    Refiner refiner({taken}, false, 0);
    std::string round, refined;
    refiner.append_trimmed(bytes_of(sample), false, round);
    while (!round.empty())
        refiner.exchange(round, refined);
    refiner.append_trimmed(bytes_of(sample), false, round);
    refiner.finish(round, refined);

    std::string expected;
    for (const StackEnd end : {StackEnd::missing_binary, StackEnd::not_unwound}) {
        ByteWriter plain;
        plain.u64(3).u64(PERF_CONTEXT_USER).u64(0x1234).u64(mark_of(end)).u64(77);
        expected += make_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, plain.bytes());
    }
    EXPECT_EQ(refined, expected);
    EXPECT_EQ(refiner.chains().unfinished_stacks(), 2U);
}

}  // namespace
}  // namespace perfx
