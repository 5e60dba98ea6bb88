// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "live/events/open_errors.h"
#include "model/event.h"

namespace perfx {

// A kernel group in one scope. The first descriptor is its leader.
struct OpenGroup {
    CounterScope scope;
    std::vector<Fd> fds;
    // The events of the last descriptors. Those before them are a method's own.
    std::vector<size_t> events;

    size_t first_event_fd() const { return fds.size() - events.size(); }
};

struct OpenOptions {
    bool inherit = false;
    bool start_on_exec = false;
    // The events keep their own read_format, and end with the attrs that were opened.
    bool sampling = false;
    // The times in their records are on CLOCK_MONOTONIC.
    bool monotonic = false;
    // Bind the events to this interrupt source.
    std::optional<uint32_t> irq_source = {};
};

// Opens events with perf's fallbacks, and keeps the reason for each that it has to leave out.
class Opener {
public:
    // Fallbacks change the events in `list`, so that each is needed only once.
    explicit Opener(EventList& list) : list_(list) {}

    const EventList& list() const { return list_; }

    // How many descriptors the work takes, to tell the user if they run out.
    void expect_descriptors(size_t count) { expected_descriptors_ = count; }

    // Adds to `group` the `members` that can count in its scope. If they do not fit on the PMU
    // beside each other and what it has, leaves it as it was and returns false.
    bool add(OpenGroup& group, const std::vector<size_t>& members, const OpenOptions& options);

    // `group` as one kernel group, or if it is weak and does not fit, as several.
    std::vector<OpenGroup> open(const EventGroup& group, CounterScope scope,
                                const OpenOptions& options);

    // Opens an event that a method needs for itself, or throws.
    Fd open_helper(Event event, CounterScope scope, int leader) const;

    Error does_not_fit(const EventGroup& group) const;

    // Why, for each event that could not be opened anywhere.
    std::map<size_t, Error> unsupported() const;

private:
    Fd open_one(Event& event, CounterScope scope, int leader, const OpenOptions& options) const;
    void throw_if_fatal(int error, const Event& event, CounterScope scope) const;

    EventList& list_;
    size_t expected_descriptors_ = 0;
    std::map<size_t, Error> refused_;
    std::set<size_t> opened_;
};

}  // namespace perfx
