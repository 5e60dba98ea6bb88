// SPDX-License-Identifier: GPL-2.0
// What a recorder was pointed at: whole CPUs, or the threads of one workload.
//
// perf.data has no field for that. perf's index of ids says which thread and CPU each event was
// opened on. Without one, the recorder's command line tells. A recording with neither is taken to
// be of whole CPUs if it has samples of the idle task.
#pragma once

#include <set>

#include "analysis/session/session.h"

namespace perfx {

struct RecordedScope {
    // Every thread was sampled while it ran on the CPUs.
    bool is_of_cpus = false;
    // The CPUs that it was limited to. Empty if it had them all.
    std::set<int> cpus;
    // Every name that one of its threads had.
    std::set<std::string, std::less<>> thread_names;
    // Each process that began during the recording, and the programs that it ran.
    std::map<int, std::set<std::string>> new_processes;
    // The threads that began during the recording, with those processes' first ones.
    std::set<int> new_threads;
    // Whether every process that it names began during the recording.
    bool has_only_new_processes = false;
};

// Reads all the records, as the history keeps no list of these.
RecordedScope find_recorded_scope(const Session& session);

}  // namespace perfx
