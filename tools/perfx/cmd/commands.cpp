// SPDX-License-Identifier: GPL-2.0
#include "cmd/commands.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/not_provided.h"
#include "base/text.h"
#include "cmd/terminal.h"
#include "live/selftest/workloads.h"
#include "upstream/hand_over.h"

namespace perfx {
namespace {

// The columns that a program gets must not depend on whose settings it runs with.
bool asks_for_data(const Command& command, const Arguments& arguments) {
    return !command.usage().runs_a_command && std::ranges::any_of(arguments, [](Text word) {
        return word.starts_with("--form") || word.starts_with("--field-sep") ||
               word.starts_with("-t");
    });
}

void apply_settings(Command& command, const Arguments& arguments) {
    PerfConfig config = PerfConfig::of_this_user();
    config.take("buildid.dir", [](Text path) {
        if (!path.starts_with('/'))
            throw UsageError("it is not an absolute path");
        setenv("PERF_BUILDID_DIR", path.c_str(), 0);
    });
    config.take_truth(fmt::format("pager.{}", command.usage().command), [](bool is_wanted) {
        if (!is_wanted)
            setenv("PERF_PAGER", "", 1);
    });
    if (!asks_for_data(command, arguments))
        command.configure(config);
    for (const std::string& warning : config.warnings())
        write_all(STDERR_FILENO, complaint("warning: " + warning, ""));
}

}  // namespace

std::span<const CommandEntry> commands() {
    // clang-format off
    static constexpr auto table = std::to_array<CommandEntry>({
        {"annotate", "show a function's source and instructions with their samples", make_annotate},
        {"archive", "pack a recording with its symbols, for another machine", make_archive},
        {"buildid-list", "show the build ids of a recording's binaries", make_buildid_list},
        {"c2c", "find the cache lines that cores contend for, and any false sharing", make_c2c},
        {"c2c record", "", make_c2c_record},
        {"c2c report", "", make_c2c_report},
        {"complete", "", make_complete},
        {"diff", "show what changed between two recordings", make_diff},
        {"doctor", "show what works on this machine, how, and what to do about the rest", make_doctor},
        {"evlist", "show a recording's events", make_evlist},
        {"iommutop", "show which devices load the IOMMU, map DMA memory or fault", make_iommutop},
        {"irqtop", "show what each interrupt handler, softirq and IRQ thread costs, live", make_irqtop},
        {"list", "show the events and the IRQs that can be counted", make_list},
        {"mem", "record memory accesses, and show what is hot, shared or remote", make_mem},
        {"mem record", "", make_mem_record},
        {"mem report", "", make_mem_report},
        {"mem top", "", make_mem_top},
        {"record", "sample a command, a process, whole CPUs or an interrupt handler", make_record},
        {"report", "show where a recording's samples fell, or what changed between two", make_report},
        {"script", "print a recording's samples in order of time", make_script},
        {"stat", "count events in a command, a process, whole CPUs or an interrupt handler", make_stat},
        {"top", "show live where the time goes, also inside an interrupt handler", make_top},
        {workload_command, "", make_test_workload},
    });
    // clang-format on
    return table;
}

const CommandEntry* find_command(std::string_view name) {
    const auto found = std::ranges::find(commands(), name, &CommandEntry::name);
    return found != commands().end() && name.find(' ') == name.npos ? &*found : nullptr;
}

const CommandEntry* find_subcommand(std::string_view command, std::string_view word) {
    const std::string start = fmt::format("{} {}", command, word);
    const auto found = std::ranges::find_if(
        commands(), [&](const CommandEntry& entry) { return entry.name.starts_with(start); });
    return found != commands().end() && word.size() >= 3 ? &*found : nullptr;
}

int run_command(const CommandEntry& entry, const Arguments& arguments) {
    const std::unique_ptr<Command> command = entry.make();
    apply_settings(*command, arguments);
    const Arguments operands = command->takes_options()
                                   ? parse_options(command->usage(), command->options(), arguments)
                                   : arguments;
    // main() hands these over where no option comes before them.
    if (!operands.empty() && is_subcommand_of_perf(entry.name, operands[0]))
        throw NotProvided(fmt::format("perfx has no `{} {}`", entry.name, operands[0]));
    return command->run(operands);
}

std::vector<std::string> subcommands_of(std::string_view command) {
    std::vector<std::string> words;
    for (const CommandEntry& entry : commands()) {
        if (entry.name.starts_with(fmt::format("{} ", command)))
            words.emplace_back(entry.name.substr(command.size() + 1));
    }
    return words;
}

const CommandEntry& chosen_subcommand(std::string_view command, const Arguments& operands) {
    const std::string hint =
        fmt::format("write `perfx {0} record COMMAND`, and then `perfx {0} report`", command);
    if (operands.empty())
        throw UsageError(fmt::format("{} needs to be told to record or to report", command), hint);
    if (const CommandEntry* entry = find_subcommand(command, operands[0]))
        return *entry;
    throw UsageError(fmt::format("{} has no subcommand \"{}\"", command, operands[0]),
                     did_you_mean(operands[0], subcommands_of(command), hint));
}

int run_subcommand(const CommandEntry& entry, Arguments leading, const Arguments& operands) {
    leading.insert(leading.end(), operands.begin() + 1, operands.end());
    return run_command(entry, leading);
}

Usage usage_with_subcommands(std::string_view command) {
    return {command,
            command == "mem" ? "record|report|top [OPTION]..." : "record|report [OPTION]...",
            true,
            {},
            fmt::format("\n`perfx {0} record --help` and `perfx {0} report --help` show the rest. "
                        "The two words can be\ncut down to rec and rep.\n",
                        command)};
}

}  // namespace perfx
