// SPDX-License-Identifier: GPL-2.0
// What the running kernel's IRQ-bound events can do, found by trying.
#pragma once

#include <set>

#include "model/irq_sources.h"

namespace perfx {

// Tries an IRQ-bound event on `cpu`. Throws if this process may not count there at all.
bool kernel_has_irq_events(int cpu, const IrqSelection& selection);

// The IRQs in `selection` that the kernel will not measure: NMIs, and those that only have a
// thread.
std::set<int> unmeasurable_irqs(const IrqSelection& selection, int cpu);

}  // namespace perfx
