// SPDX-License-Identifier: GPL-2.0
// Open counters, whatever the method: reading them, and running a workload under them (run.h).
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "base/file.h"
#include "live/host/target.h"
#include "model/cost.h"
#include "model/event.h"
#include "model/handler_count.h"
#include "model/irq_sources.h"

namespace perfx {

// One event's total on one CPU or thread, since counting began.
struct CounterValue {
    size_t event = 0;
    int cpu = -1;
    int thread = -1;
    // Of an IRQ-bound event, there is a value for each IRQ that fired, and one without an IRQ
    // that has only the times.
    std::optional<int> irq = {};
    uint64_t value = 0;
    uint64_t enabled = 0;
    uint64_t running = 0;
    uint64_t calls = 0;
    // Those of `calls` that `value` does not cover.
    uint64_t missed = 0;
    // A part of `value`.
    NotOwn not_own = {};
};

struct ChainDepths;

// One open event, as whoever works out its cost sees it.
struct Metered {
    const Fd* fd;
    // -1 if it follows a thread everywhere.
    int cpu;
    // As it was opened.
    Attr attr;
    // Each is needed only where the kernel cannot count them.
    std::function<uint64_t()> samples = {};
    std::function<uint64_t()> side_band_records = {};
    // The others whose counts its samples hold.
    std::vector<Attr> members = {};
    // It leads a group that counts, of this many.
    size_t group_size = 0;

    // Of one of the user's own events: the event, and what it has counted so far.
    const Event* event = nullptr;
    std::function<uint64_t()> count = {};
    const ChainDepths* chains = nullptr;

    // If it follows a thread: that thread with the event's index in its list, and for how long the
    // thread and its children have run on `cpu`.
    std::pair<int, size_t> follows = {-1, 0};
    std::function<uint64_t()> task_time = {};
};

// Open events, as the loop that runs a workload sees them.
class Measurement {
public:
    virtual ~Measurement() = default;

    virtual void enable() = 0;
    virtual void disable() = 0;
    // The workload, if there is one, runs too.
    virtual void started() {}

    // Call drain() whenever one of these is readable, and at the latest after poll_timeout().
    virtual std::vector<int> wakeup_fds() const { return {}; }
    virtual std::optional<std::chrono::nanoseconds> poll_timeout() const { return std::nullopt; }
    virtual void drain() {}
    // It can take no more, so the run should end.
    virtual bool is_full() const { return false; }
};

// A set of open counters, by any method.
class CounterSet : public Measurement {
public:
    virtual std::vector<CounterValue> read() = 0;
    virtual std::vector<Metered> metered(const EventList& list) = 0;
    // Of IRQ-bound events that were opened with detail.
    virtual std::vector<HandlerCount> handlers() { return {}; }
    // Since the last time. Call it after handlers().
    virtual CallNews take_calls() { return {}; }
    // What the hooks around handlers have cost each CPU since the start, also for the sources that
    // were not chosen.
    virtual std::map<int, CostPart> hook_cost() { return {}; }
    virtual uint64_t lost_records() const { return 0; }
    virtual bool has_filled_a_buffer() const { return false; }
};

}  // namespace perfx
