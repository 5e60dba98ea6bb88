// SPDX-License-Identifier: GPL-2.0
#include "table/number_text.h"

#include <array>
#include <cmath>
#include <fmt/core.h>

namespace perfx {
namespace {

// Three digits, with the first of `units` that makes that possible.
std::string scaled(double value, std::span<const std::string_view> units, double whole_below) {
    if (value < whole_below - 0.5)
        return fmt::format("{:.0f}{}", value, units[0]);
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < units.size(); unit++)
        value /= 1000;
    return fmt::format("{:.{}f}{}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, units[unit]);
}

}  // namespace

std::string number_text(Column::Kind kind, const Number& number) {
    using Kind = Column::Kind;
    if (const auto* count = std::get_if<uint64_t>(&number))
        return fmt::format(" {}", *count);
    if (const auto* change = std::get_if<int64_t>(&number))
        return *change == 0 ? " 0" : fmt::format(" {:+}", *change);
    const auto* real = std::get_if<double>(&number);
    if (real == nullptr)
        return kind == Kind::real_change ? " ~" : " N/A";
    if (kind == Kind::real_change && std::isinf(*real))
        return " new";
    if (kind == Kind::mean)
        return fmt::format(" {:.1f}", *real);
    return kind == Kind::percent ? fmt::format(" {:.2f}%", *real) : fmt::format(" {:+.1f}%", *real);
}

std::string brief_number(double value) {
    constexpr auto units = std::to_array<std::string_view>({"", "k", "M", "G", "T", "P", "E"});
    // A rare event must not look like none.
    if (value > 0 && value < 9.95 && std::abs(value - std::round(value)) >= 0.05)
        return fmt::format("{:.1f}", value);
    return value > 0 && value < 0.05 ? "<0.1" : scaled(value, units, 10000);
}

std::string brief_time(double nanoseconds) {
    constexpr auto units = std::to_array<std::string_view>({"ns", "us", "ms", "s"});
    return scaled(nanoseconds, units, 1000);
}

}  // namespace perfx
