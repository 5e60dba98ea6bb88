// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/check.h"

#include <algorithm>
#include <cmath>

namespace perfx {

CheckedFigure figure_near(std::string name, double measured, double expected, double tolerance) {
    const double slack = std::round(expected * tolerance);
    return {std::move(name), measured, std::max(expected - slack, 0.0), expected + slack};
}

CheckedFigure share_at_least(std::string name, double part, double whole, double least_percent) {
    return {std::move(name), whole > 0 ? 100 * part / whole : 0, least_percent, {}, true};
}

Check::Status Check::status() const {
    if (is_broken || !std::ranges::all_of(figures, &CheckedFigure::holds))
        return Status::failed;
    return figures.empty() ? Status::skipped : Status::passed;
}

Check attempt(Check check, const std::function<CheckedFigures()>& measure) {
    try {
        check.figures = measure();
    } catch (const Error& error) {
        check.reason = error.what();
        if (!error.hint().empty())
            check.reason += " (hint: " + error.hint() + ")";
        check.is_broken = dynamic_cast<const CannotCheck*>(&error) == nullptr;
    }
    return check;
}

}  // namespace perfx
