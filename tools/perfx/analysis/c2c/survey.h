// SPDX-License-Identifier: GPL-2.0
// From a recording to its contended lines.
#pragma once

#include "analysis/c2c/line_details.h"

namespace perfx {

// What the user can choose about them.
struct ContentionChoice {
    // Null leaves it to the data.
    const HitMeasure* measure = nullptr;
    std::optional<Coalescing> coalescing;
    double percent_limit = usual_line_percent;
    std::vector<SegmentType> types;
    uint64_t least_line_size = usual_line_size;

    uint64_t line_size(const Recording& recording) const {
        return std::max(least_line_size, cache_line_size(recording.features));
    }
};

// Throws if the recording cannot show contention.
void check_for_contention(const Recording& recording);

// One recording, up to the choice of a measure.
struct ContentionSurvey {
    // This runs the pass, with any consumers that it has already. It keeps `its_choice`.
    ContentionSurvey(Pass& pass, const ContentionChoice& its_choice, const Selection& selection,
                     double percent_limit, bool is_baseline);

    // With no hits of its own, a run is measured as the one that it is compared with.
    const HitMeasure& measure_beside(const ContentionSurvey& other) const;
    // The report refers to this object.
    ContentionReport report(const HitMeasure& measure, double percent_limit);

    const ContentionChoice& choice;
    const Session& session;
    DataNamer namer;
    ContentionFinder finder;
};

}  // namespace perfx
