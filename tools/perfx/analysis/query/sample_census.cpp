// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/sample_census.h"

#include <cmath>

#include "analysis/session/pass.h"
#include "analysis/session/throttling.h"

namespace perfx {
namespace {

class CensusWorker {
public:
    static constexpr Feed feed = Feed::event_sets;

    CensusWorker(const Session& session, const Selection& selection)
        : resolver_(session, false), filter_(selection, session) {
        census.events.resize(session.recording().events.all().size());
    }

    void take(const Sample& sample) {
        SampleCensus::Event& event = census.events[sample.event->index];
        event.samples++;
        event.period += sample.period;
        census.unseen[static_cast<size_t>(filter_.why_unseen(sample, resolver_))]++;
        census.has_picked_samples =
            census.has_picked_samples || (filter_.is_in_scope(sample.cpu, sample.time) &&
                                          filter_.picks_thread(resolver_.enter(sample)));
    }
    void take_traced(const Sample& sample, unsigned) { take(sample); }

    SampleCensus census;

private:
    Resolver resolver_;
    Filter filter_;
};

double ratio_of(uint64_t part, uint64_t whole) {
    return static_cast<double>(part) / static_cast<double>(std::max<uint64_t>(whole, 1));
}

// The throttled time, at the highest rate that any event sampled at.
double throttled_samples(const Session& session, const SampleCensus& census) {
    constexpr uint64_t longest_tick = 10'000'000;
    const Throttling throttling = find_throttling(session);
    if (throttling.count == 0)
        return 0;
    // With no record of when a throttle ended, each may have lasted until the next tick.
    const uint64_t time = throttling.time > 0 ? throttling.time : throttling.count * longest_tick;
    const Scan& scan = session.recording().scan;
    const uint64_t span =
        scan.last_sample_time - std::min(scan.first_sample_time, scan.last_sample_time);
    double most = 0;
    for (const RecordedEvent& event : session.recording().events.all()) {
        const auto [samples, period] = census.events[event.index];
        // The time is a sum over CPUs, so it can exceed the span.
        const uint64_t sampled_time =
            is_clock(event.attr) ? period : std::max(span - std::min(span, time), span / 10);
        most = std::max(most, event.attr.freq ? ratio_of(event.attr.sample_freq, 1'000'000'000)
                                              : ratio_of(samples, sampled_time));
    }
    return most * static_cast<double>(time);
}

double estimate_missing_samples(const Session& session, const SampleCensus& census,
                                const Losses& losses) {
    const Recording& recording = session.recording();
    if (losses.count(Loss::unfinished_recordings) > 0)
        return INFINITY;
    uint64_t samples = 0;
    for (const SampleCensus::Event& event : census.events)
        samples += event.samples;
    // The kernel reports a dropped sample under both of these.
    const uint64_t counted =
        std::max(losses.count(Loss::lost_samples), losses.count(Loss::lost_records)) +
        losses.count(Loss::malformed_records) + losses.count(Loss::samples_of_unknown_events);
    // Unreadable bytes are taken to be like the others, and a gap in a trace to be one buffer long.
    const double share =
        ratio_of(losses.count(Loss::missing_bytes) + losses.count(Loss::damaged_bytes) +
                     losses.count(Loss::spe_skipped_bytes),
                 recording.chunk_bytes()) +
        ratio_of(losses.count(Loss::truncated_traces), recording.scan.traces.size());
    return static_cast<double>(counted) + share * static_cast<double>(samples) +
           throttled_samples(session, census);
}

bool counts_every_occurrence(const RecordedEvent& event, const SampleCensus::Event& counted) {
    const Attr& attr = event.attr;
    if (event.is_decoded() || is_clock(attr))
        return false;
    const bool has_period_of_one = !attr.freq && attr.sample_period == 1;
    // The kernel samples all of these while they are rare, whatever the frequency.
    if (attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT ||
        attr.type == PERF_TYPE_BREAKPOINT)
        return has_period_of_one || (counted.samples > 0 ? counted.period == counted.samples
                                                         : static_cast<bool>(attr.freq));
    // A PMU tags only some of the accesses, at any period.
    return has_period_of_one && !event.has(PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC);
}

// The period of an event that has no samples to tell, from its attr and the other recording's.
double period_without_samples(const Attr& attr, const Attr& other, double others_period) {
    const uint64_t setting = std::max<uint64_t>(attr.sample_period, 1),
                   others_setting = std::max<uint64_t>(other.sample_period, 1);
    if (attr.freq == other.freq)
        return others_period *
               (attr.freq ? ratio_of(others_setting, setting) : ratio_of(setting, others_setting));
    if (!attr.freq)
        return static_cast<double>(setting);
    return is_clock(attr) ? ratio_of(1'000'000'000, setting) : others_period;
}

// A trace whose attr states no interval is taken to have the other one's.
void set_spe_intervals(const EventPair& pair, Both<const Session*> sessions,
                       Both<EventRate>& rates) {
    Both<uint64_t> intervals{};
    for (const size_t side : {0U, 1U}) {
        if (pair[side] == nullptr || !pair[side]->is_decoded())
            continue;
        const Attr& attr = opened_attr(*pair[side], sessions[side]->recording());
        intervals[side] = attr.freq ? 0 : attr.sample_period;
    }
    for (const size_t side : {0U, 1U}) {
        if (const uint64_t own = intervals[side] != 0 ? intervals[side] : intervals[1 - side];
            own != 0 && pair[side] != nullptr)
            rates[side].interval = static_cast<double>(own);
    }
}

}  // namespace

SampleCensus take_census(const Session& session, const Selection& selection) {
    Pass pass(session, "surveying");
    const Workers<CensusWorker> workers = pass.add<CensusWorker>(
        [&] { return std::make_unique<CensusWorker>(session, selection); })();
    SampleCensus all = std::move(workers[0]->census);
    for (const auto& worker : std::span(workers).subspan(1)) {
        for (size_t i = 0; i < all.events.size(); i++) {
            all.events[i].samples += worker->census.events[i].samples;
            all.events[i].period += worker->census.events[i].period;
        }
        all.has_picked_samples |= worker->census.has_picked_samples;
        for (size_t i = 0; i < all.unseen.size(); i++)
            all.unseen[i] += worker->census.unseen[i];
    }
    all.missing_samples = estimate_missing_samples(session, all, pass.losses());
    return all;
}

Both<EventRate> rates_of(const EventPair& pair, Both<const Session*> sessions,
                         const Both<SampleCensus>& censuses) {
    Both<EventRate> rates;
    Both<bool> is_known{};
    for (const size_t side : {0U, 1U}) {
        if (pair[side] == nullptr)
            continue;
        const RecordedEvent& event = *pair[side];
        const SampleCensus::Event& counted = censuses[side].events[event.index];
        EventRate& rate = rates[side];
        rate.is_exact = counts_every_occurrence(event, counted);
        rate.missing_samples = censuses[side].missing_samples;
        is_known[side] = event.is_decoded() || rate.is_exact || counted.period > 0;
        if (!event.is_decoded() && counted.period > 0)
            rate.mean_period = ratio_of(counted.period, counted.samples);
    }
    for (const size_t side : {0U, 1U}) {
        if (pair[0] != nullptr && pair[1] != nullptr && !is_known[side])
            rates[side].mean_period = period_without_samples(pair[side]->attr, pair[1 - side]->attr,
                                                             rates[1 - side].mean_period);
    }
    set_spe_intervals(pair, sessions, rates);
    return rates;
}

}  // namespace perfx
