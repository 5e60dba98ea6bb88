// SPDX-License-Identifier: GPL-2.0
#include "cmd/terminal.h"

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cmd/options.h"

namespace perfx {
namespace {

std::string_view variable(const char* name, std::string_view otherwise) {
    const char* value = getenv(name);
    return value != nullptr ? value : otherwise;
}

}  // namespace

// Messages quote the user and the kernel, so only their line breaks are kept as they are.
std::string complaint(std::string_view message, std::string_view hint) {
    std::string text = "perfx: ";
    for (size_t start = 0; start <= message.size();) {
        const size_t end = std::min(message.find('\n', start), message.size());
        text += printable(message.substr(start, end - start)) + "\n";
        start = end + 1;
    }
    return hint.empty() ? text : text + fmt::format("  hint: {}\n", printable(hint));
}

bool is_smart_terminal(int fd) {
    const std::string_view name = variable("TERM", "");
    return isatty(fd) != 0 && !name.empty() && name != "dumb";
}

size_t terminal_width(bool whole_names) {
    constexpr size_t usual_width = 80;
    if (isatty(STDOUT_FILENO) == 0)
        return 0;
    if (whole_names)
        return SIZE_MAX;
    if (const uint64_t chosen = parse_unsigned(variable("COLUMNS", "")).value_or(0); chosen > 0)
        return chosen;
    // A serial console does not know its size.
    winsize size{};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col
                                                                           : usual_width;
}

Output::~Output() {
    to_pager_ = Fd();
    if (pager_)
        TEMP_FAILURE_RETRY(waitpid(*pager_, nullptr, 0));
    write_all(STDERR_FILENO, warnings_);
}

void Output::start_pager() {
    const std::string pager(trim(variable("PERF_PAGER", variable("PAGER", "less"))));
    if (pager.empty() || pager == "cat" || !is_smart_terminal(STDOUT_FILENO))
        return;
    // Leave at once if it fits, pass colours, cut long lines, and leave the text on the screen.
    setenv("LESS", "FRSX", 0);
    // A pager that is not installed must not lose the output.
    std::string script = fmt::format("{{ {}\n}}; [ $? -ne 127 ] || exec cat", pager);
    std::string shell = "sh", option = "-c";
    const std::array<char*, 4> argv = {shell.data(), option.data(), script.data(), nullptr};

    Pipe pipe = make_pipe();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pipe.read_end.get(), STDIN_FILENO);
    pid_t pid = 0;
    if (posix_spawn(&pid, "/bin/sh", &actions, nullptr, argv.data(), environ) == 0) {
        pager_ = pid;
        to_pager_ = std::move(pipe.write_end);
        // Ctrl-C is the pager's now, and its end shows as a failed write.
        signal(SIGINT, SIG_IGN);
        signal(SIGPIPE, SIG_IGN);
    }
    posix_spawn_file_actions_destroy(&actions);
}

void Output::write(std::string_view text) {
    if (!text.empty() && std::exchange(may_page_, false))
        start_pager();
    if (!pager_)
        print(text);
    else if (!write_all(to_pager_.get(), text) && !must_finish_)
        throw PagerClosed();
}

void Output::warn(std::string_view message, std::string_view hint) {
    if (!warned_.emplace(message).second)
        return;
    given_.push_back({std::string(message), std::string(hint)});
    warnings_ += complaint("warning: " + printable(message), hint);
    if (!pager_ && !(may_page_ && is_smart_terminal(STDOUT_FILENO)))
        write_all(STDERR_FILENO, std::exchange(warnings_, {}));
}

}  // namespace perfx
