// SPDX-License-Identifier: GPL-2.0
// The options with which `stat` and `record` choose their events.
#pragma once

#include "cmd/options.h"
#include "live/events/event_parser.h"

namespace perfx {

class EventOptions {
public:
    // -e, --pfm-events, --filter, --all-user and --all-kernel, which refer to this object.
    std::vector<Option> options();

    void add(std::string_view events);
    // For the tracepoints of the last add(). `option` is what the user typed.
    void add_filter(std::string_view option, const std::string& filter);
    void clear() { list_ = {}; }

    bool empty() const { return list_.events.empty(); }
    const Pmus& pmus() const { return parser_.pmus(); }
    EventList finish();

private:
    EventParser parser_;
    EventList list_;
    size_t last_added_ = 0;
    std::string levels_;
};

}  // namespace perfx
