// SPDX-License-Identifier: GPL-2.0
// Plain values that the code for the running kernel and the code for recordings share: events,
// interrupt sources, costs, losses and advice. This header has the events.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/attr.h"

namespace perfx {

// A figure that the tool supplies itself, with no counter.
enum class ToolEvent { none, duration, user_time, system_time };

// One thing to count, on one PMU.
struct Event {
    // A recorder adds events of its own: one for the records of threads and mappings, and two
    // that mark where interrupt handlers begin and end.
    enum class Role { user, tracker, handler_edge };

    std::string name;
    Attr attr{};
    std::string unit;
    double scale = 1;
    std::string filter;
    // Unless it is empty, the event counts only the tasks in this cgroup and those below it.
    std::string cgroup;
    ToolEvent tool = ToolEvent::none;
    Role role = Role::user;
    // "system:name", if it is one.
    std::string tracepoint;
    // The terms that matter only to sampling, such as period and call-graph.
    std::map<std::string, std::string> settings;

    // Events with the same number are one figure, as are the boxes of an uncore unit.
    size_t row = 0;
    // Where it can count, if not everywhere. Of an uncore event, a CPU for each unit.
    std::optional<std::set<int>> cpus;
    // Events of different hardware PMUs cannot share a group. Empty for software.
    std::string hardware;
    bool uncore = false;
    // It writes a hardware trace.
    bool aux = false;
    // That trace is Arm SPE's, the one kind that can be recorded.
    bool spe = false;
    // The value is a level, not a count that grows.
    bool snapshot = false;
    // :P, as precise as the PMU allows.
    bool max_precise = false;
    // :S, its samples hold its group's counts.
    bool reads_group = false;
    // The user chose the privilege levels, or host and guest, so no fallback may change them.
    bool levels_chosen = false;
    bool guest_chosen = false;
    // The bits of the config that the user's terms gave, even as 0.
    uint64_t chosen_config = 0;

    bool is_software(perf_sw_ids id) const {
        return attr.type == PERF_TYPE_SOFTWARE && attr.config == id && tool == ToolEvent::none;
    }
    bool is_clock() const { return perfx::is_clock(attr) && tool == ToolEvent::none; }
    bool counts_on(int cpu) const { return cpu < 0 || uncore || !cpus || cpus->contains(cpu); }
};

// Events that are on the PMU at the same time. Most groups have one member.
struct EventGroup {
    std::vector<size_t> members;
    // :W, split it if it does not fit.
    bool weak = false;
};

struct EventList {
    std::vector<Event> events;
    std::vector<EventGroup> groups;
};

// The fields of `attr` that are not zero, one to a line, for -v.
std::string describe(const Attr& attr);

}  // namespace perfx
