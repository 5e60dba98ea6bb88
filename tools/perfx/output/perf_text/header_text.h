// SPDX-License-Identifier: GPL-2.0
// What a recording says about itself, in perf's layouts.
#pragma once

#include "perfdata/recording.h"

namespace perfx {

// --header. `in_full` adds the topology.
std::string header_text(const Recording& recording, bool in_full);

// The events' names with their groups, as in "{cycles,instructions}", one group to an item.
std::vector<std::string> grouped_event_names(const Recording& recording);

// "2026-01-04 16:46:58.014657", in the local time zone.
std::string wall_clock_text(uint64_t nanoseconds, bool in_full);

}  // namespace perfx
