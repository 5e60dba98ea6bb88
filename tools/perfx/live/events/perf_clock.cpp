// SPDX-License-Identifier: GPL-2.0
#include "live/events/perf_clock.h"

#include <algorithm>
#include <unistd.h>

#include "base/clock.h"
#include "live/events/perf_fd.h"
#include "live/events/ring.h"

namespace perfx {
namespace {

// `time` is what the records' clock has just shown.
ClockReading reading_at(uint64_t time) {
    uint64_t counter = 0;
#if defined(__x86_64__)
    counter = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    asm volatile("mrs %0, cntvct_el0" : "=r"(counter));
#endif
    return {time, nanoseconds_now(CLOCK_MONOTONIC), counter};
}

// No system call reads perf's default clock, but the record of waking from a sleep has its time.
std::optional<ClockReading> read_perf_clock() {
    Attr attr{};
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.sample_type = PERF_SAMPLE_TIME;
    attr.exclude_kernel = attr.exclude_hv = attr.sample_id_all = attr.context_switch = 1;
    const Fd event = perf_open(attr, 0, -1, -1, 0);
    std::optional<ClockReading> now;
    try {
        Ring ring(event, 1);
        usleep(1);
        ClockReading reading = reading_at(0);
        // The first two records are of the sleep. Any others may be of a later preemption.
        int records = 0;
        ring.drain([&](uint32_t, Bytes body) {
            reading.time = ByteReader(body).read<uint64_t>();
            if (++records <= 2)
                now = reading;
        });
    } catch (const Error&) {
        return std::nullopt;
    }
    return now;
}

std::optional<ClockReading> read_once(std::optional<clockid_t> clock) {
    return clock ? reading_at(nanoseconds_now(*clock)) : read_perf_clock();
}

// What the time of day is ahead of CLOCK_MONOTONIC. A preemption between the two can only add.
uint64_t time_of_day_offset() {
    const auto once = [] {
        const uint64_t monotonic = nanoseconds_now(CLOCK_MONOTONIC);
        return nanoseconds_now(CLOCK_REALTIME) - monotonic;
    };
    return std::min(once(), once());
}

}  // namespace

std::optional<uint64_t> time_of_day_at(uint64_t record_time, std::optional<clockid_t> clock) {
    const std::optional<ClockReading> now = read_clocks(clock);
    if (!now)
        return std::nullopt;
    // The reading is old by now, as closing its event can take many milliseconds.
    return now->monotonic + time_of_day_offset() - (now->time - std::min(now->time, record_time));
}

std::optional<ClockReading> read_clocks(std::optional<clockid_t> clock) {
    // The other clocks are read a moment late, so the least difference is the truest.
    const auto lateness = [](const ClockReading& reading) {
        return static_cast<int64_t>(reading.monotonic - reading.time);
    };
    std::optional<ClockReading> best;
    for (int tries = 0; tries < 3; tries++) {
        if (const auto now = read_once(clock); now && (!best || lateness(*now) < lateness(*best)))
            best = now;
    }
    return best;
}

}  // namespace perfx
