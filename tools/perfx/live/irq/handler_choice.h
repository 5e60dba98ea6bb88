// SPDX-License-Identifier: GPL-2.0
// Which interrupt handlers to measure, and by which method.
#pragma once

#include "live/irq/irq_counters.h"

namespace perfx {

// What the user asked for with -I, --irq and --backend.
struct HandlerRequest {
    struct Argument {
        std::string text;
        // It came with -I, not --irq.
        bool short_form;
    };

    bool empty() const { return arguments.empty(); }

    std::vector<Argument> arguments;
    // Nothing means the best that the kernel offers.
    std::optional<IrqBackend> backend;
};

// Finds the sources that the request names. With `maybe_interval`, perf's -I in this command takes
// milliseconds, and an error says so.
HandlerChoice select_handlers(const HandlerRequest& request, const Interrupts& interrupts,
                              bool maybe_interval);

// Sets the method, and drops the IRQs that it cannot measure. Returns what to tell the user.
std::vector<std::string> choose_irq_method(const HandlerRequest& request, int cpu,
                                           HandlerChoice& choice);

// "a, b", or "none".
std::string handler_names(const std::vector<std::string>& handlers);

}  // namespace perfx
