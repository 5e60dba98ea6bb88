// SPDX-License-Identifier: GPL-2.0
// How the sampled time divides among accesses and the rest, where a clock gave the samples.
#pragma once

#include "analysis/session/pass.h"
#include "analysis/session/selection.h"

namespace perfx {

struct AccessTime {
    struct Part {
        uint64_t samples = 0;
        // This counts nanoseconds, or cycles.
        uint64_t period = 0;
    };

    AccessTime& operator+=(const AccessTime& more);

    // The sum of the findings from `first` to `last`.
    Part between(Finding first, Finding last) const;
    Part all() const { return between(Finding::no_access, Finding::not_examined); }
    Part at_accesses() const { return between(Finding::exact, Finding::vector); }

    // By the finding's number.
    std::array<Part, 16> parts;
    // The kernel's part of the period in unreadable code.
    uint64_t in_unreadable_kernel = 0;
};

// Null if no event times accesses.
const RecordedEvent* event_that_times_accesses(const Recording& recording);

// It is of all such events whose periods have the unit of the first, within the selection.
Pending<AccessTime> sum_access_time(Pass& pass, const Selection& selection);

}  // namespace perfx
