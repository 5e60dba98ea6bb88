// SPDX-License-Identifier: GPL-2.0
// Converts between the samples' times and the ticks of the allocation logs. The kernel steers its
// clocks, so this interpolates between readings of both.
#pragma once

#include <cstdint>
#include <deque>

namespace perfx {

class TickClock {
public:
    struct Reading {
        uint64_t ticks;
        uint64_t time;
    };

    // A reading that is no later than the last is ignored, and the oldest are dropped.
    void add(Reading reading);

    // These two need two readings. They extrapolate beyond the first and the last.
    uint64_t ticks_of(uint64_t time) const {
        return convert(time, &Reading::time, &Reading::ticks);
    }
    uint64_t time_of(uint64_t ticks) const {
        return convert(ticks, &Reading::ticks, &Reading::time);
    }

private:
    uint64_t convert(uint64_t value, uint64_t Reading::*from, uint64_t Reading::*to) const;

    std::deque<Reading> readings_;
};

}  // namespace perfx
