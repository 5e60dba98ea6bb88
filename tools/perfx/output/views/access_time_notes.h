// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "analysis/memory/access_time.h"
#include "output/views/document.h"

namespace perfx {

inline constexpr std::string_view timed_weight_note =
    "A sample's weight is time spent at the access: it is no latency, and has no cache level.";

// Adds the share of the time that was at accesses, and how their addresses are known.
void add_access_time(const AccessTime& time, Document& document);

}  // namespace perfx
