// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <sys/types.h>
#include <vector>

#include "base/file.h"

namespace perfx {

struct WorkloadEnd {
    // As a shell gives it: 128 and the signal, if one killed it.
    int status = 0;
    int signal = 0;
    std::chrono::nanoseconds user_time{};
    std::chrono::nanoseconds system_time{};
};

// A command in a child process, which waits before its exec so that counters can be opened on it.
class Workload {
public:
    // With `keeps_off_stdout`, what it prints goes to stderr. Unless `preload` is empty, it is put
    // first in the command's LD_PRELOAD.
    explicit Workload(const std::vector<std::string>& command, bool keeps_off_stdout = false,
                      const std::string& preload = {});
    Workload(const Workload&) = delete;
    Workload& operator=(const Workload&) = delete;
    // Kills it if it has not ended.
    ~Workload();

    pid_t pid() const { return pid_; }

    // Throws if it cannot be executed.
    void start();
    void send(int signal) const;
    // How it ended, if it has. Does not wait.
    const std::optional<WorkloadEnd>& end();

private:
    std::string program_;
    pid_t pid_;
    // We keep both ends, so that writing to a child that was killed raises no SIGPIPE.
    Pipe go_;
    // Carries exec's errno, or closes when exec succeeds.
    Fd failure_;
    std::optional<WorkloadEnd> end_;
};

// Lets this process open as many descriptors as it may. Workloads keep the limit that it had.
void raise_descriptor_limit();

// Every thread of a process. None if there is no such process.
std::vector<int> threads_of(int pid);

// Its stat file in /proc, or nothing if it has exited.
std::string stat_of_thread(int thread);

// Whether a thread, or any thread of a process, has yet to exit.
bool is_alive(int thread);
bool is_process_alive(int pid);

}  // namespace perfx
