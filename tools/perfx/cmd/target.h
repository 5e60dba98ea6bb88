// SPDX-License-Identifier: GPL-2.0
// What `stat` and `record` measure: their options for it, and how those meet the machine.
#pragma once

#include <optional>

#include "cmd/options.h"
#include "output/stat_report.h"
#include "sys/counters.h"
#include "sys/irq_counters.h"

namespace perfx {

struct TargetOptions {
    struct IrqArgument {
        std::string text;
        // It came with -I, not --irq.
        bool short_form;
    };

    // -a, -C, -p, -t and -i, which refer to this object.
    std::vector<Option> target_options();
    void set_backend(const std::string& name);
    // After parsing: settles what overrides what, and what no option means.
    void settle_target();

    bool watches_tasks() const { return !processes.empty() || !threads.empty(); }
    bool watches_cpus() const { return all_cpus || cpus; }
    bool watches_workload() const { return !watches_tasks() && !watches_cpus(); }

    Arguments command;
    // What the user should know about how the options were taken.
    std::vector<std::string> notes;

    bool all_cpus = false;
    std::optional<std::set<int>> cpus;
    std::vector<int> processes;
    std::vector<int> threads;
    bool inherit = true;

    std::vector<IrqArgument> irqs;
    std::optional<IrqBackend> backend;
};

// The CPUs, or the threads of -p and -t. A workload's own thread is the caller's to add.
Target find_target(const TargetOptions& options);

// The IRQs that -I names. With `maybe_interval`, perf's -I in this command takes milliseconds.
IrqReport select_handlers(const TargetOptions& options, const Interrupts& interrupts,
                          bool maybe_interval);

// Sets the method, and drops the IRQs that it cannot measure. Returns what to tell the user.
std::vector<std::string> choose_irq_method(const TargetOptions& options, int cpu,
                                           IrqReport& report);

// "a, b", or "none".
std::string handler_names(const std::vector<std::string>& handlers);

}  // namespace perfx
