// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <span>

#include "base/file.h"

namespace perfx {

// Reads from a /proc/PID/pagemap the frame numbers of the pages from `address` on, and returns how
// many. A page that is not in memory has 0.
size_t read_frames(const Fd& pagemap, uint64_t address, std::span<uint64_t> frames);

// How many of `size` bytes from `address` on come before the first page that is not in memory. This
// takes no privilege.
size_t bytes_in_memory(const Fd& pagemap, uint64_t address, size_t size);

// The kernel shows frames only to CAP_SYS_ADMIN.
bool pagemap_shows_frames();

}  // namespace perfx
