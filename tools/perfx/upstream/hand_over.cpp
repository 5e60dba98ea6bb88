// SPDX-License-Identifier: GPL-2.0
#include "upstream/hand_over.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace perfx {
namespace {

// A copy of perfx or a script can be named perf too, and only running it tells. So this variable
// passes on for which command line how many have been tried, and how often perfx has handed over.
// The last ends a loop through a script that changes the line.
constexpr const char* tried_variable = "PERFX_HANDED_OVER";
constexpr size_t most_hand_overs = 8;

struct OwnWay {
    std::string_view command;
    std::string_view options;
    std::string_view advice;
};

constexpr auto own_ways = std::to_array<OwnWay>({
    {"record", "--overwrite --switch-output-event --tail-synthesize",
     "to keep only the recent past, use --switch-output=10s --switch-max-files 6"},
    {"record", "--off-cpu", "-e context-switches -c 1 -g shows where threads leave the CPU"},
    {"record", "--kcore", "`perfx archive` packs a recording with its symbols"},
    {"report", "--gtk", "--format html writes a page for a web browser"},
    {"report", "--tasks --mmaps",
     "`perfx script --show-task-events --show-mmap-events` lists them"},
    {"report", "--socket-filter", "pick the socket's CPUs with -C"},
    {"annotate", "--gtk --tui", "in `perfx report` on a terminal, the key a annotates a function"},
    {"script", "-g -s --gen-script --script --dlfilter",
     "--format json gives any program one sample a line"},
    {"diff", "-c -b -p -o --compute --baseline-only --period --formula --order",
     "the table always has both periods, their difference and its error"},
});

std::vector<std::string> programs_in_path(const std::string& name) {
    const char* path = getenv("PATH");
    std::vector<std::string> found;
    for (const std::string_view directory : split(path != nullptr ? path : "/usr/bin:/bin", ":")) {
        std::string file = fmt::format("{}/{}", directory, name);
        std::error_code ignored;
        if (std::filesystem::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0)
            found.push_back(std::move(file));
    }
    return found;
}

bool is_perfx(const std::string& file) {
    std::error_code ignored;
    return std::filesystem::equivalent(file, "/proc/self/exe", ignored) ||
           std::filesystem::canonical(file, ignored).filename() == "perfx";
}

struct Tried {
    size_t programs = 0;
    size_t hand_overs = 0;
};

Tried already_tried(std::string_view digest) {
    const char* value = getenv(tried_variable);
    const auto words = split(value != nullptr ? value : "", " ");
    if (words.size() != 3)
        return {};
    return {words[0] == digest ? parse_unsigned(words[1]).value_or(0) : 0,
            parse_unsigned(words[2]).value_or(0)};
}

std::string for_a_shell(const std::string& word) {
    const auto is_plain = [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               std::string_view("%+,-./:=@_").find(c) != std::string_view::npos;
    };
    if (!word.empty() && std::ranges::all_of(word, is_plain))
        return word;
    std::string text = "'";
    for (const char c : word)
        text += c == '\'' ? "'\\''" : std::string(1, c);
    return text + "'";
}

}  // namespace

std::vector<std::string> commands_left_to_perf() {
    return {"bench",  "buildid-cache", "check",    "config",    "daemon", "data",  "ftrace",
            "inject", "iostat",        "kallsyms", "kmem",      "kvm",    "kwork", "lock",
            "probe",  "sched",         "test",     "timechart", "trace"};
}

bool is_subcommand_of_perf(std::string_view command, const std::string& operand) {
    return (command == "stat" || command == "script") &&
           (operand == "record" || operand == "report") && programs_in_path(operand).empty();
}

std::string perf_command_line(const std::vector<std::string>& arguments) {
    std::string line = "perf";
    for (const std::string& word : arguments)
        line += " " + for_a_shell(word);
    return line;
}

std::string_view own_way_for(std::string_view command, std::string_view option) {
    const auto* found = std::ranges::find_if(own_ways, [&](const OwnWay& way) {
        return command.ends_with(way.command) &&
               std::ranges::count(split(way.options, " "), option) > 0;
    });
    return found != own_ways.end() ? found->advice : "";
}

void hand_over(std::string_view what, const std::vector<std::string>& arguments) {
    // A script may add options before the command's name.
    const auto name = std::ranges::find(arguments, what.substr(0, what.find(' ')));
    const std::string digest =
        std::to_string(std::hash<std::string>()(perf_command_line({name, arguments.end()})));
    const std::vector<std::string> perfs = programs_in_path("perf");
    auto [tried, hand_overs] = already_tried(digest);
    while (tried < perfs.size() && is_perfx(perfs[tried]))
        tried++;
    if (hand_overs >= most_hand_overs)
        throw UsageError(
            fmt::format("{} is not provided, and the perf in PATH leads back to perfx", what),
            "run Linux's own perf by its whole path");
    if (tried >= perfs.size())
        throw UsageError(
            fmt::format("{} is not provided, and there is no other perf in PATH", what),
            "install Linux's own perf, which Debian has in linux-perf");

    std::vector<std::string> words = {perfs[tried]};
    words.insert(words.end(), arguments.begin(), arguments.end());
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    setenv(tried_variable, fmt::format("{} {} {}", digest, tried + 1, hand_overs + 1).c_str(), 1);
    write_all(STDERR_FILENO,
              fmt::format("perfx: {} is not provided, so {} runs it\n", what, printable(words[0])));
    execv(argv[0], argv.data());
    throw Error(fmt::format("cannot run {}: {}", words[0], strerror(errno)),
                "mend or remove it, so that PATH leads to a perf that works");
}

}  // namespace perfx
