// SPDX-License-Identifier: GPL-2.0
// The threads that keep the kernel's rings from filling. They only copy, and take none of the
// recorder's locks, so they never wait for parsing, refining, compression or the output.
//
// Each ring has a Spool (spool.h), which one drainer fills and the collector empties. placement.h
// says where the drainers run, and urgency.h how they get the CPU. The kernel wakes the collector
// too, and tells only the one that looks first. So a ring is also emptied if its drainer cannot
// run, as beside a real-time task, or could not be started.
//
// A drainer's thread owns nothing but the filling side of its spools. All else here is fixed once
// start() has returned, or is atomic. Every method is for the collector's thread.
#pragma once

#include <deque>
#include <latch>
#include <thread>

#include "live/events/samplers.h"
#include "recorder/drain/spool.h"

namespace perfx {

class Drainers {
public:
    // `trim` is for the rings of records, and may be null.
    Drainers(Samplers& samplers, const Spool::Trim& trim);
    Drainers(const Drainers&) = delete;
    Drainers& operator=(const Drainers&) = delete;
    ~Drainers() { stop(); }

    // Returns once the threads have their priority. They run on `cpus`, and together hold at most
    // `descriptors`. `realtime_priority` is the user's, or 0.
    void start(const std::set<int>& cpus, size_t descriptors, int realtime_priority);
    void stop();

    // By the index of the buffer. Those that have a trace come first.
    Spool& ring(size_t buffer) { return rings_[buffer]; }
    Spool& trace(size_t buffer) { return traces_[buffer]; }
    const Backlog& backlog() const { return backlog_; }
    // What the kernel has written and the collector has not taken.
    uint64_t waiting_bytes() const;

    // One of these is readable when there is much to collect. Call acknowledge() after any wait.
    std::vector<int> wakeup_fds() const;
    void acknowledge();

private:
    struct Drainer {
        std::set<int> cpus;
        std::vector<size_t> buffers;
        Fd wakeups;
        // The collector writes to this eventfd to wake it.
        Fd bell;
        std::thread thread;
    };

    bool connect(Drainer& drainer) const;
    bool is_filling(size_t buffer) const;
    void fill(size_t buffer);
    void run(const Drainer& drainer, int realtime_priority);

    Samplers& samplers_;
    Backlog backlog_;
    std::deque<Spool> rings_;
    std::deque<Spool> traces_;
    // The drainers write to this eventfd when they have filled a block.
    Fd has_blocks_;
    std::optional<std::latch> ready_;
    std::atomic<bool> is_ending_ = false;
    std::deque<Drainer> drainers_;
};

}  // namespace perfx
