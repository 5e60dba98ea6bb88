// SPDX-License-Identifier: GPL-2.0
// What is wrong with how an interval's interrupts were served.
#pragma once

#include "live/irq/handler_rows.h"
#include "live/irq/irq_affinity.h"

namespace perfx {

struct HandlerDiagnosis {
    // The IRQ's device, if that is on PCI.
    std::optional<IrqDevice> device;
    // Most of the handler's calls ran on another NUMA node than its device is on.
    bool is_remote = false;
    // No handler on the line claimed most of its interrupts.
    bool is_unclaimed = false;
};

// Returns a diagnosis for each row. `devices` is by IRQ, and `nodes` by CPU.
std::vector<HandlerDiagnosis> diagnose_handlers(const std::vector<HandlerRow>& rows,
                                                const std::map<int, IrqDevice>& devices,
                                                const std::map<int, int>& nodes);

}  // namespace perfx
