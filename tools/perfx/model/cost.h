// SPDX-License-Identifier: GPL-2.0
// What measuring cost the machine. All times are in nanoseconds.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace perfx {

// Recordings store these numbers. A reader adds up those that it does not know.
enum class CostKind : uint32_t {
    samples = 0,
    multiplexing = 1,
    side_band = 2,
    irq_hooks = 3,
    counted_hits = 4
};

struct CostPart {
    uint64_t count = 0;
    // By the kernel.
    uint64_t measured = 0;
    // The rest, from a calibration.
    uint64_t estimated = 0;

    uint64_t total() const { return measured + estimated; }
    CostPart& operator+=(const CostPart& other) {
        count += other.count;
        measured += other.measured;
        estimated += other.estimated;
        return *this;
    }
};

// Since the start.
struct CostTotals {
    uint64_t elapsed = 0;
    // What the cost is a share of: the time of the CPUs, or that of the tasks and the tool.
    uint64_t cpu_time = 0;
    uint64_t tool = 0;
    // Of all kinds, but its count is of samples alone.
    CostPart kernel;
};

struct Cost {
    // Otherwise the kernel cannot measure, and all but the tool's time is an estimate.
    bool is_measured = false;
    // How many whole CPUs were watched, or 0 for tasks.
    uint32_t cpu_count = 0;
    CostTotals totals;
    // The CPU is -1 if it is not known.
    std::map<std::pair<int, CostKind>, CostPart> parts;
    // The totals at some moments. The last is the end.
    std::vector<CostTotals> history;
    // What is known to cost something that could not be estimated, each in a few words.
    std::vector<std::string> left_out;

    // Of --max-cost, in millionths of a CPU's time. 0 is none.
    uint32_t budget = 0;
    uint32_t rate_changes = 0;
};

}  // namespace perfx
