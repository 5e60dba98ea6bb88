// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sys/interrupts.h"

namespace perfx {

// One sample of irq_handler_entry or irq_handler_exit.
struct HandlerEdge {
    bool entry;
    int irq;
    // Only an entry has it.
    std::string_view handler;
    // How many edges there have been, with this one. A jump means that some were lost.
    uint64_t sequence;
    // The counters at this moment.
    std::span<const uint64_t> values;
};

struct IrqTotals {
    // Interrupts, however many handlers each of them had.
    uint64_t calls = 0;
    // Those of `calls` that `values` does not cover.
    uint64_t missed = 0;
    std::vector<uint64_t> values;
};

// Turns one CPU's edges into totals for each IRQ.
class IrqPairing {
public:
    // `interrupts` tells which lines have several handlers of one name.
    explicit IrqPairing(const Interrupts& interrupts) : interrupts_(interrupts) {}

    void add(const HandlerEdge& edge);

    // Every edge up to `sequence` has been added or is lost.
    void caught_up(uint64_t sequence);

    std::map<int, IrqTotals> totals() const;
    uint64_t lost() const { return lost_; }

private:
    struct Line {
        IrqTotals totals;
        // The handlers of the latest interrupt, and what they have counted.
        std::vector<std::string> called;
        std::vector<uint64_t> latest;
        // After a loss, the next handler may be any of an interrupt's.
        bool in_step = true;
        bool spoilt = false;
    };

    void enter(const HandlerEdge& edge);
    void spoil(Line& line);

    const Interrupts& interrupts_;
    std::map<int, Line> lines_;
    // The IRQs whose handlers are running, innermost last.
    std::vector<int> open_;
    std::vector<uint64_t> previous_values_;
    uint64_t sequence_ = 0;
    uint64_t lost_ = 0;
};

}  // namespace perfx
