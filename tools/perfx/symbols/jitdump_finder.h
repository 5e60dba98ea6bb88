// SPDX-License-Identifier: GPL-2.0
// Finds a recording's jitdump files, and puts their times on the recording's clock.
//
// A JIT compiler announces its dump by mapping the file as executable. That mapping is the marker.
// The dump comes from the recording, or from the marker's path if it is not stored or has grown.
//
// A dump's times are of CLOCK_MONOTONIC or of the CPU's counter, and perf's default clock is
// neither. perfx's recordings have readings of all three. perf's have the scale of the counter, and
// with `-k mono` they need nothing. For the rest, the dump is taken to begin at its marker.
#pragma once

#include "perfdata/recording.h"
#include "symbols/loaded_object.h"
#include "symbols/locator.h"

namespace perfx {

bool is_jitdump_marker(const MmapRecord& map);
// The marker's path, also if the file has been deleted.
std::string path_of_jitdump(const MmapRecord& marker);

struct FoundJitDump {
    // Null if there is none.
    std::shared_ptr<const JitDump> dump;
    bool is_stored = false;
    // In order of time, which is on the recording's clock and not before the marker.
    std::vector<JitDump::Placement> placements;
    // Java reports a function some time after it has begun to run. So a placement in memory that
    // no other has used is moved earlier, by up to this many nanoseconds.
    uint64_t head_start = 0;
    // Why there is no dump, or why some of its names may be wrong.
    std::optional<Note> problem;
};

class JitDumpFinder {
public:
    using TimeMap = std::function<uint64_t(uint64_t)>;

    // Keeps the reference, and adds what is damaged in the dumps to the recording's losses.
    JitDumpFinder(Recording& recording, const SymbolSources& sources);

    // From the CPU's counter to perf's default clock.
    void set_counter_clock(TimeMap clock) { counter_clock_ = std::move(clock); }
    // `time` is the marker's. It is 0 for one from before the run.
    FoundJitDump find(const MmapRecord& marker, uint64_t time);

private:
    const StoredJitDump* stored_for(const MmapRecord& marker, uint64_t time) const;
    RegularFile open_on_disk(const MmapRecord& marker) const;
    FoundJitDump read(const MmapRecord& marker, const StoredJitDump* stored);
    TimeMap exact_clock(const JitDump& dump) const;
    TimeMap estimated_clock(const JitDump& dump, uint64_t marker_time) const;

    Recording& recording_;
    const Locator locator_;
    TimeMap counter_clock_;
    // By pid and path, and then by the time of the marker.
    std::map<std::pair<int, std::string>, std::map<uint64_t, const StoredJitDump*>> stored_;
    // What all dumps together may still take of memory.
    uint64_t bytes_left_ = largest_list_of_symbols;
    uint64_t placements_left_ = uint64_t{1} << 22;
};

// For a spec that has a dump.
Loaded load_jitdump(const ObjectSpec& spec);

}  // namespace perfx
