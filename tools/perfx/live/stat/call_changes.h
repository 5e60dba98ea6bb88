// SPDX-License-Identifier: GPL-2.0
// Pairs the rows of two results of `stat -I`, and tells each change per call from the noise.
//
// The error of a change is the half-width of Welch's 95% confidence interval, so a change is beyond
// the noise exactly if it is larger than its error. Student's t matters here: with three runs, two
// standard errors would call one unchanged handler in nine changed. A side with one run is taken to
// spread as the other side's runs do. If both have one run, the error is unknown.
#pragma once

#include <string_view>

#include "live/stat/baseline_file.h"

namespace perfx {

struct CallChange {
    enum class Verdict {
        higher,
        lower,
        // The noise, or the rounding of the figures, can explain the difference.
        same,
        // The figures differ, and neither side has an error.
        unknown,
        // The baseline has no such row, or no figure in it.
        no_baseline,
        // The baseline has a figure, and this result has none.
        no_figure,
    };

    CallFigure now;
    std::optional<CallFigure> before = {};
    Verdict verdict = Verdict::no_baseline;
    // Both are in percent of the baseline's figure, so there are none if that is not above 0.
    std::optional<double> percent = {};
    std::optional<double> error = {};

    bool is_compared() const {
        return verdict != Verdict::no_baseline && verdict != Verdict::no_figure;
    }
    // Whether the figure rose by more than `limit` percent, be that noise or not.
    bool exceeds(double limit) const;
    // Whether it did, and the noise is not known to explain the rise.
    bool fails(double limit) const { return exceeds(limit) && verdict != Verdict::same; }
};

// As CSV and JSON spell it.
std::string_view name_of(CallChange::Verdict verdict);

struct CallChanges {
    std::string baseline_path;
    // There is one for each row of the result, in its order.
    std::vector<CallChange> rows;
    // The baseline's rows that have a figure, and no partner.
    std::vector<CallFigure> only_before = {};
    // The percentage of --fail-above.
    std::optional<double> limit = {};
};

CallChanges compare_calls(const StatBaseline& baseline, const std::vector<CallFigure>& now);

}  // namespace perfx
