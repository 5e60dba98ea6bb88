// SPDX-License-Identifier: GPL-2.0
// The machine's interrupts, and how -I names them.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

struct Interrupt {
    // In the order in which they are called. A shared line has several.
    std::vector<std::string> handlers;
    // What /proc/interrupts calls it instead of its number, as with arm64's "IPI1".
    std::string label;
    // By CPU.
    std::map<int, uint64_t> counts;
};

struct Interrupts {
    std::map<int, Interrupt> irqs;
    // The rows of /proc/interrupts that are no IRQ, such as "LOC", with their descriptions.
    std::map<std::string, std::string> others;

    static Interrupts parse(std::string_view proc_interrupts);
    // From /proc/interrupts alone, which is quick.
    static Interrupts counts_now();
    // With sysfs too, whose names are not ambiguous and which has the IRQs that /proc hides.
    static Interrupts now();
};

// The IRQs that have a kernel thread for a part, or with forced threading all, of their work.
std::set<int> threaded_irqs();

struct IrqSelection {
    // Also those that come into being later.
    bool all = false;
    std::set<int> numbers;

    bool contains(int irq) const { return all || numbers.contains(irq); }
};

// Adds what `text` names: a list of numbers, ranges, handlers' names and patterns, or "all".
// `maybe_interval`: it came with -I, which in perf takes milliseconds.
void select_irqs(std::string_view text, bool maybe_interval, const Interrupts& interrupts,
                 IrqSelection& selection);

}  // namespace perfx
