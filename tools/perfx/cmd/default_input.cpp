// SPDX-License-Identifier: GPL-2.0
#include "cmd/default_input.h"

#include <algorithm>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cmd/terminal.h"
#include "perfdata/tar_reader.h"

namespace perfx {
namespace {

constexpr const char* usual_recording = "perf.data";
// How long an idle pipe is waited for, unless a profiler is at its other end.
constexpr int idle_pipe_ms = 2000;

// ssh and many job runners leave an idle pipe on stdin, but a recorder can also be slow to start,
// as when sudo asks for a password. The commands of one pipeline have the same parent.
bool is_after_a_profiler() {
    const std::string children =
        read_text(fmt::format("/proc/{0}/task/{0}/children", getppid())).value_or("");
    return std::ranges::any_of(split(children, " "), [](std::string_view child) {
        std::string command = read_text(fmt::format("/proc/{}/cmdline", child)).value_or("");
        std::ranges::replace(command, '\0', ' ');
        const bool writes_a_pipe = (command + ' ').find("-o - ") != std::string::npos ||
                                   command.find("-o- ") != std::string::npos ||
                                   command.find("--output=-") != std::string::npos ||
                                   command.find("--output - ") != std::string::npos;
        return parse_unsigned(child) != getpid() && writes_a_pipe &&
               command.find("perf") != std::string::npos;
    });
}

// Returns the events of poll(), which are none if nothing came in time.
int wait_for_stdin() {
    pollfd pipe = {STDIN_FILENO, POLLIN, 0};
    while (TEMP_FAILURE_RETRY(poll(&pipe, 1, idle_pipe_ms)) == 0 && is_after_a_profiler()) {
    }
    return pipe.revents;
}

// tee() copies from one pipe to another, and leaves the first as it was.
bool stdin_starts_a_recording() {
    const Pipe copy = make_pipe();
    std::string start(4096, '\0');
    const ssize_t size = tee(STDIN_FILENO, copy.write_end.get(), start.size(), SPLICE_F_NONBLOCK);
    if (size <= 0 || read(copy.read_end.get(), start.data(), start.size()) != size)
        return false;
    start.resize(static_cast<size_t>(size));
    Input input = Input::temporary("stdin");
    input.append(bytes_of(start));
    // The rest of the magic number may not have come yet.
    const auto starts_as = [&](std::string_view magic) {
        return start.starts_with(magic.substr(0, start.size()));
    };
    return starts_as("PERFILE2") || starts_as("2ELIFREP") || is_tar(input);
}

}  // namespace

std::string default_input() {
    struct stat status {};
    if (fstat(STDIN_FILENO, &status) != 0 || !S_ISFIFO(status.st_mode))
        return usual_recording;
    const int events = wait_for_stdin();
    const bool has_data = (events & POLLIN) != 0;
    if (has_data && stdin_starts_a_recording())
        return "-";
    if (!has_data && access(usual_recording, F_OK) == 0)
        write_all(
            STDERR_FILENO,
            complaint("warning: stdin is an empty pipe, so perf.data is read",
                      events == 0 ? "-i - waits for the pipe, and -i perf.data does not" : ""));
    return usual_recording;
}

}  // namespace perfx
