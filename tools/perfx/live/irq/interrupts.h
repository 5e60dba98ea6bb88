// SPDX-License-Identifier: GPL-2.0
// The machine's interrupts, and how -I names them.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/irq_sources.h"

namespace perfx {

struct Interrupt {
    // In the order in which they are called. A shared line has several.
    std::vector<std::string> handlers;
    // What /proc/interrupts calls it instead of its number, as with arm64's "IPI1".
    std::string label;
    // By CPU, where it has had any.
    std::map<int, uint64_t> counts;
};

struct OtherInterrupt {
    std::string description;
    std::map<int, uint64_t> counts;
};

// How many calls lie between two readings of one of the kernel's counters. Those have 32 bits, and
// start again when an IRQ is made anew.
uint64_t calls_between(uint64_t before, uint64_t now);

struct Interrupts {
    std::map<int, Interrupt> irqs;
    // By source: the softirqs, and x86's vectors.
    std::map<int, Interrupt> fixed;
    // The other rows of /proc/interrupts, such as "NMI".
    std::map<std::string, OtherInterrupt> others;

    static Interrupts parse(std::string_view proc_interrupts, std::string_view proc_softirqs = {});
    // From procfs alone, which is quick.
    static Interrupts counts_now();
    // With sysfs too, whose names are not ambiguous and which has the IRQs that /proc hides.
    static Interrupts now();

    uint64_t calls_since(const Interrupts& before, int source, int cpu) const;
};

// Adds what `text` names: a list of numbers, ranges, handlers' names and patterns, or "all";
// any of those after "thread:"; a softirq after "softirq:"; and x86's vectors.
// `maybe_interval`: it came with -I, which in perf takes milliseconds.
void select_irqs(std::string_view text, bool maybe_interval, const Interrupts& interrupts,
                 IrqSelection& selection);

}  // namespace perfx
