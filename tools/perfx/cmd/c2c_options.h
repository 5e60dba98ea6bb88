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

    Reading reading;
    // Null leaves it to the data.
    const HitMeasure* measure = nullptr;
    std::optional<Coalescing> coalescing;
    uint64_t line_size = usual_line_size;
    double percent_limit = usual_line_percent;
    std::vector<SegmentType> types;
    std::optional<std::string> baseline;
    ContentionStyle style;

private:
    std::optional<double> chosen_limit_;
};

}  // namespace perfx
