// SPDX-License-Identifier: GPL-2.0
// The patched kernel's own figures for what an event costs.
#pragma once

#include <linux/perf_overhead.h>
#include <optional>
#include <vector>

#include "base/file.h"

namespace perfx {

// False if this kernel cannot account for it.
bool ask_for_overhead(const Fd& event);

// Since it was asked for, for each CPU that has any.
std::vector<perf_overhead_row> read_overhead(const Fd& event);

// Of an IRQ-bound event, in nanoseconds for each interrupt.
struct HookCost {
    // However many events there are.
    double shared;
    double own;
};

// Nothing unless the event is on its PMU just now.
std::optional<HookCost> time_irq_hooks(const Fd& event);

}  // namespace perfx
