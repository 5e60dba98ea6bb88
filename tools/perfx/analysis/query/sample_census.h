// SPDX-License-Identifier: GPL-2.0
// How densely a recording was sampled, and how many samples it lacks.
#pragma once

#include "analysis/query/common_view.h"

namespace perfx {

struct SampleCensus {
    struct Event {
        uint64_t samples = 0;
        uint64_t period = 0;
    };

    // By the event's index. An SPE record counts once, under the first event that it is of.
    std::vector<Event> events;
    // The samples that the selection's visibility hides, by the reason.
    std::array<uint64_t, static_cast<size_t>(Unseen::count)> unseen{};
    // Whether the filters on CPUs, time and threads pick any sample.
    bool has_picked_samples = false;
    // An estimate of what was lost, throttled or damaged. Infinite if nothing bounds it.
    double missing_samples = 0;
};

SampleCensus take_census(const Session& session, const Selection& selection);

Both<EventRate> rates_of(const EventPair& pair, Both<const Session*> sessions,
                         const Both<SampleCensus>& censuses);

}  // namespace perfx
