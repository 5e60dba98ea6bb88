// SPDX-License-Identifier: GPL-2.0
// The page of one function's source and instructions.
#pragma once

#include "analysis/annotate/code_counts.h"
#include "browser/browsing.h"

namespace perfx {

struct FunctionChoice {
    std::string name;
    // The binary's short name and the event's label. If either is empty, the hottest is taken.
    std::string binary;
    std::string event;
    CodeQuery query;
    // Its code_digest(), or 0 for the hottest of that name.
    uint64_t digest = 0;
};

// The key a.
PageAction annotate_action(const SharedBrowsing& browsing, FunctionChoice function);

}  // namespace perfx
