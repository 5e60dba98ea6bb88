// SPDX-License-Identifier: GPL-2.0
// What `stat` counts on, once the options have met the machine.
#pragma once

#include <optional>
#include <string>

#include "cmd/stat_options.h"
#include "cmd/stat_printer.h"
#include "live/counting/counters.h"

namespace perfx {

// As the report's heading has it.
std::string describe_target(const StatOptions& options);

// The IRQs that -I names, and the method for them.
IrqReport find_irqs(const StatOptions& options, const Target& target, const Interrupts& interrupts,
                    StatPrinter& printer);

// Notes what came and went during a run, since its counts are then not what the heading says.
void note_cpu_changes(const Target& target, const std::vector<CounterValue>& counts,
                      double elapsed_ns, StatPrinter& printer);
void note_irq_changes(IrqReport& report, StatPrinter& printer);

}  // namespace perfx
