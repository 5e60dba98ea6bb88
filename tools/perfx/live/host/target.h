// SPDX-License-Identifier: GPL-2.0
// The running machine as procfs, sysfs and tracefs show it, and the processes that perfx starts or
// watches. Nothing in this folder opens an event. This header says which CPUs or threads to
// measure.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <sys/types.h>
#include <vector>

namespace perfx {

// What the user asked to measure, before it has met the machine.
struct TargetRequest {
    bool watches_tasks() const { return !processes.empty() || !threads.empty() || user; }
    bool watches_cpus() const { return all_cpus || cpus; }
    bool watches_workload() const { return !watches_tasks() && !watches_cpus(); }

    // The workload, if there is one.
    std::vector<std::string> command;
    bool all_cpus = false;
    std::optional<std::set<int>> cpus;
    std::vector<int> processes;
    std::vector<int> threads;
    // The processes that this user has at the start.
    std::optional<uid_t> user;
    bool inherit = true;
};

// What to count on: threads if there are any, and else whole CPUs.
struct Target {
    std::set<int> cpus;
    std::vector<int> threads;
    bool all_cpus = false;
    // Count the threads' children too.
    bool inherit = false;
    // The threads' counters start when they call exec, and not at enable().
    bool start_on_exec = false;
};

// Finds the CPUs, or the threads of -p and -t. A workload's own thread is the caller's to add.
Target find_target(const TargetRequest& request);

// The processes of that user which this one may watch, but for this one and its children.
std::vector<int> processes_of_user(uid_t user);

}  // namespace perfx
