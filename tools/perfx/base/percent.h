// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>

namespace perfx {

// Any part of an empty whole is 0%.
inline double percent_of(uint64_t part, uint64_t whole) {
    return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace perfx
