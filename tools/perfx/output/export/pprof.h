// SPDX-License-Identifier: GPL-2.0
// Stacks as pprof's gzipped profile.proto.
#pragma once

#include "analysis/query/stacks.h"
#include "base/sink.h"
#include "output/export/kernel_mask.h"

namespace perfx {

// What every profile is labelled with, as far as it was recorded, and then the keys of `more`.
// Each term's name is its label's.
std::vector<Term> pprof_labels(const Recording& recording, const std::vector<Term>& more);

struct PprofStyle {
    // The terms that the stacks were gathered with.
    std::vector<Term> labels;
    // pprof starts with the weights in place of the periods.
    bool by_weight = false;
    std::vector<std::string> comments;
};

// The frames must be instructions. Every address and text passes through `mask`.
void write_pprof(const Session& session, const Stacks& stacks, const PprofStyle& style,
                 KernelMask& mask, const Sink& sink);

}  // namespace perfx
