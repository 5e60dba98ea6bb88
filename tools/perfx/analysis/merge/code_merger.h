// SPDX-License-Identifier: GPL-2.0
// The samples of each instruction, over several recordings.
#pragma once

#include "analysis/annotate/code_counts.h"

namespace perfx {

struct CountedCode {
    std::shared_ptr<const Session> session;
    CodeCounts counts;
};

// Moves each function's samples to the first recording that has the same function and event. Every
// event's totals become those of all the recordings.
void merge_code(std::vector<CountedCode>& recordings);

}  // namespace perfx
