// SPDX-License-Identifier: GPL-2.0
#include "cmd/options.h"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <fmt/core.h>
#include <getopt.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/not_provided.h"
#include "base/ranges.h"
#include "base/text.h"
#include "upstream/hand_over.h"

namespace perfx {
namespace {

// getopt_long() returns this plus an option's index in the table, for its long form.
constexpr int first_long_code = 256;

std::string help_text(const Usage& usage, std::span<const Option> options) {
    std::string text =
        fmt::format("usage: perfx {} [OPTION]... {}\n\n", usage.command, usage.operands);
    for (const Option& option : options) {
        std::string form = option.letter != 0 ? fmt::format("-{}", option.letter) : "  ";
        if (!option.name.empty())
            form += fmt::format("{} --{}", option.letter != 0 ? "," : " ", option.name);
        text += fmt::format("  {:<30} {}\n", fmt::format("{} {}", form, option.value.placeholder),
                            option.help);
    }
    return text + usage.more_help;
}

[[noreturn]] void refuse(const Usage& usage, std::span<const Option> options, int code,
                         std::string_view word) {
    const std::string see_help = fmt::format("see `perfx {} --help`", usage.command);
    const bool is_letter = optopt > 0 && optopt < first_long_code;
    const std::string typed = is_letter ? fmt::format("-{}", static_cast<char>(optopt))
                                        : std::string(word.substr(0, word.find('=')));
    if (code == ':')
        throw UsageError(fmt::format("{} needs a value", typed), see_help);
    if (optopt >= first_long_code)
        throw UsageError(fmt::format("{} takes no value", typed), see_help);

    if (std::ranges::count(split(usage.only_in_perf, " "), typed) > 0)
        throw NotProvided(fmt::format("{} is not provided", typed),
                          std::string(own_way_for(usage.command, typed)));

    std::vector<std::string> names, completions;
    for (const Option& option : options) {
        if (is_letter || option.name.empty())
            continue;
        names.push_back(fmt::format("--{}", option.name));
        if (names.back().starts_with(typed))
            completions.push_back(names.back());
    }
    if (typed.starts_with("--no-") && std::ranges::count(names, "--" + typed.substr(5)) > 0)
        throw UsageError(
            fmt::format("{} has no option {}", usage.command, typed),
            fmt::format("leave out --{}, which is off unless it is given", typed.substr(5)));
    if (completions.size() > 1)
        throw UsageError(fmt::format("{} is ambiguous", typed),
                         fmt::format("write {}", join_with(completions, "or")));
    throw UsageError(fmt::format("{} has no option {}", usage.command, typed),
                     did_you_mean(typed, names, see_help));
}

}  // namespace

size_t OptionValue::choose(std::string_view option, std::string_view text) const {
    const auto words = split(choices, " ");
    const auto found = std::ranges::find(words, to_lower(trim(text)));
    if (found == words.end())
        throw UsageError(fmt::format("{} cannot be \"{}\"", option, text),
                         "choose " + join_with({words.begin(), words.end()}, "or"));
    return static_cast<size_t>(found - words.begin());
}

std::vector<Option> joined(std::initializer_list<std::vector<Option>> parts) {
    std::vector<Option> all;
    for (const std::vector<Option>& part : parts)
        all.insert(all.end(), part.begin(), part.end());
    return all;
}

std::vector<Option> only(std::vector<Option> options, std::string_view names) {
    std::erase_if(options, [&](const Option& option) {
        return std::ranges::count(split(names, " "), option.name) == 0;
    });
    return options;
}

std::string help_paragraph(std::string_view title, const std::vector<std::string>& names) {
    constexpr size_t width = 90;
    std::string text = fmt::format("\n{}:\n ", title);
    for (const std::string& name : names)
        text += (text.size() - text.rfind('\n') + name.size() > width ? "\n  " : " ") + name;
    return text + "\n";
}

std::vector<Option> with_help(const Usage& usage, std::span<const Option> options) {
    std::vector<Option> all(options.begin(), options.end());
    all.push_back({'h', "help", "", "show this help", nullptr});
    all.back().apply = [usage, all](const std::string&) {
        print(help_text(usage, all));
        throw HelpShown();
    };
    return all;
}

Arguments parse_options(const Usage& usage, std::span<const Option> own_options,
                        const Arguments& arguments) {
    const std::vector<Option> options = with_help(usage, own_options);
    std::string letters = usage.runs_a_command ? "+:" : ":";
    std::vector<option> long_forms;
    for (size_t i = 0; i < options.size(); i++) {
        const Option& entry = options[i];
        if (entry.letter != 0)
            letters += fmt::format("{}{}", entry.letter,
                                   entry.value.kind == OptionValue::Kind::none ? ""
                                   : entry.value.is_optional()                 ? "::"
                                                                               : ":");
        // The names are literals, so they end in a NUL.
        if (!entry.name.empty())
            long_forms.push_back({entry.name.data(),
                                  entry.value.kind == OptionValue::Kind::none ? no_argument
                                  : entry.value.is_optional()                 ? optional_argument
                                                                              : required_argument,
                                  nullptr, first_long_code + static_cast<int>(i)});
    }
    long_forms.push_back({});

    Arguments words{"perfx"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    std::vector<char*> argv;
    for (std::string& word : words)
        argv.push_back(word.data());
    argv.push_back(nullptr);

    optind = 0;
    int code = 0;
    while ((code = getopt_long(static_cast<int>(words.size()), argv.data(), letters.c_str(),
                               long_forms.data(), nullptr)) != -1) {
        if (code == '?' || code == ':')
            refuse(usage, options, code, argv[optind - 1]);
        const auto found = code >= first_long_code
                               ? options.begin() + (code - first_long_code)
                               : std::ranges::find(options, code, &Option::letter);
        // As in perf, an argument that may be left out can also be the next word, unless that
        // could start a command.
        if (found->value.is_optional() && !usage.runs_a_command && optarg == nullptr &&
            argv[optind] != nullptr && argv[optind][0] != '-')
            optarg = argv[optind++];
        found->apply(optarg != nullptr ? optarg : "");
    }
    return {argv.begin() + optind, argv.end() - 1};
}

uint64_t option_number(std::string_view option, std::string_view text, uint64_t least,
                       uint64_t most) {
    const auto value = parse_unsigned(trim(text));
    if (!value || *value < least || *value > most)
        throw UsageError(fmt::format("{} cannot be \"{}\"", option, text),
                         fmt::format("give a whole number from {} to {}", least, most));
    return *value;
}

std::vector<int> option_ids(std::string_view option, std::string_view text, int least) {
    std::vector<int> ids;
    for (const std::string_view word : split(text, ", \n"))
        ids.push_back(
            static_cast<int>(option_number(option, word, static_cast<uint64_t>(least), INT_MAX)));
    if (ids.empty())
        throw UsageError(fmt::format("{} is empty", option), "give ids, as in 1234,1240");
    return ids;
}

std::set<int> option_cpus(std::string_view text) {
    const auto cpus = parse_ranges(text);
    if (!cpus || cpus->empty())
        throw UsageError(fmt::format("\"{}\" is not a list of CPUs", text), "write it as in 0-3,8");
    return *cpus;
}

void print(std::string_view text) {
    if (!write_all(STDOUT_FILENO, text))
        throw Error(fmt::format("cannot write the output: {}", strerror(errno)));
}

}  // namespace perfx
