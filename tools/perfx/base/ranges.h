// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace perfx {

// The largest number in a list of ranges: more than Linux has CPUs or IRQs.
inline constexpr int max_range_value = (1 << 20) - 1;

// "0-3,8" as the kernel and perf write it. Nothing if it is malformed.
std::optional<std::set<int>> parse_ranges(std::string_view text);

// The first and last of each run of consecutive numbers.
std::vector<std::pair<int, int>> runs_of(const std::set<int>& numbers);
std::string format_ranges(const std::set<int>& numbers);

}  // namespace perfx
