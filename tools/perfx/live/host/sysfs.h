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

// Those of `cpus` that are in `preferred`, and one of `cpus` from each socket that has none such.
std::set<int> prefer_on_each_socket(const std::set<int>& cpus, const std::set<int>& preferred);

}  // namespace perfx
