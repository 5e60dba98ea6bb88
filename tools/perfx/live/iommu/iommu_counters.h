// SPDX-License-Identifier: GPL-2.0
// One AMD IOMMU's counters, taking turns among more devices than they can watch at once.
#pragma once

#include <array>
#include <chrono>

#include "base/file.h"
#include "live/events/pmu.h"

namespace perfx {

// Each is per second, or nothing if it had no turn.
struct DeviceRates {
    enum Figure { transactions, hits, misses, walks, remaps, figures };

    std::array<std::optional<double>, figures> rates;
    // The part of the time for which they were counted.
    double share = 0;
};

struct IommuReading {
    size_t counters = 0;
    // Transactions per second, with no filter.
    std::optional<double> total;
    std::map<uint16_t, DeviceRates> by_requester;
};

// A counter is read only after it was stopped, and runs for a fraction of a second from zero. So
// no driver can count it twice, and it neither wraps nor carries.
class IommuCounters {
public:
    using Clock = std::chrono::steady_clock;

    // Throws if they may not be used.
    IommuCounters(Pmu pmu, std::chrono::nanoseconds interval);

    // While they are stopped.
    void watch(const std::set<uint16_t>& requesters);

    void start();
    void stop();
    Clock::time_point next_turn() const { return next_turn_; }
    void take_turn();

    // While they are stopped: of the `seconds` since the last time.
    IommuReading read(double seconds);

private:
    struct Slot {
        uint16_t requester;
        size_t source;
    };
    struct Batch {
        std::vector<Fd> fds;
        std::vector<Slot> slots;
        // As of the last read.
        std::vector<uint64_t> values;
        uint64_t enabled = 0;
        uint64_t running = 0;
    };

    Fd open(size_t source, std::optional<uint16_t> requester, int leader, bool pinned) const;
    size_t count_free_counters() const;
    void make_batches();

    Pmu pmu_;
    std::chrono::nanoseconds interval_;
    std::vector<Attr> sources_;
    size_t counters_;
    size_t batch_size_;
    std::set<uint16_t> requesters_;
    std::vector<Batch> batches_;
    Batch total_;
    size_t current_ = 0;
    Clock::time_point next_turn_ = Clock::time_point::max();
};

}  // namespace perfx
