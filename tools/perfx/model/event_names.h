// SPDX-License-Identifier: GPL-2.0
// The events that have the same name on every machine.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/event.h"

namespace perfx {

struct GenericEvent {
    std::string_view name;
    std::string_view other_name;
    uint32_t type;
    uint64_t config;
    ToolEvent tool = ToolEvent::none;
};

// The hardware, software and tool events.
std::span<const GenericEvent> generic_events();

// One spelling of each cache event.
std::vector<std::string> cache_event_names();

// One of either kind, in any of perf's spellings.
std::optional<GenericEvent> find_generic_event(std::string_view name);

// The code in "r1a8" or "r0x1a8".
std::optional<uint64_t> parse_raw_event(std::string_view name);

}  // namespace perfx
