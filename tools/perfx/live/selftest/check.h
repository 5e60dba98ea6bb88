// SPDX-License-Identifier: GPL-2.0
// The result of one known-answer check.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace perfx {

// What perfx measured, and the range in which the truth lies. Both bounds are inclusive.
struct CheckedFigure {
    std::string name;
    double measured = 0;
    double least = 0;
    std::optional<double> most = {};
    bool is_percent = false;

    bool holds() const { return measured >= least && (!most || measured <= *most); }
};

using CheckedFigures = std::vector<CheckedFigure>;

// `tolerance` is a fraction of `expected`.
CheckedFigure figure_near(std::string name, double measured, double expected, double tolerance);
// A share of nothing is 0%.
CheckedFigure share_at_least(std::string name, double part, double whole, double least_percent);

struct Check {
    enum class Status { passed, failed, skipped };

    std::string_view name;
    std::string_view title;
    // The method or the hardware that was checked, if there is a choice.
    std::string method = {};
    // The PMU of the kind of core that it ran on, if the machine has several.
    std::string core = {};
    CheckedFigures figures = {};
    // Why there are no figures.
    std::string reason = {};
    // The reason is a fault, and not something that the machine lacks.
    bool is_broken = false;

    Status status() const;
};

// The machine, or this user, cannot run a check. That is no failure.
class CannotCheck : public Error {
public:
    using Error::Error;
};

// Returns `check` with the figures of `measure`. If that throws CannotCheck the check is skipped,
// and with any other Error it fails.
Check attempt(Check check, const std::function<CheckedFigures()>& measure);

}  // namespace perfx
