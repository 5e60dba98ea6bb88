// SPDX-License-Identifier: GPL-2.0
// Intel's highest precision exists on one counter only. Two events that both ask for it open
// without complaint and then take turns, so that each misses half of the run.
#pragma once

#include "model/event.h"

namespace perfx {

// Lowers the precision of :P events where that lets them all be on the PMU at once, and precise.
// `list` is from configure_sampling().
void share_precise_counters(EventList& list);

}  // namespace perfx
