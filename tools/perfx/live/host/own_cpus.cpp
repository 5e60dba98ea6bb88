// SPDX-License-Identifier: GPL-2.0
#include "live/host/own_cpus.h"

#include <algorithm>
#include <array>
#include <sched.h>

#include "live/host/sysfs.h"

namespace perfx {
namespace {

// There is room for the 8192 CPUs that Linux can have.
using CpuMask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

std::set<int> allowed_cpus() {
    CpuMask mask{};
    std::set<int> cpus = online_cpus();
    if (sched_getaffinity(0, sizeof(mask), mask.data()) == 0)
        std::erase_if(cpus, [&](int cpu) { return !CPU_ISSET_S(cpu, sizeof(mask), mask.data()); });
    return cpus.empty() ? online_cpus() : cpus;
}

// This fails only if all of `cpus` have gone offline, and then the kernel has moved the thread.
void run_only_on(const std::set<int>& cpus) {
    CpuMask mask{};
    for (const int cpu : cpus)
        CPU_SET_S(cpu, sizeof(mask), mask.data());
    sched_setaffinity(0, sizeof(mask), mask.data());
}

}  // namespace

std::set<int> spare_cpus(const std::set<int>& allowed, const std::set<int>& watched,
                         const std::set<int>& isolated) {
    std::set<int> cpus = allowed;
    for (const std::set<int>* avoided : {&isolated, &watched}) {
        if (!std::ranges::includes(*avoided, cpus))
            std::erase_if(cpus, [&](int cpu) { return avoided->contains(cpu); });
    }
    return cpus;
}

std::set<int> spare_cpus(const std::set<int>& watched) {
    std::set<int> isolated;
    for (const char* list : {"devices/system/cpu/isolated", "devices/system/cpu/nohz_full"})
        isolated.merge(read_cpu_list(sysfs_path(list)).value_or(std::set<int>()));
    return spare_cpus(allowed_cpus(), watched, isolated);
}

int calibration_cpu(const std::set<int>& watched) {
    const std::set<int> cpus = spare_cpus(watched);
    const int here = sched_getcpu();
    return cpus.contains(here) ? here : *cpus.begin();
}

CpuBinding::CpuBinding(const std::set<int>& cpus) : before_(allowed_cpus()) {
    run_only_on(cpus);
}

CpuBinding::~CpuBinding() {
    run_only_on(before_);
}

}  // namespace perfx
