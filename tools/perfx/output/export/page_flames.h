// SPDX-License-Identifier: GPL-2.0
// Flame graphs on a page.
#pragma once

#include "analysis/query/stacks.h"
#include "output/export/page.h"

namespace perfx {

struct FlameStyle {
    // The stacks' periods are weights.
    bool by_weight = false;
    bool callers_first = true;
    // Narrower frames are left out. It is raised if the graphs would be too large.
    double least_percent = 0.001;
};

// One for each event. The stacks' frames must be functions, and their one label is the root.
Json flames_view(const Session& session, const Stacks& stacks, const FlameStyle& style);

}  // namespace perfx
