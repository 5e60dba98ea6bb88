// SPDX-License-Identifier: GPL-2.0
// The tracepoint on which a method tries its hooks, since no interrupt can be had at will.
//
// It is timer:itimer_state. It fires with interrupts off, as a hard handler's do, has three
// arguments, and is hardly ever used otherwise.
#pragma once

#include <functional>

#include "live/events/opener.h"

namespace perfx {

inline constexpr const char* stand_in_tracepoint = "itimer_state";

// Its first argument is 1.
void fire_stand_in();

// The middle one, or 0 if there are none.
double median_of(std::vector<double> values);

// What one `call` adds to each member of the enabled group that `leader` leads, and as a last
// entry, its nanoseconds. Empty if the group does not get on the PMU. `between` runs now and then.
std::vector<double> cost_of_one(const std::function<void()>& call, const Fd& leader, size_t members,
                                const std::function<void()>& between = {});

// Half the distance between the quartiles.
double spread_of(std::vector<double> values);

// How many nanoseconds longer a stretch of ordinary kernel work takes if it fires the stand-in.
// A probe there costs more than in a tight loop, where the caches and the pipeline hold nothing
// else.
double time_firing_amid_work();

// While this lives, no other perfx calibrates, as its hooks would be taken for ours. It waits a few
// seconds at most for its turn.
class CalibrationTurn {
public:
    CalibrationTurn();

private:
    Fd lock_;
};

}  // namespace perfx
