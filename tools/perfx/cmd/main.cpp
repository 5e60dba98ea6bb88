// SPDX-License-Identifier: GPL-2.0
#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "cmd/commands.h"

namespace perfx {
namespace {

struct Command {
    std::string_view name;
    std::string_view summary;
    int (*run)(const Arguments&);
};

constexpr auto commands = std::to_array<Command>({
    {"list", "show the events and the IRQs that can be counted", cmd_list},
    {"stat", "count events in a command, a process, whole CPUs or an interrupt handler", cmd_stat},
});

// perf has these, and perfx leaves them to it.
constexpr std::string_view only_in_perf =
    "annotate archive bench buildid-cache buildid-list c2c config daemon data diff evlist ftrace "
    "inject iostat kallsyms kmem kvm kwork lock mem probe record report sched script test "
    "timechart top trace";

std::string overview() {
    std::string text = "usage: perfx COMMAND [OPTION]...\n\n";
    for (const Command& command : commands)
        text += fmt::format("  {:<8} {}\n", command.name, command.summary);
    return text + "\n`perfx COMMAND --help` shows a command's options.\n";
}

int run(Arguments arguments) {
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
        print("perfx version " PERFX_VERSION "\n");
        return 0;
    }

    std::vector<std::string> names;
    for (const Command& command : commands) {
        if (command.name == name)
            return command.run({arguments.begin() + 1, arguments.end()});
        names.emplace_back(command.name);
    }
    if (std::ranges::count(split(only_in_perf, " "), name) > 0)
        throw UsageError(fmt::format("{} is not provided", name),
                         fmt::format("run Linux's own `perf {}`", name));
    throw UsageError(fmt::format("there is no command \"{}\"", name),
                     did_you_mean(name, names, "see `perfx help`"));
}

// Messages quote the user and the kernel, so only their line breaks are kept as they are.
void complain(std::string_view message, std::string_view hint) {
    std::string text = "perfx: ";
    for (size_t start = 0; start <= message.size();) {
        const size_t end = std::min(message.find('\n', start), message.size());
        text += printable(message.substr(start, end - start)) + "\n";
        start = end + 1;
    }
    if (!hint.empty())
        text += fmt::format("  hint: {}\n", printable(hint));
    write_all(STDERR_FILENO, text);
}

}  // namespace
}  // namespace perfx

int main(int argc, char** argv) {
    try {
        return perfx::run({argv + std::min(argc, 1), argv + argc});
    } catch (const perfx::HelpShown&) {
        return 0;
    } catch (const perfx::Error& error) {
        perfx::complain(error.what(), error.hint());
        return error.exit_status();
    } catch (const std::exception& error) {
        perfx::complain(error.what(), "");
        return 1;
    }
}
