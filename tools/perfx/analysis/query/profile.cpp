// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/profile.h"

#include "analysis/query/address_rows.h"
#include "analysis/query/key_rows.h"
#include "analysis/session/event_labels.h"

namespace perfx {

Profile make_profile(const Session& session, const Query& query) {
    const Recording& recording = session.recording();
    // Address rows take a pass over all the rows for each event.
    constexpr size_t most_events = 256;
    const bool by_address =
        suits_address_rows(query) && recording.events.all().size() <= most_events;
    Counts counts = count_samples(session, query, by_address);

    Profile profile;
    profile.losses = recording.scan.losses;
    profile.losses.add_all(counts.losses);
    profile.events.reserve(counts.totals.size());
    ProfilesByEvent events;
    for (const RecordedEvent& event : recording.events.all()) {
        const EventTotals& totals = counts.totals[event.index];
        if (totals.samples == 0)
            continue;
        EventProfile& own = *(events[event.index] = &profile.events.emplace_back());
        own.event = label_of(event, recording.features);
        own.totals = totals;
        own.whole = query.relative ? totals.picked_period : totals.period;
    }
    (by_address ? fill_address_rows : fill_key_rows)(session, query, counts, events);
    return profile;
}

}  // namespace perfx
