// SPDX-License-Identifier: GPL-2.0
// The command line of `c2c report`.
#pragma once

#include "cmd/reading.h"
#include "output/perf_text/c2c_text.h"

namespace perfx {

struct ContentionOptions {
    // The options refer to this object.
    std::vector<Option> table();
    // Checks the options against each other.
    void finish(const Arguments& operands);

    uint64_t line_size(const Recording& recording) const {
        return std::max(least_line_size_, cache_line_size(recording.features));
    }

    Reading reading;
    // Null leaves it to the data.
    const HitMeasure* measure = nullptr;
    std::optional<Coalescing> coalescing;
    double percent_limit = usual_line_percent;
    std::vector<SegmentType> types;
    std::optional<std::string> baseline;
    ContentionStyle style;

private:
    uint64_t least_line_size_ = usual_line_size;
    std::optional<double> chosen_limit_;
};

}  // namespace perfx
