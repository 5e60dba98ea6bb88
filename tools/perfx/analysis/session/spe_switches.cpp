// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/spe_switches.h"

#include "analysis/session/chunk_reader.h"
#include "base/parallel.h"

namespace perfx {
namespace {

struct Seen {
    int cpu;
    uint64_t time;
    // The thread that ran until then, if it is known, and the one that runs from then on.
    std::optional<std::pair<int, int>> before;
    std::pair<int, int> after;
};

std::optional<Seen> read_switch(const Record& record, const EventSet& events) {
    const bool is_wide = record.type == PERF_RECORD_SWITCH_CPU_WIDE,
               is_start = record.type == PERF_RECORD_ITRACE_START;
    if (!is_wide && !is_start && record.type != PERF_RECORD_SWITCH)
        return std::nullopt;
    const RecordOrigin origin = events.origin_of(record);
    if (origin.size == 0 || origin.cpu < 0)
        return std::nullopt;
    const std::pair own(origin.pid, origin.tid);
    const bool is_out = !is_start && (record.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
    // A thread's own trace stops when it leaves, so what follows is still its own.
    if (!is_out || !is_wide)
        return Seen{origin.cpu, origin.time, is_out ? std::optional(own) : std::nullopt, own};
    ByteReader in = record.body();
    return Seen{origin.cpu, origin.time, own, {in.read<int32_t>(), in.read<int32_t>()}};
}

}  // namespace

ContextSwitches::ContextSwitches(const Recording& recording, unsigned jobs) {
    const Scan& scan = recording.scan;
    if (!scan.record_counts.contains(PERF_RECORD_SWITCH) &&
        !scan.record_counts.contains(PERF_RECORD_SWITCH_CPU_WIDE) &&
        !scan.record_counts.contains(PERF_RECORD_ITRACE_START))
        return;
    std::vector<std::vector<Seen>> seen(scan.chunks.size());
    std::vector<std::optional<ChunkReader>> readers(jobs);
    parallel_for(seen.size(), jobs, [&](size_t i, unsigned worker) {
        ChunkReader& reader =
            readers[worker] ? *readers[worker] : readers[worker].emplace(recording);
        reader.for_each_record(scan.chunks[i], [&](const Record& record, uint64_t) {
            if (const auto found = read_switch(record, recording.events))
                seen[i].push_back(*found);
        });
    });

    for (std::vector<Seen>& some : seen) {
        for (const Seen& each : std::exchange(some, {})) {
            std::vector<Switch>& switches = by_cpu_[each.cpu];
            if (switches.empty() && each.before)
                switches.push_back({0, each.before->first, each.before->second});
            // Both sides of a switch report it.
            if (switches.empty() || switches.back().tid != each.after.second ||
                switches.back().time > each.time)
                switches.push_back({each.time, each.after.first, each.after.second});
        }
    }
    for (auto& [cpu, switches] : by_cpu_) {
        if (!std::ranges::is_sorted(switches, {}, &Switch::time))
            std::ranges::stable_sort(switches, {}, &Switch::time);
    }
}

ContextSwitches::Turn ContextSwitches::at(int cpu, uint64_t time) const {
    const auto found = by_cpu_.find(cpu);
    if (found == by_cpu_.end())
        return {};
    const std::vector<Switch>& switches = found->second;
    const auto later = std::ranges::upper_bound(switches, time, {}, &Switch::time);
    const uint64_t until = later != switches.end() ? later->time : UINT64_MAX;
    return later == switches.begin() ? Turn{.until = until}
                                     : Turn{later[-1].pid, later[-1].tid, later[-1].time, until};
}

}  // namespace perfx
