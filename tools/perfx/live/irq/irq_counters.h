// SPDX-License-Identifier: GPL-2.0
// Counting and sampling inside interrupt handlers, by the best method that the kernel offers.
//
// A patched kernel has IRQ-bound events, which count only while a chosen handler runs. On any other
// kernel, BPF programs on both sides of each handler do the same. Where BPF is refused, tracepoints
// there sample the counters, and irq_pairing.h works out the differences. Without privileges there
// are only the call counts in /proc. Each method is a CounterSet, so `stat` and `irqtop` do not
// know which they have. Each also measures its own part of a count, so that it can be taken out.
#pragma once

#include <memory>
#include <string_view>

#include "live/counting/counters.h"
#include "live/events/opener.h"
#include "live/irq/interrupts.h"

namespace perfx {

enum class IrqBackend { kernel, bpf, tracepoint };

std::string_view name_of(IrqBackend backend);

struct HandlerChoice {
    IrqSelection selection;
    // The names of each IRQ's handlers, whether or not it is selected.
    std::map<int, std::vector<std::string>> handlers = {};
    IrqBackend backend = IrqBackend::kernel;
    // The user named the method, so no other may serve.
    bool is_forced = false;
    // If tracepoints serve because BPF was refused.
    std::string why_not_bpf = {};
    // A thread's figures are of all that it did, as the method cannot see its handler's calls.
    bool has_whole_threads = false;

    // Goes on with tracepoints, or throws `refusal` if BPF was asked for by name.
    void do_without_bpf(const Error& refusal);
};

// Throws for an event that cannot count inside a handler, by any method.
void check_irq_event(const Event& event, std::string_view participle = "counted");

struct IrqCounting {
    // For each CPU's records. 0 is as large as is allowed and useful.
    size_t ring_pages = 0;
    // For CounterSet::handlers(), with the softirqs' waits and a histogram of the first event.
    bool detail = false;
    // With `detail`: of every event.
    bool all_histograms = false;
    // How many times the usual rows the kernel's tables get.
    size_t room = 1;
    // These two are for CounterSet::take_calls(). They need `detail`, and a clock as first event.
    uint64_t slower_than = 0;
    bool by_task = false;
};

// Calibrates too. `choice` learns what only trying can tell.
std::unique_ptr<CounterSet> open_irq_counters(HandlerChoice& choice, Opener& opener,
                                              const Target& target, const Interrupts& interrupts,
                                              const IrqCounting& how);

// The methods. Each throws if it cannot be had, and BPF then throws BpfRefused.
std::unique_ptr<CounterSet> open_kernel_irq_counters(Opener& opener, const Target& target,
                                                     const IrqSelection& selection,
                                                     const Interrupts& interrupts,
                                                     const IrqCounting& how);
std::unique_ptr<CounterSet> open_bpf_irq_counters(Opener& opener, const Target& target,
                                                  HandlerChoice& choice,
                                                  const Interrupts& interrupts,
                                                  const IrqCounting& how);
std::unique_ptr<CounterSet> open_tracepoint_irq_counters(Opener& opener, const Target& target,
                                                         const IrqSelection& selection,
                                                         const Interrupts& interrupts,
                                                         const IrqCounting& how);

// Call counts from /proc, with no times: the unprivileged fallback, and all that is known of the
// interrupts that no method can see.
std::unique_ptr<CounterSet> open_proc_counters(const Target& target, const Interrupts& interrupts);

}  // namespace perfx
