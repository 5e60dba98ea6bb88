// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cmd/target_options.h"
#include "live/counting/run.h"
#include "model/event.h"
#include "output/views/stat_report.h"

namespace perfx {

// What the command line of `stat` asks for, checked against itself.
struct StatOptions : TargetRequest {
    EventList list;
    // What the user should know about how the options were taken.
    std::vector<std::string> notes;

    HandlerRequest irqs;
    bool per_irq = false;
    bool histogram = false;
    size_t ring_pages = 0;

    // 0 is for ever.
    size_t repeat = 1;
    bool sync = false;
    // Shell commands to run before and after each run, or empty.
    std::string before, after;
    Timing timing;

    // It is read before the output is opened, which may be the same file.
    std::optional<StatBaseline> baseline;
    // In percent.
    std::optional<double> fail_above;

    StatFormat format;
    Places::Kind places = Places::Kind::none;
    bool lists_runs = false;
    bool scale = true;
    bool cost = false;
    bool verbose = false;
    std::optional<std::string> output;
    bool append = false;
    std::optional<int> log_fd;
};

// Counts as the options say, and returns the exit status.
int run_stat(StatOptions options);

}  // namespace perfx
