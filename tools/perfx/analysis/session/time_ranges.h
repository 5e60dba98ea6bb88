// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

// In nanoseconds, with both ends.
struct TimeRange {
    uint64_t first;
    uint64_t last;

    friend bool operator==(const TimeRange&, const TimeRange&) = default;
};

// perf's --time: "1.5,2.25 7," in seconds, or shares of `whole` as in "10%/2,50%-75%".
std::vector<TimeRange> parse_time_ranges(std::string_view text, TimeRange whole);

// "1.5" times `unit`, exactly. Digits that are finer than 1 are dropped.
std::optional<uint64_t> parse_scaled(std::string_view text, uint64_t unit);

// Seconds with six decimals, or nine.
std::string format_time(uint64_t time, bool nanoseconds);

// From 0 to 100, with or without the sign.
std::optional<double> parse_percent(std::string_view text);

}  // namespace perfx
