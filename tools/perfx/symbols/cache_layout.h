// SPDX-License-Identifier: GPL-2.0
// The names in perf's build-id cache. Those of entries and links are relative to its top.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/build_id.h"

namespace perfx {

// $PERF_BUILDID_DIR, or ~/.debug.
std::string default_cache();

// Whether `id` can name an entry. The other functions take only one that can.
bool is_cacheable(const BuildId& id);

// "usr/bin/ls/abcdef...". Whatever `recorded_path` is, this is short and stays in the cache.
std::string cache_entry(std::string_view recorded_path, const BuildId& id);
// ".build-id/ab/cdef...", a symbolic link to "../../" and the entry.
std::string cache_link(const BuildId& id);

// In an archive, a kernel or a vdso whose id was not recorded is under one of all zeros.
BuildId id_or_stand_in(const BuildId& id);

// Beside a kernel's "kallsyms", files that start so list its modules as they once were loaded.
constexpr std::string_view module_list_prefix = "modules-";
// Their paths, newest first.
std::vector<std::string> module_lists_in(const std::string& directory);

}  // namespace perfx
