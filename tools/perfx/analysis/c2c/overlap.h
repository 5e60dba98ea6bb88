// SPDX-License-Identifier: GPL-2.0
// Decides from the times of one cache line's samples whether threads used it at once, and when.
//
// The alternative to rule out is that they took turns of at least 10 ms. Two samples conflict if
// they are of different threads and CPUs, and one of them writes. For each sample, look back to the
// latest one that either conflicts with it, which is a *meeting*, or is of its own thread. If the
// threads use the line at once, the odds of a meeting follow from their shares of the samples
// nearby, whatever the gap. If they take turns, a meeting needs a turn to have ended within the
// gap, and the chance of that is at most gap / turn. So a meeting across a short gap speaks for
// contention, and its absence against. The score is the logarithm of that likelihood ratio, summed
// over the samples. It works for a line that has every sample, for one that has a sample in 25 ms,
// and for a busy reader beside a writer who is seldom seen.
//
// The samples are cut into stretches where meetings pause for much longer than they do nearby. A
// stretch counts if it scores more than one handover could. Since a program need not fit the model,
// the stretches together must also pass some plain checks: see Tally::is_convincing().
#pragma once

#include <span>

#include "analysis/c2c/thread_runs.h"

namespace perfx {

// One sample on a line.
struct LineUse {
    uint64_t time;
    int tid;
    int16_t cpu;
    bool writes;
    // An inferred address is half the evidence.
    bool is_exact;
};

// Both ends are the times of samples in it.
struct Stretch {
    uint64_t first, last;
};

struct Overlap {
    // In order of time. There are none if the samples do not show contention.
    std::vector<Stretch> stretches;
    // A line with no contention scores s or more with a chance of about exp(-s).
    double score = 0;
    // The samples lean towards contention, whether or not they show it.
    bool is_suggested = false;

    bool covers(uint64_t time) const;
};

struct OverlapRules {
    // No line with fewer samples can show contention.
    static constexpr unsigned fewest_samples = 8;
    // A line must score this much, so the chance of a false alarm is about 1 in 400 at worst.
    static constexpr double least_score = 6;

    // The nanoseconds between the samples of a running thread.
    uint64_t tick;
    // It is null if the samples are not those of a clock.
    const ThreadRuns* runs;
};

// `uses` are in order of time. With `by_cpu`, those who share the line are CPUs and not threads.
Overlap find_overlap(std::span<const LineUse> uses, bool by_cpu, const OverlapRules& rules);

}  // namespace perfx
