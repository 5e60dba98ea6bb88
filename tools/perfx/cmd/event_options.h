// SPDX-License-Identifier: GPL-2.0
// The options with which `stat` and `record` choose their events.
#pragma once

#include "cmd/options.h"
#include "live/events/event_parser.h"

namespace perfx {

class EventOptions {
public:
    // -e, --pfm-events, --filter, -G, --all-user and --all-kernel, which refer to this object.
    std::vector<Option> options();

    void add(std::string_view events);
    // For the tracepoints of the last add(). `option` is what the user typed.
    void add_filter(std::string_view option, const std::string& filter);
    // Each event is then there once for each of the cgroups that `list` names.
    void repeat_for_cgroups(const std::string& list) { each_cgroup_ = list; }
    void clear() { list_ = {}; }

    bool empty() const { return list_.events.empty(); }
    bool has_cgroups() const { return !cgroups_.empty() || each_cgroup_; }
    const Pmus& pmus() const { return parser_.pmus(); }
    EventList finish();

private:
    // One -G, and how many events came before it.
    struct CgroupChoice {
        std::string names;
        size_t events;
    };

    void assign_cgroups();
    void repeat_events(const std::vector<std::string>& cgroups);

    EventParser parser_;
    EventList list_;
    size_t last_added_ = 0;
    std::string levels_;
    std::vector<CgroupChoice> cgroups_;
    std::optional<std::string> each_cgroup_;
};

}  // namespace perfx
