// SPDX-License-Identifier: GPL-2.0
// Latencies and physical memory on a page.
#pragma once

#include "analysis/memory/access_summary.h"
#include "analysis/memory/heat_map.h"
#include "output/export/page.h"

namespace perfx {

// A histogram for each level, on one axis. Empty if no level has latencies.
Views latency_views(const AccessSummary& summary);

// The map must have cells.
Views heat_map_views(const HeatMap& map, const Topology& topology);

}  // namespace perfx
