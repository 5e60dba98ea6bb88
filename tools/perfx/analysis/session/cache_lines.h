// SPDX-License-Identifier: GPL-2.0
// The size of the recorded machine's cache lines.
#pragma once

#include <bit>

#include "perfdata/features.h"

namespace perfx {

inline constexpr uint64_t usual_line_size = 64;
// An offset in a line is kept in one byte.
inline constexpr uint64_t largest_line_size = 256;

// The longest line of a first-level cache for data, or 64 bytes if that is more.
inline uint64_t cache_line_size(const Features& features) {
    uint64_t size = usual_line_size;
    for (const CpuCache& cache : features.caches) {
        if (cache.level == 1 && cache.type != "Instruction" &&
            std::has_single_bit(cache.line_size) && cache.line_size <= largest_line_size)
            size = std::max<uint64_t>(size, cache.line_size);
    }
    return size;
}

}  // namespace perfx
