// SPDX-License-Identifier: GPL-2.0
// How `record -I` gets only the samples that are inside chosen handlers, by each method.
//
// A patched kernel drops the others, and names the source in each sample. A BPF program drops them
// too, and writes a record with the source just before each that it lets through. With tracepoints
// all samples reach the buffer, among the handlers' entries and exits. A method's own records come
// from events that have the role handler_edge, which share the buffers and are never recorded.
#pragma once

#include <memory>

#include "live/events/samplers.h"
#include "live/irq/irq_counters.h"
#include "perfdata/records.h"

namespace perfx {

// A call that was as slow as was asked for. Its times are on the clock of the samples.
struct SlowSpan {
    int source;
    // A thread's call can move between CPUs, and any other cannot.
    size_t buffer;
    int tid;
    uint64_t start;
    uint64_t end;
    // Without the handlers that interrupted it.
    uint64_t duration = 0;
};

class HandlerSampling {
public:
    virtual ~HandlerSampling() = default;

    // Adds the method's own events to the user's, before configure_sampling().
    virtual void add_events(EventList& list) = 0;
    // After configure_sampling().
    virtual void adjust_events(EventList& /*list*/) {}
    // Once they are open.
    virtual void connect(const EventList& list, Samplers& samplers) = 0;
    virtual void turn(bool /*on*/) {}

    // Takes each of a buffer's samples in turn. Returns the source if it is one to keep.
    virtual std::optional<int> source_of_record(size_t buffer, const Record& record) = 0;
    // Takes every other record. Returns whether it was the method's own.
    virtual bool take_own_record(size_t /*buffer*/, const Record& /*record*/) { return false; }
    // Some of the buffer's records were lost.
    virtual void forget(size_t /*buffer*/) {}

    // Those that have ended since the last time.
    std::vector<SlowSpan> take_slow_calls() { return std::exchange(slow_calls_, {}); }
    // As CounterSet::hook_cost(), apart from the method's own records.
    virtual std::map<int, CostPart> hook_cost() const { return {}; }

protected:
    std::vector<SlowSpan> slow_calls_;
};

struct SamplingNeeds {
    std::set<int> cpus;
    // Otherwise the PMU's overflows are ordinary interrupts.
    bool has_nmis = true;
    // In nanoseconds, or 0 if no slow calls are wanted.
    uint64_t slower_than = 0;
};

// `events` are the user's. `choice` learns what only trying can tell.
std::unique_ptr<HandlerSampling> open_handler_sampling(HandlerChoice& choice,
                                                       const std::vector<Event>& events,
                                                       const SamplingNeeds& needs);

}  // namespace perfx
