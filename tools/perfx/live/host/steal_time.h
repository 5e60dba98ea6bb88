// SPDX-License-Identifier: GPL-2.0
// The time for which a hypervisor has kept this machine's CPUs from running.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>

namespace perfx {

// In nanoseconds since boot, on these CPUs together. It grows in steps of a clock tick, 10 ms.
uint64_t steal_time(const std::set<int>& cpus);
// The same in ticks, from the text of /proc/stat.
uint64_t steal_ticks(std::string_view proc_stat, const std::set<int>& cpus);

}  // namespace perfx
