// SPDX-License-Identifier: GPL-2.0
// The events that sample loads and stores, on each kind of PMU that can.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "live/events/pmu.h"

namespace perfx {

struct MemRequest {
    bool loads = true;
    bool stores = true;
    // --ldlat. Without it, each PMU has perf's default.
    std::optional<unsigned> least_latency;
    // Arm SPE reports them only if its event asks.
    bool physical_addresses = false;
};

struct MemEvents {
    // "Intel PEBS" and the like, for a notice.
    std::string hardware;
    // Each is an argument for -e.
    std::vector<std::string> events;
};

// Nothing if no PMU samples memory accesses. Throws if one does, but not as requested.
std::optional<MemEvents> choose_mem_events(const Pmus& pmus, const MemRequest& request);

// The likely cause on this machine, as a clause.
std::string why_no_mem_events(const Pmus& pmus);
std::string why_no_spe();
// What to tell the user when, for that cause, a clock serves.
std::string timed_accesses_note(std::string_view cause);

// perf's names for `mem record -e`, such as ldlat-loads. Nothing for any other text.
std::optional<MemRequest> mem_event_named(std::string_view name);
// The name for every page fault, each with its physical address.
inline constexpr std::string_view page_faults_name = "mem-faults";
// What `mem record -e list` prints.
std::string list_mem_events(const Pmus& pmus);

}  // namespace perfx
