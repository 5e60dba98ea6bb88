// SPDX-License-Identifier: GPL-2.0
#include "live/host/signals.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/error.h"

namespace perfx {

Signals::Signals() {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : {SIGINT, SIGTERM, SIGCHLD, SIGUSR1, SIGUSR2})
        sigaddset(&set, number);
    // A blocked signal arrives even if it is ignored, which would defeat nohup.
    struct sigaction hangup {};
    if (sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    // If our parent ignored this, the workload's status would be thrown away.
    signal(SIGCHLD, SIG_DFL);

    sigprocmask(SIG_BLOCK, &set, nullptr);
    fd_ = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!fd_) {
        throw_if_out_of_descriptors(errno);
        throw Error(fmt::format("cannot wait for signals: {}", strerror(errno)));
    }
}

std::optional<StopSignal> Signals::wait(std::optional<std::chrono::nanoseconds> timeout,
                                        const std::vector<int>& fds) {
    std::vector<pollfd> watched{{.fd = fd_.get(), .events = POLLIN, .revents = 0}};
    for (const int fd : fds)
        watched.push_back({.fd = fd, .events = POLLIN, .revents = 0});
    const auto start = std::chrono::steady_clock::now();
    // An event whose CPU has gone offline reports a hang-up at every poll, and never data again.
    const auto has_hung_up = [](const pollfd& each) { return each.revents == POLLHUP; };
    do {
        const auto left =
            timeout ? std::max((*timeout - (std::chrono::steady_clock::now() - start)).count(), {})
                    : 0;
        const timespec limit{.tv_sec = left / std::nano::den, .tv_nsec = left % std::nano::den};
        if (ppoll(watched.data(), watched.size(), timeout ? &limit : nullptr, nullptr) <= 0)
            break;
    } while (std::erase_if(watched, has_hung_up) > 0);

    signalfd_siginfo info{};
    while (read(fd_.get(), &info, sizeof(info)) == sizeof(info)) {
        has_sigusr2_ |= info.ssi_signo == SIGUSR2;
        if (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM || info.ssi_signo == SIGHUP)
            return StopSignal{
                .number = static_cast<int>(info.ssi_signo),
                .from_terminal = info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL};
    }
    return std::nullopt;
}

void Signals::die_by(int number) {
    signal(number, SIG_DFL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_UNBLOCK, &set, nullptr);
    raise(number);
    _exit(128 + number);
}

}  // namespace perfx
