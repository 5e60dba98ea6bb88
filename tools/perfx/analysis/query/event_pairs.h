// SPDX-License-Identifier: GPL-2.0
// Pairs the events of two recordings, and says what each was set up to see.
#pragma once

#include "analysis/query/significance.h"
#include "analysis/session/session.h"
#include "analysis/session/visibility.h"

namespace perfx {

// An event that only one recording has is paired with null.
using EventPair = Both<const RecordedEvent*>;

// Events pair if their names differ only in modifiers, in spelling, or in terms that set the rate,
// the call chains or the least latency. The current recording's come first, in their order.
std::vector<EventPair> pair_events(Both<const Recording*> recordings);

// The attr that the kernel was given. An event that is decoded from a trace has the trace's.
const Attr& opened_attr(const RecordedEvent& event, const Recording& recording);

// What the event was set up to leave out.
EventVisibility visibility_of(const RecordedEvent& event, const Recording& recording);

}  // namespace perfx
