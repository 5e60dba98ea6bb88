// SPDX-License-Identifier: GPL-2.0
// What one of the tracepoint method's samples adds to each event, tried on the stand-in tracepoint.
#pragma once

#include "live/events/opener.h"

namespace perfx {

struct EdgeCosts {
    // For each group: what a sample adds to each of its events.
    std::map<std::vector<size_t>, std::vector<double>> counts;
    // In nanoseconds: a sample of each group, and a hit that a filter rejects.
    std::map<std::vector<size_t>, double> times;
    double rejection = 0;
};

// `groups` has each group's events. In the real ones, `edges` tracepoints go before those, and
// sample as `like` does, perhaps through a filter. What could not be tried on `cpu` is missing from
// the result.
EdgeCosts calibrate_edges(Opener& opener, const std::set<std::vector<size_t>>& groups, size_t edges,
                          const Attr& like, bool has_filter, int cpu);

}  // namespace perfx
