// SPDX-License-Identifier: GPL-2.0
// The cgroups that events can be limited to: cgroup v1's perf_event hierarchy, or else v2's.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/file.h"

namespace perfx {

struct Cgroup {
    // As a sample has it.
    uint64_t id;
    // From the hierarchy's root, as in "/system.slice".
    std::string path;
};

// Each of these throws if there is no such hierarchy.
std::vector<Cgroup> all_cgroups();
// `name` starts at the hierarchy's root, or is the directory's whole path.
Fd open_cgroup(const std::string& name);
// `list` has names with commas between them. As in perf, all are regular expressions if any looks
// like one.
std::vector<std::string> cgroups_named(const std::string& list);

}  // namespace perfx
