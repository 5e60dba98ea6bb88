// SPDX-License-Identifier: GPL-2.0
#include "live/host/target.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/ranges.h"
#include "live/host/sysfs.h"
#include "live/host/workload.h"

namespace perfx {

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
    target.threads.assign(threads.begin(), threads.end());
    return target;
}

}  // namespace perfx
