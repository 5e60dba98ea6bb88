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

}  // namespace

uint64_t memory_within_limits() {
    uint64_t least =
        static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<uint64_t>(getpagesize());
    for (const auto resource : {RLIMIT_RSS, RLIMIT_AS}) {
        if (rlimit limit{}; getrlimit(resource, &limit) == 0)
            least = std::min<uint64_t>(least, limit.rlim_cur);
    }
    const std::string groups = read_text("/proc/self/cgroup").value_or("");
    for (const std::string_view line : split(groups, "\n")) {
        const std::string_view group = line.substr(std::min(line.find('/'), line.size()));
        if (line.starts_with("0::"))
            least = std::min(least, least_limit_above("fs/cgroup", group, "memory.max"));
        else if (line.find(":memory:") != std::string_view::npos)
            least = std::min(least,
                             least_limit_above("fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
    return least;
}

size_t backlog_limit(uint64_t ring_bytes, uint64_t memory) {
    constexpr uint64_t usual = 128 << 20, least = 1 << 20, times_the_rings = 4, part_of_memory = 16;
    return static_cast<size_t>(std::max(
        least, std::min(std::max(usual, times_the_rings * ring_bytes), memory / part_of_memory)));
}

}  // namespace perfx
