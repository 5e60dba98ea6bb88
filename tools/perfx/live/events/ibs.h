// SPDX-License-Identifier: GPL-2.0
// AMD's Instruction Based Sampling, which also serves the core PMU's precise events.
//
// The hardware samples all that a CPU does, and the driver has made up for that step by step. It
// reports data addresses from Linux 6.1, follows a thread from 6.2, and from 6.14 can drop the
// samples of a privilege level, if the term `swfilt` asks it to. All of that is found out by trial.
#pragma once

#include <optional>

#include "base/error.h"
#include "live/events/pmu.h"

namespace perfx {

// Whether it is an event of an IBS PMU, or a precise one that the kernel hands to IBS.
bool is_for_ibs(const Event& event, const Pmus& pmus);

// Sets or clears `swfilt` in such an event. Returns whether that changed it.
bool turn_swfilt(Event& event, bool on);

// What the driver does for this process. Where there is no IBS, nothing is amiss.
struct IbsSupport {
    bool follows_threads = true;
    bool filters_levels = true;
    // Why this process may not use IBS at all.
    std::optional<Error> denial;
};

IbsSupport try_ibs(const Pmus& pmus);

// If the machine has IBS and yet this process gets no data addresses from it, the cause.
std::optional<Error> why_ibs_shows_no_accesses(const Pmus& pmus);

// If the machine's IBS never says that a load hit a line that another core had modified, the cause.
std::optional<Error> why_ibs_shows_no_hitm(const Pmus& pmus);

}  // namespace perfx
