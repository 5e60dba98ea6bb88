// SPDX-License-Identifier: GPL-2.0
// A command's options as data. The parser, the help, the man page and the shells' completion all
// read the same table.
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
// What an option's `apply` gets. The short name keeps each row of an option table on two lines.
using Text = const std::string&;

// What an option takes.
struct OptionValue {
    // Completion offers the values of each kind from `file` on.
    enum class Kind {
        none,
        text,
        file,
        directory,
        choice,
        events,
        irqs,
        sort_keys,
        script_fields,
        pci_addresses,
    };

    // Free text or a number under this placeholder, or with "" nothing at all.
    constexpr OptionValue(const char* name) : OptionValue(name, *name ? Kind::text : Kind::none) {}
    constexpr OptionValue(std::string_view name, Kind its_kind, std::string_view its_choices = {})
        : placeholder(name), kind(its_kind), choices(its_choices) {}

    // An option's `apply` sees a value that was left out as "".
    bool is_optional() const { return placeholder.starts_with('['); }
    // Returns which of the choices `text` is, or throws a UsageError that names `option`.
    size_t choose(std::string_view option, std::string_view text) const;

    // The help shows this, in brackets if the value may be left out.
    std::string_view placeholder;
    Kind kind;
    // The words of a choice, with spaces between them.
    std::string_view choices;
};

constexpr OptionValue one_of(std::string_view placeholder, std::string_view choices) {
    return {placeholder, OptionValue::Kind::choice, choices};
}

inline constexpr OptionValue file_value = {"FILE", OptionValue::Kind::file};
inline constexpr OptionValue directory_value = {"DIR", OptionValue::Kind::directory};
inline constexpr OptionValue events_value = {"EVENTS", OptionValue::Kind::events};
inline constexpr OptionValue irqs_value = {"IRQS", OptionValue::Kind::irqs};

struct Option {
    // Each is 0 or "" if the option has no such form.
    char letter;
    std::string_view name;
    OptionValue value;
    std::string_view help;
    std::function<void(const std::string&)> apply;
};

std::vector<Option> joined(std::initializer_list<std::vector<Option>> parts);
// Those with these long names, which have spaces between them.
std::vector<Option> only(std::vector<Option> options, std::string_view names);

struct Usage {
    std::string_view command;
    std::string_view operands;
    // The first operand ends the options, since what follows is another program's.
    bool runs_a_command = false;
    // The options of perf's command that this one lacks, with spaces between them.
    std::string_view only_in_perf = {};
    // Ends the help.
    std::string more_help = {};
};

// Thrown after the help has been printed, to end the program with success.
struct HelpShown {};

// Returns `options` with --help, which prints them all and throws HelpShown.
std::vector<Option> with_help(const Usage& usage, std::span<const Option> options);
// Returns `names` as a paragraph for Usage::more_help.
std::string help_paragraph(std::string_view title, const std::vector<std::string>& names);

// Applies the options in `arguments` in order, and returns the rest.
Arguments parse_options(const Usage& usage, std::span<const Option> options,
                        const Arguments& arguments);

// An option's argument as a number, or a UsageError.
uint64_t option_number(std::string_view option, std::string_view text, uint64_t least,
                       uint64_t most);

// Ids with commas between them, or spaces as pidof and pgrep print them.
std::vector<int> option_ids(std::string_view option, std::string_view text, int least);
std::set<int> option_cpus(std::string_view text);

// Writes to stdout, or throws.
void print(std::string_view text);

}  // namespace perfx
