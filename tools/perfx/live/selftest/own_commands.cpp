// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/own_commands.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "live/selftest/check.h"
#include "live/selftest/workloads.h"

namespace perfx {
namespace {

// The longest command needs 8 seconds.
constexpr std::chrono::seconds longest_command(30);

// By the descriptor that each becomes in the child.
using ChildFiles = std::array<Fd, truth_descriptor + 1>;

// Its descriptor lies above those of ChildFiles, so that no dup2() in the child overwrites it.
Fd file_in_memory(std::string_view content) {
    const Fd first(memfd_create("perfx-test", MFD_CLOEXEC));
    Fd file(first ? fcntl(first.get(), F_DUPFD_CLOEXEC, truth_descriptor + 1) : -1);
    if (!file || !write_all(file.get(), content) || lseek(file.get(), 0, SEEK_SET) != 0)
        throw CannotCheck(fmt::format("cannot make a file in memory: {}", strerror(errno)));
    return file;
}

std::string content_of(const Fd& file) {
    const off_t end = std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0);
    std::string content(static_cast<size_t>(end), '\0');
    const ssize_t size = pread(file.get(), content.data(), content.size(), 0);
    content.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));
    return content;
}

// The child leads a process group, so that its workload can be killed with it.
pid_t spawn_self(std::vector<std::string> words, const ChildFiles& files) {
    std::vector<char*> arguments;
    arguments.reserve(words.size() + 1);
    for (std::string& word : words)
        arguments.push_back(word.data());
    arguments.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int target = 0; const Fd& file : files)
        posix_spawn_file_actions_adddup2(&actions, file.get(), target++);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    // A check must not wait for the network.
    unsetenv("DEBUGINFOD_URLS");
    pid_t child = 0;
    const int error =
        posix_spawn(&child, own_program, &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0)
        throw CannotCheck(fmt::format("perfx cannot run itself: {}", strerror(error)));
    return child;
}

// Notes start as an error does, but come before it.
CommandRefused last_complaint(std::string_view errors, std::string otherwise) {
    constexpr std::string_view message_start = "perfx: ", hint_start = "hint: ";
    std::string message = std::move(otherwise), hint;
    for (const std::string_view line : split(errors, "\n")) {
        if (line.starts_with(message_start)) {
            message = line.substr(message_start.size());
            hint.clear();
        } else if (line.starts_with(hint_start)) {
            hint = line.substr(hint_start.size());
        }
    }
    return CommandRefused(message, hint);
}

}  // namespace

int OwnCommands::wait_for(pid_t child, const std::string& name) {
    const Clock::time_point limit = std::min(Clock::now() + longest_command, deadline_);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        const bool is_late = Clock::now() >= limit;
        const auto stop = signals_.wait(limit - Clock::now(), {});
        if (!stop && !is_late)
            continue;
        kill(-child, SIGKILL);
        if (stop)
            Signals::die_by(stop->number);
        // It is not waited for, as a child that hangs in the kernel would never end.
        if (limit == deadline_)
            throw CannotCheck(fmt::format("the test's minute ran out during `{}`", name));
        throw Error(fmt::format("`{}` did not end in {} seconds", name, longest_command.count()));
    }
    return status;
}

CommandOutput OwnCommands::run(std::vector<std::string> command,
                               const std::vector<std::string>& workload, std::string_view input) {
    const Clock::time_point start = Clock::now();
    if (start >= deadline_)
        throw CannotCheck("the test's minute had run out");
    const std::string name = "perfx " + command.at(0);
    // Reading a recording would otherwise look in the user's build-id cache.
    command.insert(command.begin(), {"perfx", "--buildid-dir", "/dev/null"});
    if (!workload.empty()) {
        command.insert(command.end(), {"--", own_program, workload_command});
        command.insert(command.end(), workload.begin(), workload.end());
    }

    const ChildFiles files = {file_in_memory(input), file_in_memory(""), file_in_memory(""),
                              file_in_memory("")};
    const int status = wait_for(spawn_self(std::move(command), files), name);
    const std::chrono::nanoseconds elapsed = Clock::now() - start;
    if (WIFSIGNALED(status))
        throw Error(fmt::format("`{}` was killed: {}", name, strsignal(WTERMSIG(status))));
    std::string errors = content_of(files[STDERR_FILENO]);
    if (const int code = WEXITSTATUS(status); code > 128)
        throw Error(fmt::format("the workload was killed: {}", strsignal(code - 128)));
    else if (code != 0)
        throw last_complaint(errors, fmt::format("`{}` ended with status {}", name, code));
    return {content_of(files[STDOUT_FILENO]), std::move(errors),
            content_of(files[truth_descriptor]), elapsed};
}

}  // namespace perfx
