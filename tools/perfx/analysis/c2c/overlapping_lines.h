// SPDX-License-Identifier: GPL-2.0
// Finds the contended lines of a recording that has timed accesses or watchpoints.
//
// No such sample says whether it was contended. That follows from the order of each line's samples
// (overlap.h), which therefore have to be in memory. The first pass counts the samples in a table
// of a fixed size, which rules out the many lines that have only a few. The next collects the
// others' samples, or several do if there are too many for one, each for a part of the lines. The
// last gathers the accesses in the contended stretches.
//
// Private memory goes by process and address, which neither a missing physical address nor a page's
// reuse can confuse. A shared page goes by its physical address, if all its samples that have one
// agree.
#pragma once

#include "analysis/c2c/contention.h"

namespace perfx {

struct OverlappingLines {
    ContentionTotals totals;
    // The heaviest come first.
    std::vector<ContendedLine> lines;
};

// Counts in `pass`, and takes passes of its own when the result is asked for.
Pending<OverlappingLines> find_overlapping_lines(
    Pass& pass, const std::shared_ptr<const ContentionFinder::Scope>& scope, LineEvidence evidence);

}  // namespace perfx
