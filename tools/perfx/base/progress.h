// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace perfx {

// One line on stderr about work that takes long. It is gone when the work is done.
class Progress {
public:
    // A `total` of 0 is unknown, and the work is then shown in megabytes.
    Progress(bool wanted, std::string_view activity, uint64_t total);
    ~Progress();

    // From any thread.
    void advance(uint64_t amount);

private:
    using Clock = std::chrono::steady_clock;

    const bool wanted_;
    const std::string_view activity_;
    const uint64_t total_;
    std::atomic<uint64_t> done_ = 0;
    std::mutex mutex_;
    Clock::time_point due_;
    bool shown_ = false;
};

}  // namespace perfx
