// SPDX-License-Identifier: GPL-2.0
#include "sys/sysfs.h"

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

std::set<int> on_same_sockets(const std::set<int>& candidates, const std::set<int>& cpus) {
    const auto socket_of = [](int cpu) {
        return read_text(
            sysfs_path(fmt::format("devices/system/cpu/cpu{}/topology/physical_package_id", cpu)));
    };
    std::set<std::optional<std::string>> sockets;
    for (const int cpu : cpus)
        sockets.insert(socket_of(cpu));
    std::set<int> chosen;
    for (const int cpu : candidates) {
        if (sockets.contains(socket_of(cpu)))
            chosen.insert(cpu);
    }
    return chosen;
}

}  // namespace perfx
