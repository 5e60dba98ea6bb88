// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "base/file.h"

namespace perfx {

// A request to stop: SIGINT, SIGTERM or SIGHUP.
struct StopSignal {
    int number;
    // Then the workload, which is in our process group, has had it too.
    bool from_terminal;
};

// From its construction on, those signals and SIGCHLD arrive only through wait(). SIGUSR1 and
// SIGUSR2 stop nothing: scripts send them to perf, or to a whole process group.
class Signals {
public:
    Signals();

    // Returns at a signal, when one of `fds` is readable, or after `timeout`.
    std::optional<StopSignal> wait(std::optional<std::chrono::nanoseconds> timeout,
                                   const std::vector<int>& fds);

    // Whether wait() has met a SIGUSR2 since the last call.
    bool take_sigusr2() { return std::exchange(has_sigusr2_, false); }

    // Ends this process by that signal, which tells a calling shell to stop its loop as well.
    [[noreturn]] static void die_by(int number);

private:
    Fd fd_;
    bool has_sigusr2_ = false;
};

}  // namespace perfx
