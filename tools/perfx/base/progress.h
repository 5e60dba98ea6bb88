// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

namespace perfx {

// The work that a watch was cancelled for ends with this.
struct Cancelled {};

// While one exists, all progress goes to it and none to stderr. It is for a screen that has the
// work done on another thread.
class ProgressWatch {
public:
    ProgressWatch();
    ProgressWatch(const ProgressWatch&) = delete;
    ProgressWatch& operator=(const ProgressWatch&) = delete;
    ~ProgressWatch();

    // As in "counting: 45%", or empty.
    std::string line() const;
    void set_line(std::string line);
    void set_cancelled(bool is_cancelled) { is_cancelled_ = is_cancelled; }
    // Long work calls this often, from any thread.
    static void throw_if_cancelled();

private:
    mutable std::mutex mutex_;
    std::string line_;
    std::atomic<bool> is_cancelled_ = false;
};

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
