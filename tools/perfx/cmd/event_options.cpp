// SPDX-License-Identifier: GPL-2.0
#include "cmd/event_options.h"

#include <fmt/core.h>

#include "live/events/event_terms.h"
#include "live/events/required_leaders.h"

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

EventList EventOptions::finish() {
    if (levels_.find('u') != std::string::npos && levels_.find('k') != std::string::npos)
        throw UsageError("--all-user and --all-kernel leave nothing to count", "choose one");
    for (Event& event : list_.events) {
        if (!levels_.empty()) {
            event.levels_chosen = false;
            apply_modifiers("", levels_, event);
        }
    }
    add_required_leaders(list_, pmus());
    return std::move(list_);
}

}  // namespace perfx
