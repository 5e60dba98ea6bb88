// SPDX-License-Identifier: GPL-2.0
#include "live/host/workload.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/proc_pids.h"

namespace perfx {
namespace {

const rlimit& original_descriptor_limit() {
    static const rlimit original = [] {
        rlimit limit{};
        getrlimit(RLIMIT_NOFILE, &limit);
        return limit;
    }();
    return original;
}

[[noreturn]] void run_child(const Fd& go, const Fd& failure, std::vector<std::string> command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);

    write_all(failure.get(), "r");
    // Signals stay blocked until now, so that one which comes early ends the workload itself.
    char word = 0;
    if (TEMP_FAILURE_RETRY(read(go.get(), &word, 1)) == 1) {
        setrlimit(RLIMIT_NOFILE, &original_descriptor_limit());
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        execvp(arguments[0], arguments.data());
        const int error = errno;
        write_all(failure.get(), {reinterpret_cast<const char*>(&error), sizeof(error)});
    }
    _exit(1);
}

std::chrono::nanoseconds to_duration(const timeval& time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

}  // namespace

Workload::Workload(const std::vector<std::string>& command, bool keeps_off_stdout,
                   const std::string& preload)
    : program_(command.at(0)) {
    Pipe go = make_pipe();
    Pipe failure = make_pipe();
    pid_ = fork();
    if (pid_ < 0)
        throw Error(fmt::format("cannot start {}: {}", program_, strerror(errno)),
                    "check the limit on processes with `ulimit -u`");
    if (pid_ == 0) {
        go.write_end = {};
        if (keeps_off_stdout)
            dup2(STDERR_FILENO, STDOUT_FILENO);
        if (const char* others = getenv("LD_PRELOAD"); !preload.empty())
            setenv("LD_PRELOAD", (others != nullptr ? preload + ":" + others : preload).c_str(), 1);
        run_child(go.read_end, failure.write_end, command);
    }
    go_ = std::move(go);
    failure_ = std::move(failure.read_end);
    failure.write_end = {};

    // The child says when it is ready. Until then a library's fork handler may start a thread, and
    // the kernel refuses to extend a group that such a thread has inherited.
    char ready = 0;
    TEMP_FAILURE_RETRY(read(failure_.get(), &ready, 1));
}

Workload::~Workload() {
    if (!end_) {
        send(SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
}

void Workload::start() {
    int error = 0;
    write_all(go_.write_end.get(), "g");
    if (TEMP_FAILURE_RETRY(read(failure_.get(), &error, sizeof(error))) == sizeof(error))
        throw Error(fmt::format("cannot run {}: {}", program_, strerror(error)),
                    error == ENOENT ? "check its spelling and PATH; for a pipeline, use sh -c '...'"
                                    : "check that it is an executable file");
}

void Workload::send(int signal) const {
    if (!end_)
        kill(pid_, signal);
}

const std::optional<WorkloadEnd>& Workload::end() {
    int status = 0;
    rusage usage{};
    if (!end_ && wait4(pid_, &status, WNOHANG, &usage) == pid_) {
        const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        end_ = {.status = signal != 0 ? 128 + signal : WEXITSTATUS(status),
                .signal = signal,
                .user_time = to_duration(usage.ru_utime),
                .system_time = to_duration(usage.ru_stime)};
    }
    return end_;
}

void raise_descriptor_limit() {
    rlimit limit = original_descriptor_limit();
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

std::vector<int> threads_of(int pid) {
    return tasks_in(proc_directory(pid) + "/task");
}

std::string stat_of_thread(int thread) {
    // The file beside the task directory sums over all the process's threads, which is slow.
    const std::string directory = proc_directory(thread);
    return read_text(
               fmt::format("{}/task{}/stat", directory, directory.substr(directory.rfind('/'))))
        .value_or("");
}

bool is_alive(int thread) {
    // The state follows the name, which may itself hold a ')'.
    const std::string stat = stat_of_thread(thread);
    const size_t name_end = stat.rfind(") ");
    return name_end != std::string::npos && stat[name_end + 2] != 'Z' && stat[name_end + 2] != 'X';
}

bool is_process_alive(int pid) {
    return is_alive(pid) || std::ranges::any_of(threads_of(pid), is_alive);
}

}  // namespace perfx
