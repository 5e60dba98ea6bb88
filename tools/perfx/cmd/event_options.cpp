// SPDX-License-Identifier: GPL-2.0
#include "cmd/event_options.h"

#include <fmt/core.h>
#include <utility>

#include "base/text.h"
#include "live/events/event_terms.h"
#include "live/events/required_leaders.h"
#include "live/host/cgroups.h"

namespace perfx {

std::vector<Option> EventOptions::options() {
    // clang-format off
    return {
        {'e', "event", events_value, "what to measure; see `perfx list`",
         [&](Text t) { add(t); }},
        {0, "pfm-events", events_value, "the same as -e, which takes libpfm4's names too",
         [&](Text t) { add(t); }},
        {0, "filter", "FILTER", "take only these hits of the last -e's tracepoints",
         [&](Text t) { add_filter("--filter", t); }},
        {'G', "cgroup", "NAMES", "only the tasks in a cgroup: one for all the -e before it, or one for each",
         [&](Text t) { cgroups_.push_back({t, list_.events.size()}); }},
        {0, "all-user", "", "measure in user space only",
         [&](Text) { levels_ += "u"; }},
        {0, "all-kernel", "", "measure in the kernel only",
         [&](Text) { levels_ += "k"; }},
    };
    // clang-format on
}

void EventOptions::add(std::string_view events) {
    last_added_ = list_.events.size();
    parser_.parse(events, list_);
}

void EventOptions::add_filter(std::string_view option, const std::string& filter) {
    const auto events = std::span(list_.events).subspan(last_added_);
    if (events.empty() || events.back().attr.type != PERF_TYPE_TRACEPOINT)
        throw UsageError(fmt::format("{} has no tracepoint before it", option),
                         "write -e irq:irq_handler_entry --filter 'irq == 30'");
    for (Event& event : events) {
        if (event.attr.type == PERF_TYPE_TRACEPOINT)
            event.filter =
                event.filter.empty() ? filter : fmt::format("({}) && ({})", event.filter, filter);
    }
}

// An empty name leaves its event in no cgroup. The events that one name expands to have one name.
void EventOptions::assign_cgroups() {
    size_t first = 0;
    for (const auto& [list, events_before] : cgroups_) {
        const size_t end = events_before > first ? events_before : list_.events.size();
        const bool is_for_all = list.find(',') == std::string::npos;
        size_t start = 0;
        for (std::string name; first < std::min(end, list_.events.size()); first++) {
            Event& event = list_.events[first];
            if (start == 0 || (!is_for_all && event.row != list_.events[first - 1].row)) {
                const size_t comma = std::min(list.find(',', start), list.size());
                name = trim(std::string_view(list).substr(std::min(start, comma),
                                                          comma - std::min(start, comma)));
                start = comma + 1;
            }
            event.cgroup = event.tool == ToolEvent::none ? name : "";
        }
        if (start < list.size())
            throw UsageError(
                fmt::format("-G {} has more cgroups than there are events for it", list),
                "repeat the event, as in -e cs,cs -G a,b; `stat` also has "
                "--for-each-cgroup");
    }
}

void EventOptions::repeat_events(const std::vector<std::string>& cgroups) {
    const EventList once = std::exchange(list_, {});
    size_t rows = 0;
    for (const Event& event : once.events)
        rows = std::max(rows, event.row + 1);
    for (size_t i = 0; i < cgroups.size(); i++) {
        for (EventGroup group : once.groups) {
            for (size_t& member : group.members)
                member += list_.events.size();
            list_.groups.push_back(std::move(group));
        }
        for (Event event : once.events) {
            event.row += i * rows;
            event.cgroup = cgroups[i];
            list_.events.push_back(std::move(event));
        }
    }
}

EventList EventOptions::finish() {
    if (each_cgroup_ && !cgroups_.empty())
        throw UsageError("-G and --for-each-cgroup both choose the cgroups", "give one of them");
    if (levels_.find('u') != std::string::npos && levels_.find('k') != std::string::npos)
        throw UsageError("--all-user and --all-kernel leave nothing to count", "choose one");
    for (Event& event : list_.events) {
        if (!levels_.empty()) {
            event.levels_chosen = false;
            apply_modifiers("", levels_, event);
        }
    }
    assign_cgroups();
    add_required_leaders(list_, pmus());
    // The kernel schedules a group as a whole.
    for (const EventGroup& group : list_.groups) {
        std::string shared;
        for (const size_t member : group.members)
            shared = shared.empty() ? list_.events[member].cgroup : shared;
        for (const size_t member : group.members)
            list_.events[member].cgroup = shared;
    }
    if (each_cgroup_)
        repeat_events(cgroups_named(*each_cgroup_));
    return std::move(list_);
}

}  // namespace perfx
