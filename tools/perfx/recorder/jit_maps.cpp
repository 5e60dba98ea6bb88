// SPDX-License-Identifier: GPL-2.0
#include "recorder/jit_maps.h"

#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path_walk.h"
#include "base/pending_file.h"
#include "base/proc_pids.h"
#include "perfdata/compress.h"
#include "recorder/mapped_files.h"
#include "symbols/jit_map.h"

namespace perfx {
namespace {

// Half of what a header's sections may take.
constexpr size_t most_packed_maps = 128 << 20;

// The map that a running process has open, even if that has been removed.
RegularFile map_held_by(int pid, const std::string& name) {
    const std::string descriptors = proc_directory(pid) + "/fd/";
    for (const std::string& number : list_directory(descriptors)) {
        std::error_code ignored;
        const std::string target =
            std::filesystem::read_symlink(descriptors + number, ignored).filename();
        if (target == name || target == name + " (deleted)")
            return open_regular(descriptors + number);
    }
    return {};
}

// A link is not followed: in a container, root can make one to any file of the host's.
RegularFile map_in(const std::string& directory, const std::string& name) {
    const auto end = walk_path(directory + name, {.follows_last_link = false});
    return end && end->file && S_ISREG(end->status.st_mode)
               ? open_regular(path_of_descriptor(end->file))
               : RegularFile();
}

}  // namespace

JitMaps::JitMaps() : started_(nanoseconds_now(CLOCK_REALTIME)), may_hold_(descriptors_to_spare()) {}

JitMaps::Process& JitMaps::watch(int pid, bool is_new) {
    Process& process = processes_[pid];
    process.has_code = true;
    process.has_exited = false;
    // One that is gone already was born during the run, or the run would have listed it. The
    // workload was born a moment before.
    constexpr uint64_t longest_start = 5'000'000'000;
    process.identity = {pid, {}, is_new ? started_ - longest_start : 0};
    if (geteuid() != 0)
        process.identity.user = geteuid();
    look(pid, process);
    return process;
}

bool JitMaps::notice_code(const MmapRecord& map, bool is_new_mapping) {
    const auto known = processes_.find(map.pid);
    const bool is_new = known == processes_.end() || !known->second.has_code;
    Process& process = is_new ? watch(map.pid, is_new_mapping) : known->second;
    if (!map.is_anonymous())
        process.file_mappings.insert(map.start);
    return is_new;
}

void JitMaps::notice_fork(int parent, int child) {
    const auto known = processes_.find(parent);
    if (known == processes_.end() || !known->second.has_code)
        return;
    Process& process = watch(child, true);
    process.parent = parent;
    process.file_mappings = known->second.file_mappings;
    // If it is gone already, it was most likely where its parent is.
    if (!process.directory && known->second.has_own_directory)
        process.has_own_directory = true;
}

void JitMaps::notice_exec(int pid) {
    if (const auto known = processes_.find(pid); known != processes_.end())
        known->second.has_code = false;
}

void JitMaps::notice_exit(int pid) {
    const auto known = processes_.find(pid);
    if (known == processes_.end())
        return;
    Process& process = known->second;
    process.has_exited = true;
    look(pid, process);
    // Holding the directory would keep its file system busy.
    if (std::exchange(process.directory, {}))
        may_hold_++;
}

Fd JitMaps::find_map(int pid, Process& process) const {
    const std::string name = fmt::format("perf-{}.map", process.identity.inner_pid);
    RegularFile file = process.directory ? map_in(path_of_descriptor(process.directory) + '/', name)
                       : !process.has_own_directory ? map_in("/tmp/", name)
                                                    : RegularFile();
    if (!file.fd && !process.map && !process.has_exited)
        file = map_held_by(pid, name);
    if (!file.fd)
        return {};
    if (const auto doubt = why_not_its_map(file.status, process.identity)) {
        process.refusal = fmt::format("/tmp/{} {}, so it is not stored", name, *doubt);
        return {};
    }
    return std::move(file.fd);
}

void JitMaps::look(int pid, Process& process) {
    if (const auto running = process.has_exited ? std::nullopt : identity_of_running(pid)) {
        process.identity = *running;
        if (may_hold_ > 0 && !process.directory && has_another_root(pid)) {
            if (auto end = walk_path(proc_directory(pid) + "/root/tmp/."))
                process.directory = std::move(end->file);
            process.has_own_directory = true;
            may_hold_ -= process.directory ? 1 : 0;
        }
    }
    if (Fd map = may_hold_ > 0 || process.map ? find_map(pid, process) : Fd()) {
        may_hold_ -= process.map ? 0 : 1;
        process.map = std::move(map);
    }
    if (!process.map && process.has_code && !process.has_exited)
        next_looks_.emplace(Clock::now() + (process.pause *= 2), pid);
}

void JitMaps::poll() {
    while (!next_looks_.empty() && next_looks_.begin()->first <= Clock::now()) {
        const int pid = next_looks_.extract(next_looks_.begin()).mapped();
        if (Process& process = processes_.at(pid); !process.has_exited)
            look(pid, process);
    }
}

std::vector<Error> JitMaps::store(const std::set<int>* sampled, KeptNames& names) {
    std::set<int> wanted;
    for (const auto& [pid, process] : processes_) {
        if (sampled != nullptr && !sampled->contains(pid))
            continue;
        for (int each = pid; each != 0 && wanted.insert(each).second;)
            each = processes_.at(each).parent;
    }

    std::vector<Error> problems;
    size_t room = most_packed_maps;
    for (const int pid : wanted) {
        Process& process = processes_.at(pid);
        look(pid, process);
        const Fd map = process.map ? std::move(process.map) : find_map(pid, process);
        const auto text = read_whole(open_regular(path_of_descriptor(map)));
        JitProcess& stored = names.jit_processes[pid];
        stored.identity = process.identity;
        if (!text && !process.refusal.empty())
            problems.emplace_back(process.refusal, "remove it, and have the process write its own");
        if (!text)
            continue;
        stored.file_mappings.assign(process.file_mappings.begin(), process.file_mappings.end());
        if (std::string packed = pack_frame(*text); packed.size() <= room)
            stored.packed_map = std::move(packed);
        else
            problems.emplace_back(
                fmt::format("the JIT map of process {} is too large to store", pid),
                "keep it where it is until the report");
        room -= stored.packed_map.size();
    }
    return problems;
}

}  // namespace perfx
