// SPDX-License-Identifier: GPL-2.0
// Stores the maps of JIT compilers in the recording.
//
// A process counts as a JIT once it maps code that no program backs, and so do its forks. It may
// write its map at any time, even as it exits, to a /tmp that ends with its container, and may
// remove it again. So this holds that directory from the start, and the map from when it appears,
// and reads the maps when the run ends.
#pragma once

#include <chrono>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "perfdata/kept_names.h"
#include "perfdata/records.h"

namespace perfx {

class JitMaps {
public:
    JitMaps();

    // For executable memory that holds no program's code. Returns whether the process is new.
    bool notice_code(const MmapRecord& map, bool is_new_mapping);
    void notice_fork(int parent, int child);
    void notice_exec(int pid);
    void notice_exit(int pid);
    // Looks for the maps that have yet to appear, less and less often.
    void poll();

    // Unless `sampled` is null, only for those processes and their ancestors. Returns why some
    // maps are left out.
    std::vector<Error> store(const std::set<int>* sampled, KeptNames& names);

private:
    using Clock = std::chrono::steady_clock;

    struct Process {
        ProcessIdentity identity;
        // The JIT that it was forked from, or 0.
        int parent = 0;
        std::set<uint64_t> file_mappings;
        bool has_code = true;
        bool has_exited = false;
        // Its /tmp, if that is not ours, and the last map that was found to be its own.
        Fd directory;
        bool has_own_directory = false;
        Fd map;
        // Why a map that was found is not used.
        std::string refusal;
        Clock::duration pause = std::chrono::milliseconds(5);
    };

    Process& watch(int pid, bool is_new);
    Fd find_map(int pid, Process& process) const;
    void look(int pid, Process& process);

    const uint64_t started_;
    size_t may_hold_;
    std::map<int, Process> processes_;
    std::multimap<Clock::time_point, int> next_looks_;
};

}  // namespace perfx
