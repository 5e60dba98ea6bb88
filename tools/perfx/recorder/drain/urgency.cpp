// SPDX-License-Identifier: GPL-2.0
#include "recorder/drain/urgency.h"

#include <algorithm>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utility>

#include "base/clock.h"

namespace perfx {
namespace {

// This is the first version of struct sched_attr. The kernel's header for it clashes with libc's.
struct SchedulingAttr {
    uint32_t size = sizeof(SchedulingAttr);
    uint32_t policy = SCHED_OTHER;
    // This is SCHED_FLAG_RESET_ON_FORK.
    uint64_t flags = 1;
    int32_t nice = 0;
    uint32_t priority = 0;
    uint64_t runtime = 0, deadline = 0, period = 0;
};

bool schedule_as(const SchedulingAttr& attr) {
    return syscall(SYS_sched_setattr, 0, &attr, 0) == 0;
}

// The slice is the shortest that the kernel grants, which gives the earliest deadline.
void ask_for_a_short_slice(int head_start) {
    constexpr uint64_t slice_ns = 100'000;
    const int nice = getpriority(PRIO_PROCESS, 0);
    if (!schedule_as({.nice = std::max(nice - head_start, -20), .runtime = slice_ns}))
        schedule_as({.nice = nice, .runtime = slice_ns});
}

}  // namespace

Urgency::Urgency(int chosen_priority) {
    // In steps of nice(2). A container's root may often have this, and no real-time priority.
    constexpr int head_start = 10;
    // Whoever ran perfx under chrt has chosen for all its threads.
    if (chosen_priority == 0 && sched_getscheduler(0) != SCHED_OTHER)
        return;
    if (schedule_as({.policy = SCHED_FIFO,
                     .priority = static_cast<uint32_t>(std::max(chosen_priority, 1))}))
        is_on_trial_ = chosen_priority == 0;
    else
        ask_for_a_short_slice(head_start);
    since_ = nanoseconds_now(CLOCK_MONOTONIC);
    cpu_time_ = nanoseconds_now(CLOCK_THREAD_CPUTIME_ID);
}

void Urgency::check() {
    constexpr unsigned wakeups_between_looks = 64;
    constexpr uint64_t shortest_stretch_ns = 50'000'000;
    if (!is_on_trial_ || ++wakeups_ % wakeups_between_looks != 0)
        return;
    const uint64_t now = nanoseconds_now(CLOCK_MONOTONIC);
    if (now - since_ < shortest_stretch_ns)
        return;
    const uint64_t cpu_time = nanoseconds_now(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t busy = cpu_time - std::exchange(cpu_time_, cpu_time);
    if (2 * busy > now - std::exchange(since_, now)) {
        is_on_trial_ = false;
        ask_for_a_short_slice(0);
    }
}

}  // namespace perfx
