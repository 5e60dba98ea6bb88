// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace perfx {

// `relative` below /sys, or below $SYSFS_PATH, which perf honours too.
std::string sysfs_path(std::string_view relative);

std::optional<std::set<int>> read_cpu_list(const std::string& path);
std::set<int> online_cpus();

// Those of `candidates` that share a socket with one of `cpus`.
std::set<int> on_same_sockets(const std::set<int>& candidates, const std::set<int>& cpus);

}  // namespace perfx
