// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <deque>

#include "live/events/opener.h"
#include "live/events/trace_ring.h"
#include "live/host/target.h"
#include "model/irq_sources.h"
#include "perfdata/events.h"

namespace perfx {

struct SamplerOptions {
    // 0 is as large as is allowed and useful.
    size_t ring_pages = 0;
    size_t trace_pages = 0;
    // One buffer for each thread, not for each CPU. Such events cannot be inherited.
    bool per_thread = false;
    // The user's events wait for enable(), even if the target starts on exec.
    bool delayed = false;
    // Bind all events but the tracker to these, with the kernel's IRQ-bound events.
    std::optional<IrqSelection> bound_to;
    // The groups that these events lead sample whole CPUs, even if the target is threads.
    std::set<size_t> on_whole_cpus = {};
};

// Open sampling events, and the buffers that they share.
class Samplers {
public:
    struct Buffer {
        Buffer(const OpenGroup& first, bool is_traced)
            : cpu(first.scope.cpu),
              thread(first.scope.thread),
              has_trace(is_traced),
              owner(first.fds[0]) {}

        // -1 if it is a thread's.
        int cpu;
        // The owner's, or -1 if that watches a whole CPU.
        int thread;
        bool has_trace;
        const Fd& owner;
        std::optional<Ring> ring;
        std::optional<TraceRing> trace;
        std::vector<const OpenGroup*> groups;
    };

    // `list` is from configure_sampling(), and ends with the attrs that the kernel took.
    Samplers(EventList& list, const Target& target, const SamplerOptions& options);

    // Why, for each event that could not be opened anywhere. If there are any, nothing else works.
    const std::map<size_t, Error>& unsupported() const { return unsupported_; }
    // In the order of the list.
    const std::vector<RecordedEvent>& events() const { return events_; }
    // Those with a trace come first.
    std::deque<Buffer>& buffers() { return buffers_; }

    // The tracker comes first and by itself, so that nothing escapes while what was already
    // running is described.
    void enable_tracker();
    void enable();
    void disable();
    void disable_tracker();
    bool is_enabled() const { return is_enabled_; }
    // For the events that write one buffer's trace. They do nothing while the others are disabled.
    void stop_trace(const Buffer& buffer);
    void resume_trace(const Buffer& buffer);

    // Readable when a buffer is half full. Call acknowledge() before draining.
    int wakeup_fd() const { return wakeups_.get(); }
    void acknowledge() const;

    struct Reading {
        uint64_t value = 0;
        // The records that did not fit so far, or 0 if the kernel cannot say.
        uint64_t lost = 0;
        // For an event that follows a thread, it is how long that and its children have run on the
        // event's CPU.
        uint64_t time_running = 0;
    };
    // Of an event that was opened with `attr` from configure_sampling(). One that reads a group
    // gives its leader's.
    static Reading read(const Fd& event, const Attr& attr);

private:
    void open(Opener& opener, const EventGroup& group, const Target& target);
    void keep_events_with_their_threads(const Target& target);
    void assign_buffers();
    void map_rings();
    void control_trace(const Buffer& buffer, unsigned long request);
    void connect();
    void control(Event::Role role, unsigned long request);
    bool starts_on_exec(Event::Role role) const;

    EventList& list_;
    const SamplerOptions options_;
    const bool start_on_exec_;
    bool is_enabled_ = false;
    std::vector<OpenGroup> groups_;
    std::vector<Fd> uninherited_;
    std::map<size_t, Error> unsupported_;
    std::vector<RecordedEvent> events_;
    std::deque<Buffer> buffers_;
    Fd wakeups_;
};

}  // namespace perfx
