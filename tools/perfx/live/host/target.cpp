// SPDX-License-Identifier: GPL-2.0
#include "live/host/target.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/proc_pids.h"
#include "base/ranges.h"
#include "live/host/processes.h"
#include "live/host/sysfs.h"
#include "live/host/workload.h"

namespace perfx {

std::vector<int> processes_of_user(uid_t user) {
    std::vector<int> pids = all_processes();
    std::erase_if(pids, [&](int pid) {
        // The files of a process that only root may trace are root's.
        struct stat status {};
        const auto task = status_of(pid);
        return stat((proc_directory(pid) + (geteuid() == 0 ? "" : "/stat")).c_str(), &status) !=
                   0 ||
               status.st_uid != user || !task || pid == getpid() || task->parent == getpid();
    });
    return pids;
}

Target find_target(const TargetRequest& request) {
    Target target;
    target.all_cpus = request.all_cpus;
    target.inherit = request.inherit;
    if (request.watches_cpus()) {
        const std::set<int> online = online_cpus();
        target.cpus = request.cpus.value_or(online);
        for (const int cpu : target.cpus) {
            if (!online.contains(cpu))
                throw UsageError(fmt::format("CPU {} is offline or does not exist", cpu),
                                 fmt::format("the online CPUs are {}", format_ranges(online)));
        }
    }

    std::set<int> threads;
    for (const int pid : request.processes) {
        const auto own = threads_of(pid);
        if (!is_process_alive(pid))
            throw Error(fmt::format("no process {} is running", pid),
                        "find its id with ps or pgrep");
        threads.insert(own.begin(), own.end());
    }
    for (const int thread : request.threads) {
        if (!is_alive(thread))
            throw Error(fmt::format("there is no thread {}", thread), "find its id with ps -L");
        threads.insert(thread);
    }
    for (const int pid : request.user ? processes_of_user(*request.user) : std::vector<int>()) {
        const auto own = threads_of(pid);
        threads.insert(own.begin(), own.end());
    }
    if (request.user && threads.empty())
        throw Error(
            fmt::format("the user {} has no process that can be watched", *request.user),
            "-u leaves out the command that perfx starts, and another user's processes need root");
    target.threads.assign(threads.begin(), threads.end());
    return target;
}

}  // namespace perfx
