// SPDX-License-Identifier: GPL-2.0
// What an event of Arm's Statistical Profiling Extension needs that a counter does not.
#pragma once

#include "live/events/sampling.h"

namespace perfx {

// Completes an attr that has the fields common to all events. `period` is the one asked for, if
// any. Returns what to tell the user.
std::vector<std::string> configure_spe(Event& event, std::optional<uint64_t> period);

// Throws if `list` has a trace that cannot be recorded with `options`.
void check_traces(const EventList& list, const SamplingOptions& options);

}  // namespace perfx
