// SPDX-License-Identifier: GPL-2.0
#include <algorithm>
#include <cstdlib>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/not_provided.h"
#include "base/stages.h"
#include "base/text.h"
#include "base/version.h"
#include "cmd/commands.h"
#include "cmd/terminal.h"
#include "upstream/hand_over.h"

namespace perfx {
namespace {

std::string overview() {
    std::string text = "usage: perfx COMMAND [OPTION]...\n\n";
    for (const CommandEntry& command : commands()) {
        if (!command.summary.empty())
            text += fmt::format("  {:<13} {}\n", command.name, command.summary);
    }
    return text +
           "\n`perfx COMMAND --help` shows a command's options. perf's other commands, such as "
           "sched, trace\nand probe, are handed over to the machine's own perf.\n";
}

// perf takes these two before the command's name, and passes them on as we do.
void take_leading_options(Arguments& arguments) {
    while (!arguments.empty()) {
        if (arguments[0] == "--no-pager") {
            setenv("PERF_PAGER", "", 1);
        } else if (arguments[0] == "--buildid-dir" && arguments.size() > 1) {
            arguments.erase(arguments.begin());
            setenv("PERF_BUILDID_DIR", arguments[0].c_str(), 1);
        } else {
            return;
        }
        arguments.erase(arguments.begin());
    }
}

int run(const Arguments& typed) {
    Arguments arguments = typed;
    take_leading_options(arguments);
    if (arguments.empty()) {
        write_all(STDERR_FILENO, overview());
        return 2;
    }
    if (arguments[0] == "help" && arguments.size() > 1)
        arguments = {arguments[1], "--help"};

    const std::string name = arguments[0];
    if (name == "help" || name == "--help" || name == "-h") {
        print(overview());
        return 0;
    }
    if (name == "version" || name == "--version" || name == "-v") {
        print(fmt::format("perfx version {}\n", version()));
        return 0;
    }

    std::vector<std::string> names = commands_left_to_perf();
    if (std::ranges::count(names, name) > 0)
        hand_over(name, typed);
    if (arguments.size() > 1 && is_subcommand_of_perf(name, arguments[1]))
        hand_over(name + " " + arguments[1], typed);
    try {
        if (const CommandEntry* command = find_command(name))
            return run_command(*command, {arguments.begin() + 1, arguments.end()});
    } catch (const NotProvided& error) {
        throw UsageError(error.what(), fmt::format("{}{}run Linux's own `{}`", error.hint(),
                                                   error.hint().empty() ? "" : ", or ",
                                                   perf_command_line(typed)));
    }
    if (name.starts_with('-'))
        throw UsageError(
            fmt::format("perfx has no option {} before the command's name", name),
            fmt::format("leave it out, or run Linux's own `{}`", perf_command_line(typed)));
    for (const CommandEntry& command : commands()) {
        if (!command.summary.empty())
            names.emplace_back(command.name);
    }
    throw UsageError(fmt::format("there is no command \"{}\"", name),
                     did_you_mean(name, names, "see `perfx help`"));
}

}  // namespace
}  // namespace perfx

int main(int argc, char** argv) {
    try {
        const int status = perfx::run({argv + std::min(argc, 1), argv + argc});
        perfx::print_stages();
        return status;
    } catch (const perfx::HelpShown&) {
        return 0;
    } catch (const perfx::PagerClosed&) {
        return 0;
    } catch (const std::bad_alloc&) {
        perfx::write_all(STDERR_FILENO, "perfx: out of memory\n");
        return 1;
    } catch (const perfx::Error& error) {
        perfx::write_all(STDERR_FILENO, perfx::complaint(error.what(), error.hint()));
        return error.exit_status();
    } catch (const std::exception& error) {
        perfx::write_all(STDERR_FILENO, perfx::complaint(error.what(), ""));
        return 1;
    }
}
