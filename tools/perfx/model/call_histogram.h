// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace perfx {

// How many calls counted how much of an event. The buckets are those of perf_irq_detail::fine:
// eight for each power of two, so that the middle of one is within 6.25% of all that it holds.
class Histogram {
public:
    // The calls that counted from `from` to `to`, both included.
    struct Bar {
        uint64_t from;
        uint64_t to;
        uint64_t calls;
    };

    Histogram() = default;
    Histogram(std::span<const uint64_t> buckets, uint64_t min, uint64_t max);

    void add(uint64_t value);
    Histogram& operator+=(const Histogram& other);
    // Takes away the calls of an earlier reading. The extremes are of the time since then already.
    Histogram& operator-=(const Histogram& earlier);
    void forget_extremes();

    bool empty() const { return !max(); }
    // Each of these is nothing if there are no calls.
    std::optional<uint64_t> min() const;
    std::optional<uint64_t> max() const;
    // `part` is from 0 to 1.
    std::optional<uint64_t> percentile(double part) const;

    // A bar for 0, 1, 2 to 3, 4 to 7 and so on, from the first that has calls to the last.
    std::vector<Bar> doubling_bars() const;

private:
    // Ends with the last bucket that has ever had a call.
    std::vector<uint64_t> buckets_;
    uint64_t min_ = UINT64_MAX;
    uint64_t max_ = 0;
};

}  // namespace perfx
