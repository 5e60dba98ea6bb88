// SPDX-License-Identifier: GPL-2.0
// A command's options as one table, from which both the parsing and the help follow.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

using Arguments = std::vector<std::string>;

struct Option {
    // 0 and "" if it has no such form.
    char letter;
    std::string_view name;
    // Empty for a flag. In brackets if it may be left out, which `apply` sees as "".
    std::string_view argument;
    std::string_view help;
    std::function<void(const std::string&)> apply;
};

struct Usage {
    std::string_view command;
    std::string_view operands;
    // The first operand ends the options, since what follows is another program's.
    bool runs_a_command = false;
    // The options of perf's command that this one lacks, with spaces between them.
    std::string_view only_in_perf = {};
    // Ends the help.
    std::string_view more_help = {};
};

// Thrown after the help has been printed, to end the program with success.
struct HelpShown {};

// Applies the options in `arguments` in order, and returns the rest.
Arguments parse_options(const Usage& usage, std::span<const Option> options,
                        const Arguments& arguments);

// An option's argument as a number, or a UsageError.
uint64_t option_number(std::string_view option, std::string_view text, uint64_t least,
                       uint64_t most);

// Which of `choices`, with spaces between them, an option's argument is.
size_t option_choice(std::string_view option, std::string_view text, std::string_view choices);
// Ids with commas between them, or spaces as pidof and pgrep print them.
std::vector<int> option_ids(std::string_view option, std::string_view text, int least);
std::set<int> option_cpus(std::string_view text);

// Writes to stdout, or throws.
void print(std::string_view text);

}  // namespace perfx
