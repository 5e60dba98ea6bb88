// SPDX-License-Identifier: GPL-2.0
// libpfm4's names for events, which serve where perf's tables (vendor_events.h) have no such name.
// That library has its own copy of <linux/perf_event.h>, so this interface does without the
// kernel's types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace perfx {

struct LibpfmEncoding {
    uint32_t type;
    uint64_t config;
    uint64_t config1;
    uint64_t config2;
    bool exclude_user;
    bool exclude_kernel;
};

struct LibpfmEvent {
    std::string name;
    std::string description;
};

// Nothing if this CPU has no event of that name. Throws if it has, but the rest is wrong.
std::optional<LibpfmEncoding> encode_libpfm_event(const std::string& name);

// This CPU's events, one for each unit mask, spelt as perf does: "event.mask".
std::vector<LibpfmEvent> libpfm_events();

}  // namespace perfx
