// SPDX-License-Identifier: GPL-2.0
// The views of `mem report` that are no plain report: the summary, the heat map, shared pages and
// the list of accesses. This header has the summary, which is all of the accesses in a few rows.
#pragma once

#include <map>

#include "analysis/session/pass.h"
#include "analysis/session/selection.h"

namespace perfx {

struct AccessSummary {
    struct Row {
        // The nearest rank. There must be samples.
        uint64_t percentile(unsigned percent) const;

        // "level" or "access", "tlb", "node", "code" or "data". Each divides the same accesses in
        // its own way.
        std::string_view group;
        std::string name;
        uint64_t samples = 0;
        uint64_t weight = 0;
        // The samples of each latency.
        std::map<uint64_t, uint64_t> latencies = {};
    };

    // In the order of the groups, and the heaviest first in each.
    std::vector<Row> rows;
    uint64_t loads = 0;
    uint64_t stores = 0;
    uint64_t samples = 0;
    // In cycles. Without latencies it is the samples' periods, or their number.
    uint64_t weight = 0;
    bool has_latencies = false;
    // The samples that were left out as no accesses.
    uint64_t non_accesses = 0;
    Losses losses;
};

Pending<AccessSummary> summarize_accesses(Pass& pass, const Selection& selection);

}  // namespace perfx
