// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cmd/options.h"
#include "output/stat_report.h"
#include "sys/event.h"
#include "sys/irq_counters.h"

namespace perfx {

// What the command line of `stat` asks for, checked against itself.
struct StatOptions {
    struct IrqArgument {
        std::string text;
        // It came with -I, not --irq.
        bool short_form;
    };

    EventList list;
    Arguments command;
    // What the user should know about how the options were taken.
    std::vector<std::string> notes;

    bool all_cpus = false;
    std::optional<std::set<int>> cpus;
    std::vector<int> processes;
    std::vector<int> threads;
    bool inherit = true;

    std::vector<IrqArgument> irqs;
    bool per_irq = false;
    std::optional<IrqBackend> backend;
    size_t ring_pages = 0;

    // 0 is for ever.
    size_t repeat = 1;
    bool sync = false;
    std::optional<std::chrono::milliseconds> interval;
    std::optional<size_t> interval_count;
    std::optional<std::chrono::milliseconds> delay;
    std::optional<std::chrono::milliseconds> timeout;

    StatFormat format;
    bool per_cpu = false;
    bool scale = true;
    bool verbose = false;
    std::optional<std::string> output;
    bool append = false;
    std::optional<int> log_fd;

    bool watches_tasks() const { return !processes.empty() || !threads.empty(); }
    bool watches_cpus() const { return all_cpus || cpus; }
    bool watches_workload() const { return !watches_tasks() && !watches_cpus(); }
};

StatOptions parse_stat_options(const Arguments& arguments);

}  // namespace perfx
