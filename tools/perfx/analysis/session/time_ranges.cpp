// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/time_ranges.h"

#include <cmath>
#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace perfx {
namespace {

constexpr uint64_t second = 1'000'000'000;
constexpr uint64_t one_percent = 1'000'000;
constexpr uint64_t everything = 100 * one_percent;

std::optional<uint64_t> parse_share(std::string_view text) {
    text = trim(text);
    const auto share = parse_scaled(text.substr(0, text.size() - text.ends_with('%')), one_percent);
    return share <= everything ? share : std::nullopt;
}

std::optional<TimeRange> parse_shares(std::string_view text, TimeRange whole) {
    const size_t mark = std::min(text.find_first_of("/-"), text.size());
    auto from = parse_share(text.substr(0, mark)), to = from;
    if (mark < text.size() && text[mark] == '-') {
        to = parse_share(text.substr(mark + 1));
    } else {
        const auto nth = mark < text.size() ? parse_unsigned(trim(text.substr(mark + 1))) : 1;
        if (!from || !nth || *nth == 0 || *nth > everything)
            return std::nullopt;
        to = *from * *nth;
        from = *to - *from;
    }
    if (!from || !to || *from >= *to || *to > everything)
        return std::nullopt;

    const auto at = [&](uint64_t share) {
        const long double length = whole.last - whole.first;
        return whole.first + static_cast<uint64_t>(std::round(length * share / everything));
    };
    // Neighbouring slices share no instant.
    return TimeRange{at(*from), at(*to) - (*to < everything && at(*to) > at(*from) ? 1 : 0)};
}

std::optional<TimeRange> parse_seconds(std::string_view text) {
    const size_t comma = std::min(text.find(','), text.size());
    const std::string_view from = text.substr(0, comma),
                           to = text.substr(std::min(comma + 1, text.size()));
    const auto first = from.empty() ? 0 : parse_scaled(from, second);
    auto last = to.empty() ? 0 : parse_scaled(to, second);
    if (last == 0U)
        last = UINT64_MAX;
    if (!first || !last || *first > *last)
        return std::nullopt;
    return TimeRange{*first, *last};
}

// "1, 2" is one range, and "1, 2,3" is two.
std::vector<std::string> split_seconds(std::string_view text) {
    std::vector<std::string> ranges;
    for (const std::string_view word : split(text, " \t\n")) {
        const bool is_start = !ranges.empty() && ranges.back().find(',') == std::string::npos;
        const bool lacks_end = !ranges.empty() && ranges.back().ends_with(',');
        if ((is_start && word.starts_with(',')) ||
            (lacks_end && word.find(',') == std::string::npos))
            ranges.back() += word;
        else
            ranges.emplace_back(word);
    }
    return ranges;
}

}  // namespace

std::optional<uint64_t> parse_scaled(std::string_view text, uint64_t unit) {
    const size_t point = std::min(text.find('.'), text.size());
    const auto whole = point == 0 && text.size() > 1 ? 0 : parse_unsigned(text.substr(0, point));
    if (!whole || *whole >= UINT64_MAX / unit)
        return std::nullopt;
    uint64_t value = *whole * unit;
    for (const char digit : text.substr(std::min(point + 1, text.size()))) {
        if (digit < '0' || digit > '9')
            return std::nullopt;
        unit /= 10;
        value += static_cast<uint64_t>(digit - '0') * unit;
    }
    return value;
}

std::vector<TimeRange> parse_time_ranges(std::string_view text, TimeRange whole) {
    std::vector<std::optional<TimeRange>> parsed;
    if (text.find('%') != std::string_view::npos) {
        for (const std::string_view part : split(text, ","))
            parsed.push_back(parse_shares(part, whole));
    } else {
        for (const std::string& part : split_seconds(text))
            parsed.push_back(parse_seconds(part));
    }
    std::vector<TimeRange> ranges;
    for (const auto& range : parsed) {
        if (range)
            ranges.push_back(*range);
    }
    if (ranges.empty() || ranges.size() < parsed.size())
        throw UsageError(fmt::format("--time cannot be \"{}\"", text),
                         "give START,END in seconds as `script` shows them, or a share of the "
                         "recording as in 10%/2 or 50%-75%");
    return ranges;
}

std::string format_time(uint64_t time, bool nanoseconds) {
    return nanoseconds ? fmt::format("{}.{:09}", time / second, time % second)
                       : fmt::format("{}.{:06}", time / second, time % second / 1000);
}

std::optional<double> parse_percent(std::string_view text) {
    constexpr uint64_t unit = 1'000'000'000;
    text = trim(text);
    const auto value = parse_scaled(text.substr(0, text.size() - text.ends_with('%')), unit);
    return value && *value <= 100 * unit ? std::optional(static_cast<double>(*value) / unit)
                                         : std::nullopt;
}

}  // namespace perfx
