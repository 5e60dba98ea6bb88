// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <ctime>

namespace perfx {

inline uint64_t nanoseconds_of(const timespec& time) {
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

inline uint64_t nanoseconds_now(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return nanoseconds_of(time);
}

}  // namespace perfx
