// SPDX-License-Identifier: GPL-2.0
// The names in the vendors' manuals, as perf knows them.
//
// The build packs Linux's tools/perf/pmu-events into the binary, with a compressed table for each
// PMU of each CPU model. A table is unpacked when a name is first looked for in it, and then kept.
// The model is that of the PMU's own CPUs, or as in perf the one that PERF_CPUID names. An event is
// a list of terms like a sysfs alias, so the running kernel still says which bits those are.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "live/events/pmu.h"

namespace perfx {

// The views last as long as the program.
struct VendorEvent {
    // In lower case.
    std::string_view name;
    std::string_view terms;
    // A factor and its unit, as in "64Bytes", or nothing.
    std::string_view scale;
    bool is_deprecated;
    std::string_view description;
};

std::vector<VendorEvent> vendor_events(const Pmu& pmu);
// The case of `name` does not matter.
std::optional<VendorEvent> find_vendor_event(const Pmu& pmu, std::string_view name);

// The PMU that has this event on this model of CPU, whether or not the kernel provides that PMU.
// It is named without its number and "uncore_". The CPU's own has an empty name, unless the model
// is a hybrid.
std::optional<std::string_view> pmu_of_vendor_event(std::string_view name);

}  // namespace perfx
