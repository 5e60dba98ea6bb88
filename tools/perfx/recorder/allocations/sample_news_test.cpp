// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/sample_news.h"

#include <gtest/gtest.h>

namespace perfx {
namespace {

// The packets are an instruction's address, a load, the data's address and a timestamp.
std::string spe_load(uint64_t address, uint64_t counter) {
    ByteWriter out;
    out.raw("\xb0")
        .u64(0x400000)
        .raw({"\x49\0", 2})
        .raw("\xb2")
        .u64(address)
        .raw("\x71")
        .u64(counter);
    return out.take();
}

TEST(NewsReader, TakesTheUsersAccessesFromATrace) {
    const std::string trace =
        spe_load(0x2a00'0000'1234'5678, 1000) + spe_load(0x00ff'8000'0000'0000, 2000);
    std::string records;
    append_trace({0, -1, 0, 0}, std::array{std::string_view(trace)}, records);
    NewsReader reader({}, CounterScale{1, 5, 7, 0, 0, false});
    RoundNews round;
    reader.read(record_at(bytes_of(records), false), bytes_of(records), round);

    ASSERT_EQ(round.news.size(), 1U);
    EXPECT_EQ(round.news[0].pid, ProcessNews::any_process);
    EXPECT_EQ(round.news[0].value, 0x1234'5678U);
    EXPECT_EQ(round.news[0].time, 7U + 1000 * 5 / 2);
}

}  // namespace
}  // namespace perfx
