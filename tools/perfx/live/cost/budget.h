// SPDX-License-Identifier: GPL-2.0
// Decides how far to thin one CPU's samples, so that profiling stays within a share of its time.
#pragma once

#include <cstdint>

namespace perfx {

class Budget {
public:
    // Since the start, in nanoseconds.
    struct Spent {
        double time = 0;
        double on_samples = 0;
        double on_the_rest = 0;
        uint64_t samples = 0;
    };

    // Both are shares of the time. `expected` is what the samples would cost unthinned, or 0.
    Budget(double limit, double expected);

    // The periods should be this many times those that the user chose. It is never below 1.
    double thinning() const { return thinning_; }

    // Returns whether thinning() has changed.
    bool update(const Spent& spent);

private:
    double limit_;
    double thinning_;
    // As of the last decision.
    Spent before_;
};

}  // namespace perfx
