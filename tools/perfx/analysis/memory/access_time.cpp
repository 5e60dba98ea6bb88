// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/access_time.h"

namespace perfx {
namespace {

class AccessTimeWorker {
public:
    static constexpr Feed feed = Feed::accesses;

    AccessTimeWorker(const Session& session, const Selection& selection)
        : event_(event_that_times_accesses(session.recording())),
          resolver_(session, selection.needs_symbols()),
          filter_(selection, session) {}

    void take(const Sample& sample) {
        if (!sample.event->times_accesses() ||
            is_clock(sample.event->attr) != is_clock(event_->attr) ||
            !filter_.picks_sample(sample, resolver_))
            return;
        const Finding finding = TimedAccess::of(sample.data_src).finding;
        if (finding == Finding::unreadable_code && sample.cpu_mode() == PERF_RECORD_MISC_KERNEL)
            time.in_unreadable_kernel += sample.period;
        AccessTime::Part& part = time.parts[static_cast<size_t>(finding)];
        part.samples++;
        part.period += sample.period;
    }

    AccessTime time;

private:
    const RecordedEvent* const event_;
    Resolver resolver_;
    Filter filter_;
};

}  // namespace

AccessTime& AccessTime::operator+=(const AccessTime& more) {
    in_unreadable_kernel += more.in_unreadable_kernel;
    for (size_t i = 0; i < parts.size(); i++) {
        parts[i].samples += more.parts[i].samples;
        parts[i].period += more.parts[i].period;
    }
    return *this;
}

AccessTime::Part AccessTime::between(Finding first, Finding last) const {
    Part sum;
    for (auto i = static_cast<size_t>(first); i <= static_cast<size_t>(last); i++) {
        sum.samples += parts[i].samples;
        sum.period += parts[i].period;
    }
    return sum;
}

const RecordedEvent* event_that_times_accesses(const Recording& recording) {
    const auto& events = recording.events.all();
    const auto found = std::ranges::find_if(events, &RecordedEvent::times_accesses);
    return found != events.end() ? &*found : nullptr;
}

Pending<AccessTime> sum_access_time(Pass& pass, const Selection& selection) {
    const auto with_the_rest = std::make_shared<Selection>(selection);
    with_the_rest->only_accesses = false;
    const auto pending = pass.add<AccessTimeWorker>([&pass, with_the_rest] {
        return std::make_unique<AccessTimeWorker>(pass.session(), *with_the_rest);
    });
    return [with_the_rest, pending] {
        AccessTime all;
        for (const auto& worker : pending())
            all += worker->time;
        return all;
    };
}

}  // namespace perfx
