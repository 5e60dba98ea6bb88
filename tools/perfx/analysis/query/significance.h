// SPDX-License-Identifier: GPL-2.0
// Tells a change between two recordings from the noise of sampling.
//
// A row's samples are taken to be a Poisson count in each recording. If the row did not change,
// then each of its samples fell in one recording or the other by chance alone, with odds that
// follow from the two sampling rates. So given the row's samples in both, those in one have a
// binomial distribution, and its tail is the p-value. That is exact for any count, however small.
//
// Samples of unequal periods or weights say less than their number suggests. They are first turned
// into the number of equal samples that would have the same sum and variance. The spread is taken
// from both recordings together, since a few samples in one say little about it.
//
// A table has many rows, and some would pass any single test by luck. So the 0.1% chance of a false
// alarm is divided among the rows. Rows with too few samples ever to pass take no part of it
// (Tarone, Biometrics 46, 1990), which keeps a long tail of stray samples from hiding a change.
#pragma once

#include <array>
#include <span>
#include <vector>

namespace perfx {

// The baseline's, and the current recording's.
template <typename T>
using Both = std::array<T, 2>;

// The sum of the values that some samples stand for, and the sum of their squares.
struct SampledSum {
    double sum = 0;
    double squares = 0;
};

// How one recording sampled an event.
struct SamplingModel {
    // The mean period, which is positive. Only its ratio to the other recording's matters.
    double period = 1;
    // Every occurrence was recorded, so there is no sampling error.
    bool is_exact = false;
    // How many samples may have been lost, all of them perhaps from one row. It can be infinite.
    double missing_samples = 0;
};

struct Judgement {
    // Two standard errors of the difference, plus what lost samples could explain of it.
    double error = 0;
    bool is_significant = false;
};

// Judges the rows of one table together.
std::vector<Judgement> judge_differences(std::span<const Both<SampledSum>> rows,
                                         const Both<SamplingModel>& models);

inline Judgement judge_difference(const Both<SampledSum>& sums, const Both<SamplingModel>& models) {
    return judge_differences({&sums, 1}, models)[0];
}

}  // namespace perfx
