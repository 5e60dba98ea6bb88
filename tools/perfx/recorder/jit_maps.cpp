// SPDX-License-Identifier: GPL-2.0
#include "recorder/jit_maps.h"

#include <bit>
#include <fcntl.h>
#include <filesystem>
#include <fmt/core.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/path_walk.h"
#include "base/pending_file.h"
#include "base/proc_pids.h"
#include "live/events/perf_clock.h"
#include "live/host/workload.h"
#include "perfdata/compress.h"
#include "recorder/mapped_files.h"
#include "symbols/jit_map.h"

namespace perfx {
namespace {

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

bool is_same_map(const struct stat& a, const struct stat& b) {
    return is_same_file(a, b) && a.st_size == b.st_size &&
           nanoseconds_of(a.st_ctim) == nanoseconds_of(b.st_ctim);
}

}  // namespace

JitMaps::JitMaps(std::optional<clockid_t> clock)
    : clock_(clock), started_(nanoseconds_now(CLOCK_REALTIME)), may_hold_(descriptors_to_spare()) {}

JitMaps::Process& JitMaps::watch(int pid, bool is_new) {
    Process& process = processes_[pid];
    watched_.insert(pid);
    process.exiting.reset();
    process.looks = 0;
    // Most write their first lines at once.
    pause_ = std::chrono::milliseconds(2);
    next_look_ = std::min(next_look_, Clock::now() + pause_);
    // One that is gone already was born during the run, or the run would have listed it. The
    // workload was born a moment before.
    constexpr uint64_t longest_start = 5'000'000'000;
    process.identity = {pid, {}, is_new ? started_ - longest_start : 0};
    if (geteuid() != 0)
        process.identity.user = geteuid();
    identify(pid, process);
    return process;
}

void JitMaps::identify(int pid, Process& process) {
    const auto running = identity_of_running(pid);
    if (!running)
        return;
    process.identity = *running;
    process.identified = nanoseconds_now(CLOCK_REALTIME_COARSE);
    // A first thread that has exited has no root directory.
    int thread = pid;
    for (const int other : is_alive(pid) ? std::vector<int>() : threads_of(pid))
        thread = other;
    if (!has_another_root(thread))
        return;
    process.has_own_directory = true;
    auto end = may_hold_ > 0 || process.directory
                   ? walk_path(proc_directory(thread) + "/root/tmp/.")
                   : std::nullopt;
    if (end && !std::exchange(process.directory, std::move(end->file)))
        may_hold_--;
}

bool JitMaps::notice_code(const MmapRecord& map, bool is_new_mapping) {
    const bool is_new = !watched_.contains(map.pid);
    Process& process = is_new ? watch(map.pid, is_new_mapping) : processes_.at(map.pid);
    if (!map.is_anonymous())
        process.file_mappings.insert(map.start);
    return is_new;
}

bool JitMaps::notice_fork(int parent, int child) {
    if (!watched_.contains(parent))
        return false;
    Process& process = watched_.contains(child) ? processes_.at(child) : watch(child, true);
    process.parent = parent;
    const Process& origin = processes_.at(parent);
    process.file_mappings.insert(origin.file_mappings.begin(), origin.file_mappings.end());
    // If it is gone already, it was most likely where its parent is.
    process.has_own_directory |= origin.has_own_directory && process.identified == 0;
    return true;
}

void JitMaps::notice_exec(int pid, uint64_t time) {
    if (watched_.contains(pid))
        take(pid, processes_.at(pid), time);
}

void JitMaps::notice_exit(int pid, int thread, uint64_t time) {
    if (!watched_.contains(pid))
        return;
    Process& process = processes_.at(pid);
    if (thread == pid || process.exiting)
        process.exiting = std::max(time, process.exiting.value_or(0));
    // Other threads can outlive the first.
    if (process.exiting && !is_process_alive(pid))
        take(pid, process, process.exiting);
}

// `ended` is the time after which the process can no longer have written it.
void JitMaps::look(int pid, Process& process, std::optional<uint64_t> ended) {
    const std::string name = fmt::format("perf-{}.map", process.identity.inner_pid);
    const std::string directory =
        process.directory ? path_of_descriptor(process.directory) + '/' : "/tmp/";
    const bool is_within_reach = process.directory || !process.has_own_directory;
    struct stat status {};
    const bool has_name = is_within_reach && lstat((directory + name).c_str(), &status) == 0;
    if (!has_name && process.map.fd && fstat(process.map.fd.get(), &status) != 0)
        return;
    if (process.map.fd && is_same_map(status, process.map.status))
        return;

    RegularFile file =
        has_name ? map_in(directory, name) : open_regular(path_of_descriptor(process.map.fd));
    // Listing a process's descriptors can take long, so that is done less and less often.
    const bool is_thorough = !ended && std::has_single_bit(++process.looks);
    if (!ended && (is_thorough || (file.fd && !process.map.fd)))
        identify(pid, process);
    if (!file.fd && is_thorough)
        file = map_held_by(pid, name);
    if (!file.fd)
        return;

    constexpr uint64_t slack = 500'000;
    const uint64_t written = nanoseconds_of(file.status.st_mtim);
    ProcessIdentity owner = process.identity;
    // Root's process may have become another user's just before it wrote its map and ended.
    if (ended && owner.user == 0 && written >= process.identified && process.identified != 0)
        owner.user.reset();
    const auto doubt = ended && written > time_of_day_at(*ended, clock_).value_or(written) + slack
                           ? "was written after the process had ended"
                           : why_not_its_map(file.status, owner);
    if (doubt) {
        process.problem.emplace(fmt::format("/tmp/{} {}, so it is not stored", name, *doubt),
                                "each process has to write a map of its own");
        // What is held is now that file too.
        if (process.map.fd && is_same_file(file.status, process.map.status))
            may_hold_ += std::exchange(process.map, {}).fd ? 1 : 0;
        return;
    }
    constexpr uint64_t small_map = 1 << 20;
    if (file.size <= small_map || ended || (may_hold_ == 0 && !process.map.fd))
        process.last_text = read_whole(file).value_or("");
    if (may_hold_ > 0 || process.map.fd)
        may_hold_ -= std::exchange(process.map, std::move(file)).fd ? 0 : 1;
}

void JitMaps::take(int pid, Process& process, std::optional<uint64_t> ended) {
    watched_.erase(pid);
    // With that count, a running process's descriptors are listed once more.
    process.looks = 0;
    look(pid, process, ended);
    std::string text = process.map.fd && process.map.size != process.last_text.size()
                           ? read_whole(process.map).value_or("")
                           : std::move(process.last_text);
    // Holding these would keep their file system busy.
    may_hold_ += (std::exchange(process.map, {}).fd ? 1 : 0) +
                 (std::exchange(process.directory, {}) ? 1 : 0);
    process.last_text = {};
    if (text.empty())
        return;

    // A process may have had other code before an exec.
    if (!process.packed.empty())
        text.insert(0, unpack_frame(process.packed, largest_list_of_symbols).value_or("") + '\n');
    process.problem.reset();
    if (std::string packed = pack_frame(text); packed.size() <= room_) {
        room_ -= packed.size();
        process.packed = std::move(packed);
    } else {
        process.problem.emplace(fmt::format("the JIT map of process {} is too large to store", pid),
                                "keep it where it is until the report");
    }
}

void JitMaps::poll() {
    if (Clock::now() < next_look_)
        return;
    pause_ = std::min<Clock::duration>(2 * pause_, std::chrono::milliseconds(100));
    next_look_ = Clock::now() + pause_;
    for (const int pid : std::set(watched_)) {
        if (Process& process = processes_.at(pid); process.exiting && !is_process_alive(pid))
            take(pid, process, process.exiting);
        else
            look(pid, process, std::nullopt);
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
    for (const int pid : wanted) {
        Process& process = processes_.at(pid);
        if (watched_.contains(pid))
            take(pid, process, is_process_alive(pid) ? std::nullopt : process.exiting);
        if (process.problem)
            problems.push_back(*process.problem);
        JitProcess& stored =
            names.jit_processes[pid] = {process.identity, std::move(process.packed), {}};
        if (!stored.packed_map.empty())
            stored.file_mappings.assign(process.file_mappings.begin(), process.file_mappings.end());
    }
    return problems;
}

}  // namespace perfx
