// SPDX-License-Identifier: GPL-2.0
// Stacks as the lines that flamegraph.pl takes: "comm;outer;inner 42".
#pragma once

#include "analysis/query/stacks.h"
#include "base/sink.h"
#include "output/export/kernel_mask.h"

namespace perfx {

struct FoldedStyle {
    // The terms that the stacks were gathered with. Their cells start each line.
    std::vector<Term> labels;
    // A line ends in its number of samples, and not in their period.
    bool counts_samples = false;
};

// Writes the stacks of the leading event, whose frames must be functions.
void write_folded(const Session& session, const Stacks& stacks, const FoldedStyle& style,
                  KernelMask& mask, const Sink& sink);

}  // namespace perfx
