// SPDX-License-Identifier: GPL-2.0
#include "recorder/drain/backlog.h"

#include <algorithm>
#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

// A cgroup's limit also binds those below it. In a container, only the top one may be there.
uint64_t least_limit_above(std::string_view mount, std::string_view group, std::string_view file) {
    uint64_t least = UINT64_MAX;
    for (;; group = group.substr(0, group.rfind('/'))) {
        const std::string text =
            read_text(sysfs_path(fmt::format("{}{}/{}", mount, group, file))).value_or("");
        least = std::min(least, parse_unsigned(trim(text)).value_or(UINT64_MAX));
        if (!group.starts_with('/'))
            return least;
    }
}

// `v1_file` is what cgroup v1 calls the controller's "max".
uint64_t cgroup_limit(const std::string& controller, std::string_view v1_file) {
    uint64_t least = UINT64_MAX;
    const std::string groups = read_text("/proc/self/cgroup").value_or("");
    for (const std::string_view line : split(groups, "\n")) {
        const std::string_view group = line.substr(std::min(line.find('/'), line.size()));
        if (line.starts_with("0::"))
            least = std::min(least, least_limit_above("fs/cgroup", group, controller + ".max"));
        else if (line.find(":" + controller + ":") != std::string_view::npos)
            least = std::min(least, least_limit_above("fs/cgroup/" + controller, group, v1_file));
    }
    return least;
}

uint64_t soft_limit(decltype(RLIMIT_AS) resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

}  // namespace

uint64_t memory_within_limits() {
    return std::min(
        {static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<uint64_t>(getpagesize()),
         soft_limit(RLIMIT_RSS), soft_limit(RLIMIT_AS),
         cgroup_limit("memory", "memory.limit_in_bytes")});
}

uint64_t threads_to_spare() {
    // A thread reserves a stack, and an arena of glibc's malloc.
    constexpr uint64_t addresses_of_a_thread = (8 + 64) << 20, part = 8;
    return std::min({soft_limit(RLIMIT_NPROC), soft_limit(RLIMIT_AS) / addresses_of_a_thread,
                     cgroup_limit("pids", "pids.max")}) /
           part;
}

size_t backlog_limit(uint64_t ring_bytes, uint64_t memory) {
    constexpr uint64_t usual = 128 << 20, least = 1 << 20, times_the_rings = 4, part_of_memory = 16;
    return static_cast<size_t>(std::max(
        least, std::min(std::max(usual, times_the_rings * ring_bytes), memory / part_of_memory)));
}

}  // namespace perfx
