// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/profile.h"

#include <fmt/core.h>

#include "analysis/query/address_counts.h"
#include "analysis/query/address_rows.h"
#include "analysis/query/key_rows.h"
#include "analysis/session/event_labels.h"
#include "base/stages.h"

namespace perfx {
namespace {

void set_squares(const SampleCounts& counts, Profile& profile) {
    std::vector<Sums> sums(counts.totals.size());
    counts.table.for_each([&](KeyTable::Key key, const uint64_t* own) {
        EventChoice{key[0]}.for_each([&](uint32_t event) { add_squares(own, sums[event]); });
    });
    for (EventProfile& event : profile.events)
        event.squares = squares_in(sums[event.index]);
}

Profile profile_from(SampleCounts counts, const Session& session, const Query& query,
                     AddressCounts* by_address) {
    begin_stage("rows");
    const Recording& recording = session.recording();
    Profile profile;
    profile.losses = counts.losses;
    profile.non_accesses = counts.non_accesses;
    profile.events.reserve(counts.totals.size());
    ProfilesByEvent events;
    for (const RecordedEvent& event : recording.events.all()) {
        const EventTotals& totals = counts.totals[event.index];
        if (totals.samples == 0)
            continue;
        EventProfile& own = *(events[event.index] = &profile.events.emplace_back());
        own.event = label_of(event, recording.features);
        own.index = event.index;
        own.totals = totals;
        own.whole = query.relative ? totals.picked_period : totals.period;
    }
    if (query.key_options.comparable)
        set_squares(counts, profile);
    if (by_address != nullptr)
        fill_address_rows(*by_address, query, counts, events);
    else
        fill_key_rows(session, query, counts, events);
    return profile;
}

}  // namespace

Pending<Profile> make_profile(Pass& pass, const Query& query) {
    const Session& session = pass.session();
    // Address rows keep a few bytes for each pair of an event and a cell.
    constexpr size_t most_events = 256;
    auto by_address =
        suits_address_rows(query) && session.recording().events.all().size() <= most_events
            ? std::make_shared<AddressCounts>(session, query)
            : nullptr;
    return [counts = count_samples(pass, query, by_address), &session, query, by_address] {
        return profile_from(counts(), session, query, by_address.get());
    };
}

std::vector<std::string> unmet_needs(const Query& query, const Session& session,
                                     std::string_view name) {
    std::vector<std::string> needs;
    for (const Term& term : query.order) {
        if (term.key == nullptr)
            continue;
        // The memory keys are there by default, whether or not the hardware has them all.
        if (term.key->is(SortKey::of_trace)
                ? !session.spe()
                : !query.by_weight && !records_field(session.recording(), term.key->fields))
            needs.push_back(
                fmt::format("the samples in {} lack what the sort key {} needs", name, term.name));
        else if (term.key->is(SortKey::of_allocation) && session.allocations() == nullptr)
            needs.push_back(fmt::format(
                "the sort key {} needs a recording made with --allocations, and {} is not one",
                term.name, name));
    }
    return needs;
}

}  // namespace perfx
