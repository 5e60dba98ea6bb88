// SPDX-License-Identifier: GPL-2.0
// For how long the kernel kept a recording's events from sampling.
#pragma once

#include "analysis/session/session.h"

namespace perfx {

struct Throttling {
    uint64_t count = 0;
    // In nanoseconds, added up over the CPUs, for the event that has the most.
    uint64_t time = 0;
};

Throttling find_throttling(const Session& session);

}  // namespace perfx
