// SPDX-License-Identifier: GPL-2.0
#include "base/ranges.h"

#include <algorithm>
#include <fmt/core.h>

#include "base/text.h"

namespace perfx {

std::optional<std::set<int>> parse_ranges(std::string_view text) {
    std::vector<std::pair<int, int>> ranges;
    for (const std::string_view item : split(text, ",")) {
        const size_t dash = item.find('-');
        const auto first = parse_unsigned(trim(item.substr(0, dash)));
        const auto last =
            dash == std::string_view::npos ? first : parse_unsigned(trim(item.substr(dash + 1)));
        if (!first || !last || *first > *last || *last > max_range_value)
            return std::nullopt;
        ranges.emplace_back(*first, *last);
    }

    // In order, so that overlapping ranges cost nothing.
    std::sort(ranges.begin(), ranges.end());
    std::set<int> numbers;
    int next = 0;
    for (const auto& [first, last] : ranges) {
        for (next = std::max(next, first); next <= last; next++)
            numbers.insert(numbers.end(), next);
    }
    return numbers;
}

std::vector<std::pair<int, int>> runs_of(const std::set<int>& numbers) {
    std::vector<std::pair<int, int>> runs;
    for (const int number : numbers) {
        if (runs.empty() || runs.back().second + 1 != number)
            runs.emplace_back(number, number);
        runs.back().second = number;
    }
    return runs;
}

std::string format_ranges(const std::set<int>& numbers) {
    std::string text;
    for (const auto& [first, last] : runs_of(numbers)) {
        text += text.empty() ? "" : ",";
        text += first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
    }
    return text;
}

}  // namespace perfx
