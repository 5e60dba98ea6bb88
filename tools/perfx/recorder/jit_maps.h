// SPDX-License-Identifier: GPL-2.0
// Stores the maps of JIT compilers in the recording.
//
// A process counts as a JIT once it maps code that no program backs, and so do its forks. It may
// write its map at any time, even as it exits, to a /tmp that ends with its container. It may
// remove the map again, and the next process with that pid may overwrite it. So this holds the
// directory from the start, looks at the map ten times a second, and takes it when the process
// ends, calls exec or outlives the run.
#pragma once

#include <chrono>
#include <set>

#include "base/error.h"
#include "base/regular_file.h"
#include "perfdata/kept_names.h"
#include "perfdata/records.h"

namespace perfx {

class JitMaps {
public:
    // `clock` is that of the records.
    explicit JitMaps(std::optional<clockid_t> clock);

    // Both return whether there is a new JIT process. The first is for executable memory that holds
    // no program's code.
    bool notice_code(const MmapRecord& map, bool is_new_mapping);
    bool notice_fork(int parent, int child);
    void notice_exec(int pid, uint64_t time);
    void notice_exit(int pid, int thread, uint64_t time);
    void poll();

    // Unless `sampled` is null, only for those processes and their ancestors. Returns why some
    // maps are left out.
    std::vector<Error> store(const std::set<int>* sampled, KeptNames& names);

private:
    using Clock = std::chrono::steady_clock;

    struct Process {
        ProcessIdentity identity;
        // When that was read, in nanoseconds since 1970.
        uint64_t identified = 0;
        // The JIT that it was forked from, or 0.
        int parent = 0;
        std::set<uint64_t> file_mappings;
        // The time of the latest exit of a thread, once the first thread has exited.
        std::optional<uint64_t> exiting;

        // Its /tmp, if that is not ours, and the last map that was found to be its own.
        bool has_own_directory = false;
        Fd directory;
        RegularFile map;
        uint64_t looks = 0;
        // A small map's text when it was last seen.
        std::string last_text;

        // All of its maps that have been taken, as one zstd frame, and why one was not.
        std::string packed;
        std::optional<Error> problem;
    };

    Process& watch(int pid, bool is_new);
    void identify(int pid, Process& process);
    void look(int pid, Process& process, std::optional<uint64_t> ended);
    void take(int pid, Process& process, std::optional<uint64_t> ended);

    const std::optional<clockid_t> clock_;
    const uint64_t started_;
    size_t may_hold_;
    // Half of what a header's sections may take.
    size_t room_ = 128 << 20;
    std::map<int, Process> processes_;
    // Those whose maps have yet to be taken.
    std::set<int> watched_;
    Clock::time_point next_look_;
    Clock::duration pause_ = std::chrono::milliseconds(2);
};

}  // namespace perfx
