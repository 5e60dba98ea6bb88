// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/memory/access_time.h"
#include "output/views/document.h"

namespace perfx {

inline constexpr std::string_view timed_weight_note =
    "A sample's weight is time spent at the access: it is no latency, and has no cache level.";

inline constexpr std::string_view nearby_stores_note =
    "The event nearby-stores tells `c2c report` who writes a line. It stands for no time.";

// Adds the share of the time that was at accesses, and how their addresses are known.
void add_access_time(const AccessTime& time, Document& document);

}  // namespace perfx
