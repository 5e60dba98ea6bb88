// SPDX-License-Identifier: GPL-2.0
// The names in CPU vendors' manuals, from libpfm4. That library has its own copy of
// <linux/perf_event.h>, so this interface does without the kernel's types.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace perfx {

struct VendorEncoding {
    uint32_t type;
    uint64_t config;
    uint64_t config1;
    uint64_t config2;
    bool exclude_user;
    bool exclude_kernel;
};

struct VendorEvent {
    std::string name;
    std::string description;
};

// Nothing if this CPU has no event of that name. Throws if it has, but the rest is wrong.
std::optional<VendorEncoding> encode_vendor_event(const std::string& name);

// This CPU's events, one for each unit mask, spelt as perf does: "event.mask".
std::vector<VendorEvent> vendor_events();

}  // namespace perfx
