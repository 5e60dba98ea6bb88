// SPDX-License-Identifier: GPL-2.0
#include "recorder/stream_rate.h"

#include <cmath>

#include "live/events/perf_fd.h"

namespace perfx {

double period_of_clock(const Attr& attr) {
    return static_cast<double>(attr.freq != 0 ? 1'000'000'000 / attr.sample_freq
                                              : attr.sample_period);
}

uint64_t scaled_rate(const Event& event, double factor) {
    // The kernel's timer is never quicker, whatever its samples claim.
    constexpr double shortest_clock_period = 10'000;
    const auto chosen = static_cast<double>(event.attr.sample_period);
    const double value = event.is_clock()
                             ? std::max(period_of_clock(event.attr), shortest_clock_period) * factor
                         : event.attr.freq != 0 ? chosen / factor
                                                : chosen * factor;
    return static_cast<uint64_t>(
        std::llround(std::clamp(value, event.is_clock() ? shortest_clock_period : 1.0, 1e18)));
}

uint64_t apply_rate(const Event& event, const Collector::Stream& stream) {
    const uint64_t rate = scaled_rate(event, stream.thinning.value_or(1) * stream.variation);
    perf_set_period(*stream.fd, rate);
    return event.is_clock() ? rate : 0;
}

}  // namespace perfx
