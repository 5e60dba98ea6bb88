// SPDX-License-Identifier: GPL-2.0
// Counting and sampling inside interrupt handlers, by the best method that the kernel offers.
//
// A patched kernel has IRQ-bound events, which count only while a chosen handler runs. On any other
// kernel, tracepoints on both sides of each handler sample the counters, and irq_pairing.h works
// out the differences. Without privileges there are only the call counts in /proc. Each method is
// a CounterSet, so `stat` and `irqtop` do not know which they have.
#pragma once

#include <memory>
#include <string_view>

#include "live/counting/counters.h"
#include "live/events/opener.h"
#include "live/irq/interrupts.h"

namespace perfx {

enum class IrqBackend { kernel, tracepoint };

std::string_view name_of(IrqBackend backend);

// Tries an IRQ-bound event on `cpu`. Throws if this process may not count there at all.
bool kernel_has_irq_events(int cpu, const IrqSelection& selection);

// Throws for an event that cannot count inside a handler, by either method.
void check_irq_event(const Event& event, std::string_view participle = "counted");

// Of all its sources together.
uint64_t total_irq_calls(const Fd& event);

struct IrqCounting {
    // For the tracepoint method. 0 is as large as is allowed and useful.
    size_t ring_pages = 0;
    // For CounterSet::handlers().
    bool detail = false;
    // Even a whole thread's counts are needed for each CPU.
    bool by_cpu = false;
    // How many times the usual rows the kernel's tables get.
    size_t room = 1;
};

std::unique_ptr<CounterSet> open_irq_counters(IrqBackend backend, Opener& opener,
                                              const Target& target, const IrqSelection& selection,
                                              const Interrupts& interrupts, const IrqCounting& how);

// The IRQs in `selection` that the kernel will not measure: NMIs, and those that only have a
// thread.
std::set<int> unmeasurable_irqs(const IrqSelection& selection, int cpu);

// On any kernel, with samples on both sides of each handler.
std::unique_ptr<CounterSet> open_tracepoint_irq_counters(Opener& opener, const Target& target,
                                                         const IrqSelection& selection,
                                                         const Interrupts& interrupts,
                                                         const IrqCounting& how);

// The unprivileged fallback: call counts from /proc, with no times.
std::unique_ptr<CounterSet> open_proc_counters(const Target& target);

}  // namespace perfx
