// SPDX-License-Identifier: GPL-2.0
#include "cmd/default_input.h"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path_walk.h"
#include "base/text.h"
#include "cmd/terminal.h"
#include "perfdata/header.h"
#include "perfdata/tar_reader.h"

namespace perfx {
namespace {

constexpr const char* usual_recording = "perf.data";
// How long an idle pipe is waited for, unless its writer names perf or a recording.
constexpr int idle_pipe_ms = 2000;

// ssh and many job runners leave an idle pipe on stdin, but a recording can also be slow to come,
// as when sudo or ssh asks for a password. The commands of one pipeline have the same parent.
bool is_a_recording_on_its_way() {
    const std::string children =
        read_text(fmt::format("/proc/{0}/task/{0}/children", getppid())).value_or("");
    return std::ranges::any_of(split(children, " "), [](std::string_view child) {
        const std::string command = read_text(fmt::format("/proc/{}/cmdline", child)).value_or("");
        struct stat ours {
        }, theirs{};
        // sudo's descriptors are hidden.
        const bool writes_to_us =
            stat(fmt::format("/proc/{}/fd/1", child).c_str(), &theirs) == 0
                ? fstat(STDIN_FILENO, &ours) == 0 && is_same_file(ours, theirs)
                : errno == EACCES;
        return parse_unsigned(child) != getpid() && writes_to_us &&
               (command.find("perf") != std::string::npos ||
                command.find(".data") != std::string::npos);
    });
}

// Returns the events of poll(), which are none if nothing came in time.
int wait_for_stdin() {
    pollfd pipe = {STDIN_FILENO, POLLIN, 0};
    while (TEMP_FAILURE_RETRY(poll(&pipe, 1, idle_pipe_ms)) == 0 && is_a_recording_on_its_way()) {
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
    return starts_as_perfs_or_packed(start) || is_tar(input);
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
