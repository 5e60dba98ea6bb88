// SPDX-License-Identifier: GPL-2.0
// Single calls of handlers, for people and for programs.
#pragma once

#include "model/event.h"
#include "model/handler_count.h"
#include "table/json.h"

namespace perfx {

class CallWriter {
public:
    // `events` are all that a call's counts can be of. `boot_time` is CLOCK_REALTIME less
    // CLOCK_MONOTONIC.
    CallWriter(std::vector<Event> events, uint64_t boot_time)
        : events_(std::move(events)), boot_time_(boot_time) {}

    // As in "14:03:07.123456  CPU 1  512us  irq 36 (nvme0q1)  in dd (4711)".
    std::string line(const HandlerCall& call, bool with_source) const;
    Json json(const HandlerCall& call) const;
    Json json(const std::vector<HandlerCall>& calls) const;

private:
    std::vector<Event> events_;
    uint64_t boot_time_;
};

}  // namespace perfx
