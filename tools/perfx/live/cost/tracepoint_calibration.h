// SPDX-License-Identifier: GPL-2.0
// What a tracepoint's hits and samples cost, found by making system calls under one.
//
// A hit is cheap and can come millions of times a second, so the calls are timed in batches. They
// are made on a chain of frame records that is built for the purpose, at two depths. That gives the
// cost of a frame, and the run's own chains then give their number.
#pragma once

#include <string>

#include "live/cost/calibration.h"

namespace perfx {

// Call this before any tracepoint is opened. Opening one of a system call makes every call slower,
// even while the event is disabled, so that the plain time can no longer be found.
void prepare_calibration();

// The tracepoint of the same kind as `name` on which its cost is tried.
std::string tracepoint_like(const std::string& name);

// `name` is as in "sched:sched_switch". Without a period in `attr`, only a hit's cost is found.
// Nothing if this kernel has no tracepoints for system calls.
std::optional<SampleCost> calibrate_tracepoint(const std::string& name, const Attr& attr);

}  // namespace perfx
