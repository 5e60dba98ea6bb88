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
    // Without them, a stack is only where its samples fell.
    bool with_callers = true;
    // As in Query: 100% is what the selection picks.
    bool relative = true;
    // Narrower frames are left out. The limit is higher if the graphs would be too large.
    std::optional<double> least_percent = {};
};

// One for each event. The stacks' frames must be functions, and their one label is the root.
Json flames_view(const Session& session, const Stacks& stacks, const FlameStyle& style);

}  // namespace perfx
