// SPDX-License-Identifier: GPL-2.0
#include "live/host/control.h"

#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

namespace perfx {
namespace {

// With both ends open, a FIFO neither waits for the other side nor ends with it.
Fd open_fifo(const std::string& path) {
    Fd fifo(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    struct stat status {};
    if (!fifo || fstat(fifo.get(), &status) != 0)
        throw Error(fmt::format("cannot open {}: {}", path, strerror(errno)),
                    "make it with mkfifo");
    if (!S_ISFIFO(status.st_mode))
        throw Error(fmt::format("{} is no FIFO", path), "make one with mkfifo");
    return fifo;
}

Fd copy_descriptor(std::string_view text) {
    const uint64_t number = parse_unsigned(text).value_or(UINT64_MAX);
    Fd copy(number <= INT_MAX ? fcntl(static_cast<int>(number), F_DUPFD_CLOEXEC, 0) : -1);
    if (!copy)
        throw UsageError(fmt::format("\"{}\" is not an open descriptor", text),
                         "open it in the shell, as in `exec 3<>FIFO`");
    return copy;
}

bool is_ready(const Fd& fd, short event) {
    pollfd watched = {fd.get(), event, 0};
    return poll(&watched, 1, 0) > 0;
}

}  // namespace

ControlChannel::ControlChannel(const std::string& text) {
    const bool is_fifo = text.starts_with("fifo:");
    const auto names = split(std::string_view(text).substr(text.find(':') + 1), ",");
    if ((!is_fifo && !text.starts_with("fd:")) || names.empty() || names.size() > 2)
        throw UsageError(fmt::format("--control cannot be \"{}\"", text),
                         "write fifo:COMMANDS[,ACKS] or fd:COMMANDS[,ACKS]");
    for (size_t i = 0; i < names.size(); i++)
        (i == 0 ? commands_ : acks_) =
            is_fifo ? open_fifo(std::string(names[i])) : copy_descriptor(names[i]);
}

// A write of a few bytes to a pipe arrives whole, so a command needs no line break after it.
void ControlChannel::take(const std::function<void(std::string_view)>& obey) {
    if (!is_ready(commands_, POLLIN))
        return;
    std::array<char, 1 << 16> bytes;
    const ssize_t size = read(commands_.get(), bytes.data(), bytes.size());
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
        commands_ = Fd();
    using namespace std::string_view_literals;
    for (const std::string_view command :
         split({bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))}, "\n\0"sv)) {
        obey(command);
        // perf's answer has the NUL too, and programs count on its five bytes.
        if (is_ready(acks_, POLLOUT))
            write_all(acks_.get(), "ack\n\0"sv);
    }
}

}  // namespace perfx
