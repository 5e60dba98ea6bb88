// SPDX-License-Identifier: GPL-2.0
// The command line of `c2c report`.
#pragma once

#include "analysis/c2c/survey.h"
#include "cmd/reading.h"
#include "output/perf_text/c2c_text.h"

namespace perfx {

struct ContentionOptions : ContentionChoice {
    // The options refer to this object.
    std::vector<Option> table();
    // Checks the options against each other.
    void finish(const Arguments& operands);

    bool browses() const {
        return reading.may_browse() && reading.inputs.size() == 1 && !baseline &&
               !style.only_summary;
    }

    Reading reading;
    std::optional<std::string> baseline;
    ContentionStyle style;

private:
    std::optional<double> chosen_limit_;
};

}  // namespace perfx
