// SPDX-License-Identifier: GPL-2.0
#include "live/events/precise_counters.h"

#include <algorithm>
#include <unistd.h>

#include "live/events/opener.h"

namespace perfx {
namespace {

// The kernel checks whether events fit beside each other only if they are in one group. So this
// opens them as one, which lowers their precision as far as that takes.
void fit_precise_events(EventList& list, const EventGroup& all) {
    EventList trial = list;
    Opener opener(trial);
    try {
        opener.open(all, {.thread = gettid()}, {.sampling = true});
    } catch (const Error&) {
        // They take turns at any precision, or the real events will meet the same refusal.
        return;
    }
    const bool stay_precise = std::ranges::none_of(all.members, [&](size_t member) {
        return trial.events[member].max_precise && trial.events[member].attr.precise_ip == 0;
    });
    if (!stay_precise || !opener.unsupported().empty())
        return;
    for (const size_t member : all.members)
        list.events[member].attr.precise_ip = trial.events[member].attr.precise_ip;
}

}  // namespace

void share_precise_counters(EventList& list) {
    std::map<std::string, EventGroup> by_pmu;
    for (const EventGroup& group : list.groups) {
        for (const size_t member : group.members) {
            if (const Event& event = list.events[member]; !event.hardware.empty() && !event.uncore)
                by_pmu[event.hardware].members.push_back(member);
        }
    }
    for (const auto& [pmu, all] : by_pmu) {
        const auto is_most_precise = [&](size_t member) {
            return list.events[member].attr.precise_ip == 3;
        };
        if (std::ranges::count_if(all.members, is_most_precise) > 1)
            fit_precise_events(list, all);
    }
}

}  // namespace perfx
