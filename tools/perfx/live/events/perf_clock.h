// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>

#include "perfdata/kept_names.h"

namespace perfx {

// The time of day, in nanoseconds since 1970, at which a recent record with this time was written.
// `clock` is the events' own, if they have one. Nothing if the kernel gives no way to tell.
std::optional<uint64_t> time_of_day_at(uint64_t record_time, std::optional<clockid_t> clock);

// The present on that clock and on those that JIT compilers use, to within a few microseconds.
std::optional<ClockReading> read_clocks(std::optional<clockid_t> clock);

}  // namespace perfx
