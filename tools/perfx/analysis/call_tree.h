// SPDX-License-Identifier: GPL-2.0
// The call chains of one row, merged.
#pragma once

#include <span>

#include "analysis/query.h"

namespace perfx {

// Its frames are the numbers of their labels.
struct Chain {
    std::span<const uint32_t> frames;
    uint64_t samples;
    uint64_t period;
};

struct CallNode {
    // A run with no branch in it, and the sums of all the chains through it.
    Chain run;
    // Of those that go on beyond it, whether or not a child shows them.
    uint64_t deeper_samples = 0;
    uint64_t deeper_period = 0;
    // The largest first, without those under the style's limit.
    std::vector<CallNode> children;
};

// The root has no frames. `whole` is the period that counts as 100%.
CallNode call_tree(std::vector<Chain> chains, const CallGraphStyle& style, uint64_t whole);

// Each distinct chain that reaches the style's limit, the largest first.
std::vector<Chain> distinct_chains(std::vector<Chain> chains, const CallGraphStyle& style,
                                   uint64_t whole);

// The least period that a style shows, out of `whole`.
uint64_t least_period(const CallGraphStyle& style, uint64_t whole);

}  // namespace perfx
