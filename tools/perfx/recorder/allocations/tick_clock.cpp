// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/tick_clock.h"

#include <algorithm>

namespace perfx {

void TickClock::add(Reading reading) {
    constexpr size_t most_readings = 1 << 14;
    if (!readings_.empty() &&
        (reading.ticks <= readings_.back().ticks || reading.time <= readings_.back().time))
        return;
    readings_.push_back(reading);
    if (readings_.size() > most_readings)
        readings_.pop_front();
}

uint64_t TickClock::convert(uint64_t value, uint64_t Reading::*from, uint64_t Reading::*to) const {
    if (readings_.size() < 2)
        return 0;
    const auto later =
        std::ranges::lower_bound(readings_.begin() + 1, readings_.end() - 1, value, {}, from);
    const Reading &first = later[-1], &second = *later;
    const double slope = static_cast<double>(second.*to - first.*to) /
                         static_cast<double>(second.*from - first.*from);
    const double distance = static_cast<double>(static_cast<int64_t>(value - first.*from)) * slope;
    constexpr double farthest = 0x1p62;
    return static_cast<uint64_t>(
        std::max<int64_t>(static_cast<int64_t>(first.*to) +
                              static_cast<int64_t>(std::clamp(distance, -farthest, farthest)),
                          0));
}

}  // namespace perfx
