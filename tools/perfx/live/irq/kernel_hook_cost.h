// SPDX-License-Identifier: GPL-2.0
// What the patched kernel's hooks cost.
//
// The kernel times its hooks around an empty handler of each kind: with no event, with one that has
// not chosen the handler, and with one that has. That is done before the run and on a spare CPU,
// with events like the real ones. Each CPU counts the calls that go through its hooks.
#pragma once

#include <array>
#include <linux/perf_irq.h>

#include "live/counting/counters.h"

namespace perfx {

class KernelHookCost {
public:
    // An open IRQ-bound event.
    struct Bound {
        const Fd* fd;
        int cpu;
        // The PERF_IRQ_SELECT_* that it has.
        uint32_t flags;
        const Event* event;
    };

    KernelHookCost(std::vector<Bound> events, const IrqSelection& selection);

    // Counts from now on, until stop().
    void start();
    void stop() { at_end_ = passed(); }
    // By CPU.
    std::map<int, CostPart> read() const;

private:
    static constexpr size_t kinds = PERF_IRQ_KIND_VECTOR + 1;

    // In nanoseconds for one call.
    struct Price {
        double hook = 0;
        double unchosen = 0;
        double chosen = 0;
    };
    using Prices = std::array<Price, kinds>;
    // The calls of each kind, and then the context switches.
    using Passed = std::map<int, std::array<uint64_t, kinds + 1>>;

    Prices time_hooks(const Bound& like, const IrqSelection& selection, int cpu) const;
    Passed passed() const;

    std::vector<Bound> events_;
    // The other kinds' hooks are off while only hard handlers are chosen.
    size_t kinds_in_use_;
    // For each of the events.
    std::vector<Prices> prices_;
    Passed at_start_;
    std::optional<Passed> at_end_;
};

}  // namespace perfx
