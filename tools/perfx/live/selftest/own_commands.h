// SPDX-License-Identifier: GPL-2.0
// Runs perfx's own commands as children, within the self-test's time.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "base/error.h"
#include "live/host/signals.h"

namespace perfx {

// A command ended in order, with an error message of its own.
class CommandRefused : public Error {
public:
    using Error::Error;
};

struct CommandOutput {
    std::string out;
    std::string err;
    // What its workload wrote down.
    std::string truth;
    std::chrono::nanoseconds elapsed;
};

class OwnCommands {
public:
    // Runs `perfx COMMAND`, followed by the command line of the built-in `workload` if there is
    // one. Throws CommandRefused, an Error if the command crashes or hangs, or CannotCheck once
    // the self-test's time is up. A request to stop ends the command, and then this process.
    CommandOutput run(std::vector<std::string> command, const std::vector<std::string>& workload,
                      std::string_view input = {});

private:
    using Clock = std::chrono::steady_clock;

    // Returns the status as waitpid() gives it.
    int wait_for(pid_t child, const std::string& name);

    Signals signals_;
    const Clock::time_point deadline_ = Clock::now() + std::chrono::minutes(1);
};

}  // namespace perfx
