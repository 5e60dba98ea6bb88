// SPDX-License-Identifier: GPL-2.0
// Keeps the build-id cache from growing without end. The cache is shared with perf, and only the
// files that perfx put there are counted or removed.
#pragma once

#include <cstdint>
#include <string>
#include <sys/stat.h>

namespace perfx {

// In bytes: $PERFX_CACHE_MB, or 2 GiB.
uint64_t cache_limit();

// perfx's copies are private to their owner, and perf's never are.
bool is_trimmable(const struct stat& file);

// Removes the least recently used files until the rest fit in `limit`. It spares those that were
// used since `used_since`, in nanoseconds since 1970.
void trim_cache(const std::string& directory, uint64_t limit, uint64_t used_since);

}  // namespace perfx
