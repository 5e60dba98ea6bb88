// SPDX-License-Identifier: GPL-2.0
// The kernel threads that run handlers. A stock kernel can only count each of them whole.
#pragma once

#include <memory>

#include "live/irq/irq_counters.h"

namespace perfx {

struct IrqThread {
    int tid;
    int irq;
    // As far as the thread's name has room for it.
    std::string handler;
};

// Those that are not in `seen`, to which all processes are added.
std::vector<IrqThread> find_irq_threads(std::set<int>& seen);
std::vector<IrqThread> find_irq_threads();

// The IRQs that have a kernel thread for a part, or with forced threading all, of their work.
std::set<int> threaded_irqs();

std::unique_ptr<CounterSet> open_thread_counters(EventList list, const Target& target,
                                                 const IrqSelection& selection,
                                                 const Interrupts& interrupts,
                                                 const IrqCounting& how);

}  // namespace perfx
