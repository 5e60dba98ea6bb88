// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <vector>

#include "live/counting/counters.h"
#include "live/events/opener.h"

namespace perfx {

// Ordinary counters, on threads or on CPUs.
class PlainCounters : public CounterSet {
public:
    PlainCounters(Opener& opener, const Target& target, OpenOptions options = {});

    void enable() override;
    void disable() override;
    std::vector<CounterValue> read() override;
    std::vector<Metered> metered(const EventList& list) override;

protected:
    const std::vector<OpenGroup>& groups() const { return groups_; }

private:
    std::vector<OpenGroup> groups_;
    bool threads_start_on_exec_;
    bool are_inherited_;
    // The events whose driver miscounts if they are read while they run.
    std::set<size_t> read_when_stopped_;
    bool is_enabled_ = false;
    bool has_cgroups_ = false;
    // With cgroups, the reading that later ones count from.
    std::vector<CounterValue> at_start_;
};

// Reads a value for each of the group's events.
std::vector<CounterValue> read_counts(const OpenGroup& group);

}  // namespace perfx
