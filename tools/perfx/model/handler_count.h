// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>

namespace perfx {

// How many calls counted how much of an event, in buckets that double in width.
struct Histogram {
    static constexpr size_t size = 32;

    // The calls that counted 0, 1, 2 to 3, 4 to 7, and so on. The last has no upper end.
    std::array<uint64_t, size> buckets{};
    uint64_t max = 0;

    static uint64_t start_of(size_t bucket) { return uint64_t{1} << bucket >> 1; }
    void add(uint64_t value) {
        buckets[std::min<size_t>(std::bit_width(value), size - 1)]++;
        max = std::max(max, value);
    }
};

// From a softirq's raise to its call, in nanoseconds.
struct Waits {
    uint64_t count = 0;
    uint64_t total = 0;
    uint64_t max = 0;
};

// One event's totals for one handler on one CPU. The maxima are since the last reading.
struct HandlerCount {
    size_t event = 0;
    // -1 if it is not known.
    int cpu = -1;
    int source = 0;
    // Tells apart the handlers of one source that have the same name.
    uint32_t instance = 0;
    std::string name;

    uint64_t calls = 0;
    // Those of `calls` that the rest does not cover.
    uint64_t missed = 0;
    uint64_t claimed = 0;
    uint64_t value = 0;
    Histogram histogram = {};
    Waits waits = {};
    // It is of all that a handler's thread did, and its calls are the times that it ran.
    bool is_whole_thread = false;
};

}  // namespace perfx
