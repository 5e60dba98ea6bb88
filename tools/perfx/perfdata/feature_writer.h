// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "perfdata/features.h"

namespace perfx {

// By number.
using Sections = std::map<uint64_t, std::string>;

// No compressed record unpacks to more. perf sets this much aside for each.
inline constexpr uint32_t most_unpacked = 65536;

// A section for each thing that `features` has, but for the tracepoints' formats.
Sections write_features(const Features& features);

// Says that there is a hardware trace. It lists none of the pieces, so perf takes them as they
// come, and it is as true of a recording that was cut short.
std::string write_trace_index();

inline constexpr size_t longest_attr_size = 136;
// The shortest size that holds what is set in all the events. A perf refuses a file whose attrs are
// longer than its own, even if the rest is zero.
size_t shortest_attr_size(const std::vector<RecordedEvent>& events);
std::string write_attr(Attr attr, size_t size);

}  // namespace perfx
