// SPDX-License-Identifier: GPL-2.0
// Stores the jitdump files of JIT compilers in the recording, with readings of their clocks.
//
// A dump may be in a container's file system, be removed, or be overwritten by the next process
// with that pid. So it is held from when its marker is seen, and read when its process or the run
// ends. The recording gets every function's name, but the code and lines of only the sampled ones.
#pragma once

#include <chrono>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "perfdata/kept_names.h"
#include "perfdata/records.h"

namespace perfx {

class JitDumps {
public:
    // `clock` is that of the records.
    explicit JitDumps(std::optional<clockid_t> clock);

    // For a marker; see jitdump_finder.h. `time` is 0 for one from before the run.
    void notice(const MmapRecord& marker, uint64_t time);
    // A child runs the code that its parent has compiled.
    void notice_fork(int parent, int child);
    void poll();
    bool empty() const { return dumps_.empty(); }

    // Unless `processes` is null, only those were sampled, at the sorted runtime `addresses`.
    // Returns why some dumps are left out.
    std::vector<Error> store(const std::set<int>* processes, const std::vector<uint64_t>& addresses,
                             KeptNames& names);

private:
    using Clock = std::chrono::steady_clock;

    struct Dump {
        int pid;
        std::string path;
        uint64_t inode;
        uint64_t since;
        // An O_PATH descriptor, until the content has been taken.
        Fd file;
        std::string content = {};
        bool has_ended = false;
    };

    void take(Dump& dump);
    void add_clock_reading();

    const std::optional<clockid_t> clock_;
    size_t may_hold_;
    // For the content of the dumps whose processes have ended.
    uint64_t may_take_ = 256 << 20;
    std::vector<Dump> dumps_;
    // The processes with a dump and their descendants, each with its parent among those, or 0.
    std::map<int, int> parents_;
    std::vector<ClockReading> readings_;
    Clock::duration reading_period_ = std::chrono::seconds(1);
    Clock::time_point next_reading_;
    Clock::time_point next_look_;
};

}  // namespace perfx
