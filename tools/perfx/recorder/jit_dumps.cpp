// SPDX-License-Identifier: GPL-2.0
#include "recorder/jit_dumps.h"

#include <fmt/core.h>

#include "base/mapped_file.h"
#include "base/path_walk.h"
#include "base/pending_file.h"
#include "base/proc_pids.h"
#include "live/events/perf_clock.h"
#include "live/host/workload.h"
#include "perfdata/compress.h"
#include "recorder/mapped_files.h"
#include "symbols/jitdump_finder.h"

namespace perfx {
namespace {

// The file is often still empty, so it is not opened for reading yet.
Fd hold_jitdump(const MmapRecord& marker) {
    const auto held = [&](const std::string& way, bool is_link_of_the_kernel) {
        auto end = walk_path(way, {.follows_last_link = is_link_of_the_kernel});
        return end && end->file && S_ISREG(end->status.st_mode) &&
                       has_inode(end->status, marker.inode)
                   ? std::move(end->file)
                   : Fd();
    };
    const std::string process = proc_directory(marker.pid), path = path_of_jitdump(marker);
    for (const std::string& way : {fmt::format("{}/root{}", process, path), path}) {
        if (Fd file = held(way, false))
            return file;
    }
    // A dump that has been removed is still open in its process.
    for (const std::string& number : list_directory(process + "/fd")) {
        const std::string way = fmt::format("{}/fd/{}", process, number);
        if (struct stat status{};
            stat(way.c_str(), &status) == 0 && has_inode(status, marker.inode))
            return held(way, true);
    }
    return {};
}

}  // namespace

JitDumps::JitDumps(std::optional<clockid_t> clock)
    : clock_(clock), may_hold_(descriptors_to_spare() / 2) {}

void JitDumps::notice(const MmapRecord& marker, uint64_t time) {
    std::string path = path_of_jitdump(marker);
    if (std::ranges::any_of(dumps_, [&](const Dump& each) {
            return each.pid == marker.pid && each.inode == marker.inode && each.path == path &&
                   !each.has_ended;
        }))
        return;
    Fd file = may_hold_ > 0 ? hold_jitdump(marker) : Fd();
    may_hold_ -= file ? 1 : 0;
    dumps_.push_back({marker.pid, std::move(path), marker.inode, time, std::move(file)});
    parents_.emplace(marker.pid, 0);
}

void JitDumps::notice_fork(int parent, int child) {
    if (parents_.contains(parent))
        parents_[child] = parent;
}

void JitDumps::add_clock_reading() {
    constexpr size_t most_readings = 4096;
    if (readings_.size() == most_readings) {
        for (size_t i = 0; i < most_readings / 2; i++)
            readings_[i] = readings_[2 * i];
        readings_.resize(most_readings / 2);
        reading_period_ *= 2;
    }
    if (const auto reading = read_clocks(clock_))
        readings_.push_back(*reading);
    next_reading_ = Clock::now() + reading_period_;
}

// Holding the file would keep its file system busy. One that is too large for memory stays held.
void JitDumps::take(Dump& dump) {
    dump.has_ended = true;
    if (!dump.file)
        return;
    const RegularFile file = open_regular(path_of_descriptor(dump.file));
    if (file.size > may_take_)
        return;
    may_take_ -= file.size;
    dump.content = read_whole(file).value_or("");
    dump.file = {};
    may_hold_++;
}

void JitDumps::poll() {
    if (dumps_.empty() || Clock::now() < next_look_)
        return;
    next_look_ = Clock::now() + std::chrono::milliseconds(100);
    if (Clock::now() >= next_reading_)
        add_clock_reading();
    for (Dump& dump : dumps_) {
        if (!dump.has_ended && !is_process_alive(dump.pid))
            take(dump);
    }
}

std::vector<Error> JitDumps::store(const std::set<int>* processes,
                                   const std::vector<uint64_t>& addresses, KeptNames& names) {
    if (dumps_.empty())
        return {};
    add_clock_reading();
    names.clock_readings = readings_;

    std::set<int> wanted;
    for (const auto& [pid, parent] : parents_) {
        if (processes != nullptr && !processes->contains(pid))
            continue;
        for (int each = pid; each != 0 && wanted.insert(each).second;)
            each = parents_.at(each);
    }
    const auto is_sampled = [&](uint64_t start, uint64_t end) {
        const auto next = std::ranges::lower_bound(addresses, start);
        return processes == nullptr || (next != addresses.end() && *next < end);
    };

    std::vector<Error> problems;
    // A quarter of what a header's sections may take.
    size_t room = 64 << 20;
    for (Dump& each : dumps_) {
        if (!wanted.contains(each.pid)) {
            names.jit_dumps.push_back({each.pid, each.path, each.since, 0, 0, {}});
            continue;
        }
        if (each.file)
            each.content = read_whole(open_regular(path_of_descriptor(each.file))).value_or("");
        const auto dump = JitDump::parse(std::move(each.content));
        std::string packed = dump ? pack_frame(dump->condensed(is_sampled)) : "";
        if (packed.size() > room)
            packed = pack_frame(dump->condensed([](uint64_t, uint64_t) { return false; }));
        if (packed.empty() || packed.size() > room) {
            problems.emplace_back(
                fmt::format("the jitdump {} is not stored, as it {}", each.path,
                            dump ? "is too large" : "was out of reach, or has no header"),
                "the report will look for it at that path, or under --symfs");
            continue;
        }
        room -= packed.size();
        names.jit_dumps.push_back({each.pid, each.path, each.since, dump->bytes().size(),
                                   dump->damaged_bytes(), std::move(packed)});
    }
    return problems;
}

}  // namespace perfx
