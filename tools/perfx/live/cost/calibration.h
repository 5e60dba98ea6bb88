// SPDX-License-Identifier: GPL-2.0
// What the kernel's work for an event slows a thread by, found by trying it on this one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/file.h"
#include "model/attr.h"

namespace perfx {

// In nanoseconds.
struct SampleCost {
    double whole = 0;
    // The part of it that the kernel measures, if it can.
    double measured = 0;
    // The part of it that each hit costs, whether or not it is sampled.
    double hit = 0;

    // The call chains that it was found with, and what each further frame adds.
    double kernel_frames = 0;
    double user_frames = 0;
    double per_kernel_frame = 0;
    double per_user_frame = 0;
};

// The event on which the samples of `attr` can be tried: one that fires at will, in the same way.
Attr stand_in_for(const Attr& attr);

// Takes a few milliseconds, unless samples are slow or the kernel allows few. `members` join its
// group. Nothing if it gave too few samples.
std::optional<SampleCost> calibrate_samples(const Attr& stand_in, const std::vector<Attr>& members);

// For the calibration in other files: the mean of the middle half, which is blind to interrupts and
// finer than the clock's steps; an event on this thread; and the kernel's own time for one sample.
double typical(std::vector<double> times);
Fd open_on_self(Attr attr, int leader);
double measured_per_sample(const Fd& event);

// Taking these events off their PMU and putting as many back as fit, without the timer's interrupt.
std::optional<double> calibrate_rotation(const std::vector<Attr>& events);

}  // namespace perfx
