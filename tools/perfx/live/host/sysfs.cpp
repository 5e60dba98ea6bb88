// SPDX-License-Identifier: GPL-2.0
#include "live/host/sysfs.h"

#include <cstdlib>
#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/ranges.h"

namespace perfx {

std::string sysfs_path(std::string_view relative) {
    const char* root = getenv("SYSFS_PATH");
    return fmt::format("{}/{}", root != nullptr ? root : "/sys", relative);
}

std::optional<std::set<int>> read_cpu_list(const std::string& path) {
    const auto text = read_text(path);
    return text ? parse_ranges(*text) : std::nullopt;
}

std::set<int> online_cpus() {
    const std::string path = sysfs_path("devices/system/cpu/online");
    const auto cpus = read_cpu_list(path);
    if (!cpus || cpus->empty())
        throw Error(fmt::format("cannot read the list of CPUs from {}", path),
                    "mount sysfs: mount -t sysfs sysfs /sys");
    return *cpus;
}

std::set<int> prefer_on_each_socket(const std::set<int>& cpus, const std::set<int>& preferred) {
    std::set<int> chosen;
    std::set<std::optional<std::string>> covered;
    for (const bool fallback : {false, true}) {
        for (const int cpu : cpus) {
            if (preferred.contains(cpu) == fallback)
                continue;
            const auto socket = read_text(sysfs_path(
                fmt::format("devices/system/cpu/cpu{}/topology/physical_package_id", cpu)));
            if (covered.insert(socket).second || !fallback)
                chosen.insert(cpu);
        }
    }
    return chosen;
}

}  // namespace perfx
