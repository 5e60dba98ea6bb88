// SPDX-License-Identifier: GPL-2.0
// How long a busy loop has run, leaving out the time for which it was off the CPU.
#pragma once

#include <algorithm>
#include <chrono>

namespace perfx {

// The thread's CPU clock would not do: it takes a system call to read, and in a virtual machine it
// may go on while the host runs something else.
class RunTime {
public:
    using Clock = std::chrono::steady_clock;

    explicit RunTime(Clock::time_point start = Clock::now()) : last_(start) {}

    // Call it after each turn of the loop.
    void turn(Clock::time_point now = Clock::now()) {
        total_ += std::min(now - last_, longest_turn);
        last_ = now;
    }

    Clock::duration total() const { return total_; }

private:
    static constexpr Clock::duration longest_turn = std::chrono::milliseconds(1);

    Clock::time_point last_;
    Clock::duration total_{};
};

}  // namespace perfx
