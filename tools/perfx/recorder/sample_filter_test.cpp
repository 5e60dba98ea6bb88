// SPDX-License-Identifier: GPL-2.0
#include "recorder/sample_filter.h"

#include <gtest/gtest.h>

namespace perfx {
namespace {

void notice_task(SampleFilter& filter, uint32_t type, int thread, uint64_t time) {
    const struct {
        perf_event_header header;
        TaskRecord task;
    } raw{{type, 0, sizeof(raw)}, {1, 1, thread, 1, time}};
    filter.notice({.type = type,
                   .size = sizeof(raw),
                   .length = sizeof(raw),
                   .bytes = std::as_bytes(std::span(&raw, 1))},
                  time);
}

TEST(SampleFilter, ForgetsOnlyThreadsThatHadExitedByThePreviousCall) {
    constexpr int first = 1, exited = 2, reused = 3, later = 4;
    SampleFilter filter;
    filter.take_over_threads(0);
    filter.follow({.cpus = {}, .threads = {first}, .inherit = true});
    for (const int thread : {exited, reused}) {
        notice_task(filter, PERF_RECORD_FORK, thread, 10);
        notice_task(filter, PERF_RECORD_EXIT, thread, 20);
    }
    notice_task(filter, PERF_RECORD_FORK, reused, 30);
    notice_task(filter, PERF_RECORD_FORK, later, 40);

    filter.forget_exited();
    EXPECT_TRUE(filter.keeps_thread(exited, 15));
    EXPECT_FALSE(filter.keeps_thread(exited, 25));

    notice_task(filter, PERF_RECORD_EXIT, later, 50);
    filter.forget_exited();
    EXPECT_FALSE(filter.keeps_thread(exited, 15));
    EXPECT_TRUE(filter.keeps_thread(first, 60));
    EXPECT_TRUE(filter.keeps_thread(reused, 60));
    EXPECT_TRUE(filter.keeps_thread(later, 45));
}

}  // namespace
}  // namespace perfx
