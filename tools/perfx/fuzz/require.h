// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <fmt/core.h>
#include <stdexcept>

namespace perfx {

// What it throws is no Error, so a fuzzer cannot take it for a refusal.
inline void require(bool holds, const char* claim) {
    if (!holds)
        throw std::logic_error(fmt::format("it is false that {}", claim));
}

}  // namespace perfx
