// SPDX-License-Identifier: GPL-2.0
// Two kinds of Intel event work only in a group with a certain leader. The topdown metrics are
// fractions of `slots`. On Sapphire Rapids and its kin, `mem-loads` needs `mem-loads-aux` to be
// active, whose own count means nothing.
#pragma once

#include "live/events/pmu.h"
#include "model/event.h"

namespace perfx {

// Puts each such event under its leader, which is added if the user gave none. Topdown events that
// stand alone share one group, as there is only one counter for slots. Events may change places.
void add_required_leaders(EventList& list, const Pmus& pmus);

// The kernel can count it, but never sample it.
bool is_topdown_metric(const Event& event, const Pmus& pmus);

// Whether the group's leader is one that a member requires. Such a leader takes no samples.
bool has_required_leader(const EventList& list, const EventGroup& group, const Pmus& pmus);

}  // namespace perfx
