// SPDX-License-Identifier: GPL-2.0
#include "live/events/perf_clock.h"

#include <unistd.h>

#include "base/clock.h"
#include "live/events/perf_fd.h"
#include "live/events/ring.h"

namespace perfx {
namespace {

// No system call reads perf's default clock, but the record of waking from a sleep has its time.
std::optional<uint64_t> perf_clock_now() {
    Attr attr{};
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.sample_type = PERF_SAMPLE_TIME;
    attr.exclude_kernel = attr.exclude_hv = attr.sample_id_all = attr.context_switch = 1;
    const Fd event = perf_open(attr, 0, -1, -1, 0);
    std::optional<uint64_t> now;
    try {
        Ring ring(event, 1);
        usleep(1);
        ring.drain([&](uint32_t, Bytes body) { now = ByteReader(body).read<uint64_t>(); });
    } catch (const Error&) {
        return std::nullopt;
    }
    return now;
}

}  // namespace

std::optional<uint64_t> time_of_day_at(uint64_t record_time, std::optional<clockid_t> clock) {
    const std::optional<uint64_t> now = clock ? nanoseconds_now(*clock) : perf_clock_now();
    if (!now)
        return std::nullopt;
    return nanoseconds_now(CLOCK_REALTIME) - (*now - std::min(*now, record_time));
}

}  // namespace perfx
