// SPDX-License-Identifier: GPL-2.0
// Checks `mem record` and `mem report` against the patterns of access_patterns.h.
//
// A sample is the pattern's if its instruction is in one of the known loops. What is then asked of
// its address, level and physical address is always a share, never every sample: an interrupt can
// evict a line, a sibling thread shares the cache, and a PMU now and then loses a field.
#pragma once

#include <string_view>

#include "live/selftest/access_patterns.h"
#include "live/selftest/check.h"
#include "live/selftest/test_machine.h"

namespace perfx {

std::vector<Check> check_memory(TestMachine& machine);

// Samples that are alike, as a row of `mem report` has them. What is unknown is 0.
struct SampledAccess {
    double samples = 1;
    uint64_t ip = 0;
    uint64_t address = 0;
    uint64_t physical = 0;
    std::string level = "N/A";
    double latency = 0;
};

struct PatternRecording {
    AccessTruth truth;
    std::vector<SampledAccess> accesses;
    // Samples that the kernel said it had dropped.
    double lost = 0;

    // `report_json` has the keys addr, symbol_daddr, mem, local_weight and perhaps phys_daddr.
    static PatternRecording from_report(AccessTruth truth, std::string_view report_json);
};

// Where page faults stand in for the hardware, on the pattern `touches`.
CheckedFigures judge_fault_addresses(const PatternRecording& touches);
CheckedFigures judge_data_addresses(const PatternRecording& misses, const PatternRecording& hits,
                                    bool has_stores);
// With `has_system_cache`, a flushed line may stay in a cache that lies before the memory.
CheckedFigures judge_data_levels(const PatternRecording& misses, const PatternRecording& hits,
                                 bool has_system_cache);
CheckedFigures judge_physical_addresses(const PatternRecording& recording);

}  // namespace perfx
