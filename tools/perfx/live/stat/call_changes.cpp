// SPDX-License-Identifier: GPL-2.0
#include "live/stat/call_changes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace perfx {
namespace {

// A file has two decimals of each figure, so a difference of up to a hundredth may be rounding.
constexpr double figure_step = 0.01;
// This keeps binary fractions from tipping a value that is exactly at a bound.
constexpr double hair = 1e-7;

// The 97.5th percentile of Student's t, for the whole degrees of freedom in `freedom`.
double student_t(double freedom) {
    constexpr std::array few = {12.706, 4.303, 3.182, 2.776, 2.571,
                                2.447,  2.365, 2.306, 2.262, 2.228};
    const double whole = std::max(std::floor(freedom + hair), 1.0);
    // The Cornish-Fisher expansion is within 0.003 from here on.
    if (whole > few.size())
        return 1.96 + 2.372 / whole + 2.823 / (whole * whole);
    return few.at(static_cast<size_t>(whole) - 1);
}

struct Estimate {
    double runs;
    // The square of the standard error.
    double variance;
};

Estimate estimate_of(const CallFigure& figure) {
    return {static_cast<double>(figure.runs),
            std::pow(figure.per_call.value_or(0) * figure.error_percent / 100, 2)};
}

// The error of the difference between two figures, in their unit.
std::optional<double> noise_between(const Estimate& a, const Estimate& b) {
    if (a.runs < 2 && b.runs < 2)
        return std::nullopt;
    if (a.runs < 2 || b.runs < 2) {
        // One run has `runs` times the variance of their mean.
        const Estimate& known = a.runs < 2 ? b : a;
        return student_t(known.runs - 1) * std::sqrt(known.variance * (known.runs + 1));
    }
    const double variance = a.variance + b.variance;
    if (variance == 0)
        return 0;
    const double freedom = 1 / (std::pow(a.variance / variance, 2) / (a.runs - 1) +
                                std::pow(b.variance / variance, 2) / (b.runs - 1));
    return student_t(freedom) * std::sqrt(variance);
}

CallChange change_between(const CallFigure& before, const CallFigure& now) {
    using enum CallChange::Verdict;
    CallChange change = {.now = now, .before = before};
    if (!before.per_call || !now.per_call) {
        change.verdict = before.per_call ? no_figure : no_baseline;
        return change;
    }
    const double base = *before.per_call;
    const double difference = std::round(*now.per_call * 100) / 100 - base;
    const std::optional<double> noise = noise_between(estimate_of(before), estimate_of(now));
    if (std::abs(difference) <= std::max(noise.value_or(0), figure_step + hair))
        change.verdict = same;
    else
        change.verdict = !noise ? unknown : difference > 0 ? higher : lower;
    if (base > 0) {
        change.percent = 100 * difference / base;
        if (noise)
            change.error = 100 * *noise / base;
    }
    return change;
}

}  // namespace

bool CallChange::exceeds(double limit) const {
    if (!before || !before->per_call || !now.per_call)
        return false;
    // A rise from nothing is above any percentage.
    return *now.per_call - *before->per_call > figure_step && (!percent || *percent > limit + hair);
}

std::string_view name_of(CallChange::Verdict verdict) {
    constexpr std::array names = {"higher", "lower", "same", "unknown", "no-baseline", "no-figure"};
    return names.at(static_cast<size_t>(verdict));
}

CallChanges compare_calls(const StatBaseline& baseline, const std::vector<CallFigure>& now) {
    struct Group {
        std::vector<size_t> before, now;
    };
    std::map<CallFigure::Identity, Group> groups;
    for (size_t i = 0; i < baseline.rows.size(); i++)
        groups[baseline.rows[i].identity()].before.push_back(i);
    CallChanges changes = {.baseline_path = baseline.path, .rows = {}};
    for (size_t i = 0; i < now.size(); i++) {
        groups[now[i].identity()].now.push_back(i);
        changes.rows.push_back({.now = now[i]});
    }

    // IRQs of one name pair in the order of their numbers. If the two sides have not equally many,
    // that order says nothing, and only the numbers are left to go by.
    std::vector<bool> has_partner(baseline.rows.size());
    for (const auto& [identity, group] : groups) {
        const bool by_order = group.before.size() == group.now.size();
        for (size_t n = 0; n < group.now.size(); n++) {
            const CallFigure& row = now[group.now[n]];
            const auto partner = by_order ? group.before.begin() + static_cast<ptrdiff_t>(n)
                                          : std::ranges::find_if(group.before, [&](size_t i) {
                                                return baseline.rows[i].irq == row.irq;
                                            });
            if (partner == group.before.end())
                continue;
            has_partner[*partner] = true;
            changes.rows[group.now[n]] = change_between(baseline.rows[*partner], row);
        }
    }
    for (size_t i = 0; i < baseline.rows.size(); i++) {
        if (!has_partner[i] && baseline.rows[i].per_call)
            changes.only_before.push_back(baseline.rows[i]);
    }
    return changes;
}

}  // namespace perfx
