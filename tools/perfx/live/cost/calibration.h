// SPDX-License-Identifier: GPL-2.0
// What the kernel's work for an event slows a thread by, found by trying it on this one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/attr.h"

namespace perfx {

// In nanoseconds.
struct SampleCost {
    double whole = 0;
    // The part of it that the kernel measures, if it can.
    double measured = 0;
};

// The event on which the samples of `attr` can be tried: one that fires at will, in the same way.
Attr stand_in_for(const Attr& attr);

// Takes a few milliseconds, unless samples are slow or the kernel allows few. `members` join its
// group. Nothing if it gave too few samples.
std::optional<SampleCost> calibrate_samples(const Attr& stand_in, const std::vector<Attr>& members);

// Taking these events off their PMU and putting as many back as fit, without the timer's interrupt.
std::optional<double> calibrate_rotation(const std::vector<Attr>& events);

}  // namespace perfx
