// SPDX-License-Identifier: GPL-2.0
// One AMD IOMMU's counters, taking turns among more devices than they can watch at once.
//
// Each event of each device is a slot. The slots are packed into batches, which are perf groups
// that fill the free counters, and one batch runs at a time. The unfiltered total is pinned beside
// them. A counter is read only after it was stopped, and runs for a fraction of a second from
// zero. So no driver can count it twice, and it neither wraps nor carries.
//
// If the machine was too idle for mask_trial.h, the mask's meaning is a guess. A second pinned
// counter then watches a device that does not exist, until the first traffic decides.
#pragma once

#include <array>
#include <chrono>

#include "live/events/perf_fd.h"
#include "live/iommu/iommu_events.h"

namespace perfx {

// Each is per second, or nothing if it had no turn.
struct DeviceRates {
    // `huge` is those of the hits and misses that were of huge mappings.
    enum Figure { transactions, hits, misses, walks, remaps, huge, figures };

    std::array<std::optional<double>, figures> rates;
    // The part of the time for which they were counted.
    double share = 0;

    // The part of the IOTLB's lookups that are this figure, or nothing without a lookup.
    std::optional<double> of_lookups(Figure figure) const;
};

struct IommuReading {
    size_t counters = 0;
    // Per second, with no filter.
    std::optional<double> total;
    std::optional<double> invalidations;
    std::map<uint16_t, DeviceRates> by_requester;
    // Nothing while there has been no traffic to try it on.
    std::optional<MaskMeaning> mask;
    // The interval ran with the wrong guess at the mask, so its devices have no rates.
    bool had_wrong_mask = false;
    // The counters that others have pinned.
    size_t held = 0;
    // The kernel made our batches take turns with others' events.
    bool is_shared = false;
};

class IommuCounters {
public:
    using Clock = std::chrono::steady_clock;

    // How long the trial of the mask may delay the start on an idle machine.
    static constexpr std::chrono::milliseconds trial_timeout{20};

    // Throws if they may not be used. `mask` is the result of try_mask(), which the first runs.
    IommuCounters(const Pmu& pmu, std::chrono::nanoseconds interval);
    IommuCounters(Pmu pmu, std::chrono::nanoseconds interval, std::optional<MaskMeaning> mask);

    // While they are stopped. If the requesters `come_first`, the unfiltered figures give way
    // where that saves taking turns.
    void watch(const std::set<uint16_t>& requesters, bool come_first = false);

    void start();
    void stop();
    Clock::time_point next_turn() const { return next_turn_; }
    void take_turn();

    // While they are stopped: of the `seconds` since the last time.
    IommuReading read(double seconds);

private:
    struct Slot {
        // Nothing for no filter.
        std::optional<uint16_t> requester;
        size_t source;
    };
    struct Batch {
        std::vector<Fd> fds;
        std::vector<Slot> slots;
        GroupReading last;

        // What it counted since the last time. That has no values if it never ran.
        GroupReading read();
    };

    Batch open(std::vector<Slot> slots, bool pinned) const;
    size_t count_free_counters() const;
    bool look_for_free_counters();
    void make_batches();
    void read_pinned(IommuReading& reading);
    void read_batches(double seconds, IommuReading& reading);

    Pmu pmu_;
    std::chrono::nanoseconds interval_;
    std::vector<Event> events_;
    std::optional<size_t> told_counters_;
    size_t counters_;
    size_t free_;
    MaskMeaning mask_;
    bool is_mask_known_;
    std::set<uint16_t> requesters_;
    bool requesters_come_first_ = false;
    std::vector<Batch> batches_;
    Batch pinned_;
    size_t current_ = 0;
    Clock::time_point next_turn_ = Clock::time_point::max();
};

}  // namespace perfx
