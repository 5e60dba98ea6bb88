// SPDX-License-Identifier: GPL-2.0
// What the shells' completion scripts and the man pages ask of the option tables.
//
// `complete WORD...` takes the words after "perfx", of which the last is being typed. Its first
// line is "words", "files", "directories", or "command N" if another program starts at the Nth.
// Each further line is a whole word that the last can become, a tab, and what it means.
//
// `complete --table COMMAND...` gives the operands, and a line for each option.
#include <algorithm>
#include <fmt/core.h>

#include "analysis/query/sort_keys.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/listing.h"
#include "cmd/option_table.h"
#include "live/host/pci.h"
#include "output/perf_text/script_fields.h"

namespace perfx {
namespace {

using Row = OptionTable::Row;
using Words = std::vector<std::string>;

// Runs a command only as far as its options: --help ends it. Errors in them are thrown.
std::optional<OptionTable> parse_up_to_help(Arguments words) {
    const auto command = std::ranges::find(commands(), words.at(0), &Command::name);
    if (command == commands().end() || command->summary.empty())
        return std::nullopt;
    words.erase(words.begin());
    words.emplace_back("--help");
    try {
        command->run(words);
    } catch (const OptionTable& table) {
        return table;
    }
    return std::nullopt;
}

// The option itself says which values it takes, when it is given one that it does not.
Words choices_of(const OptionTable& table, const Row& row) {
    const auto parts = split(table.command, " ");
    Arguments words(parts.begin(), parts.end());
    words.push_back(row.name.empty() ? fmt::format("-{}?", row.letter) : "--" + row.name + "=?");
    try {
        parse_up_to_help(words);
    } catch (const BadChoice& refusal) {
        return refusal.choices();
    } catch (const Error&) {
        return {};
    }
    return {};
}

Words values_of(const OptionTable& table, const Row& row) {
    Words words;
    if (row.argument == "EVENTS" || row.argument == "IRQS" || row.argument == "SOURCES")
        return listed_names(row.argument != "EVENTS");
    if (row.argument == "KEYS" || (row.name == "fields" && table.command != "script"))
        return term_names();
    if (row.name == "fields") {
        for (const ScriptField& field : script_fields())
            words.emplace_back(field.name);
        return words;
    }
    if (row.argument == "ADDRESSES") {
        for (const PciDevice& device : PciBus().devices())
            words.push_back(device.address);
        return words;
    }
    return choices_of(table, row);
}

std::string offer(std::string_view typed, std::string_view word, std::string_view meaning = {}) {
    // A name from the kernel must not reach the command line as anything but text.
    return word.starts_with(typed) && printable(word) == word
               ? fmt::format("{}\t{}\n", word, meaning)
               : "";
}

// The value starts at `start` in `typed`. Of a list, only the last item is completed.
std::string complete_value(const OptionTable& table, const Row& row, std::string_view typed,
                           size_t start) {
    if (row.argument == "FILE" || row.argument == "DIR")
        return row.argument == "DIR" ? "directories\n" : "files\n";
    const std::string before(typed.substr(0, std::max(start, typed.find_last_of(",{") + 1)));
    std::string out = "words\n";
    for (const std::string& value : values_of(table, row))
        out += offer(typed, before + value);
    return out;
}

// The option in `word` that takes a value, and where in the word that starts, if it does.
std::pair<const Row*, size_t> valued_option(const OptionTable& table, std::string_view word) {
    if (word.starts_with("--")) {
        const size_t equals = word.find('=');
        const auto row = std::ranges::find(table.rows, word.substr(2, equals - 2), &Row::name);
        if (row != table.rows.end() && !row->argument.empty())
            return {&*row, equals + 1};
        return {};
    }
    for (size_t i = 1; i < word.size(); i++) {
        const auto row = std::ranges::find(table.rows, word[i], &Row::letter);
        if (row != table.rows.end() && !row->argument.empty())
            return {&*row, i + 1 < word.size() ? i + 1 : 0};
    }
    return {};
}

// `mem` and `c2c` start their operands with "record|report".
Words subcommands_of(const OptionTable& table) {
    return table.operands.starts_with("record|") ? Words{"record", "report"} : Words();
}

std::string complete_last(const OptionTable& table, std::string_view typed) {
    std::string out = "words\n";
    if (!typed.starts_with('-')) {
        const Words words = table.command == "list" ? listed_categories() : subcommands_of(table);
        for (const std::string& word : words)
            out += offer(typed, word);
        return words.empty() ? "files\n" : out;
    }
    if (const auto [row, start] = valued_option(table, typed); start != 0)
        return complete_value(table, *row, typed, start);
    for (const Row& row : table.rows)
        out += offer(typed, row.name.empty() ? fmt::format("-{}", row.letter) : "--" + row.name,
                     row.help);
    return out;
}

std::string complete_command(std::string_view typed) {
    std::string out = "words\n";
    for (const Command& command : commands())
        out += command.summary.empty() ? "" : offer(typed, command.name, command.summary);
    return out + offer(typed, "help") + offer(typed, "version");
}

std::string complete(const Arguments& words) {
    const size_t last = words.size() - 1;
    size_t at = 0;
    while (at < last && (words[at].starts_with('-') || words[at] == "help"))
        at += words[at] == "--buildid-dir" ? 2 : 1;
    if (at >= last)
        return at > last ? "directories\n" : complete_command(words[last]);

    std::optional<OptionTable> table = parse_up_to_help({words[at]});
    for (at++; table && at <= last; at++) {
        const std::string& word = words[at];
        const bool has_subcommands = !subcommands_of(*table).empty();
        if (table->runs_a_command && !has_subcommands &&
            (!word.starts_with('-') || (word == "--" && at < last)))
            return fmt::format("command {}\n", at + (word == "--" ? 2 : 1));
        if (at == last)
            break;
        if (has_subcommands && !word.starts_with('-')) {
            table = parse_up_to_help({table->command, word});
        } else if (const auto [row, start] = valued_option(*table, word);
                   word.starts_with('-') && row != nullptr && start == 0 &&
                   !row->argument.starts_with('[') && ++at == last) {
            return complete_value(*table, *row, words[last], 0);
        }
    }
    return table ? complete_last(*table, words[last]) : "words\n";
}

std::string as_lines(const OptionTable& table) {
    std::string out = table.operands + "\n";
    for (const Row& row : table.rows)
        out += fmt::format("{}\t{}\t{}\t{}\n", std::string(row.letter != 0 ? 1 : 0, row.letter),
                           row.name, row.argument, row.help);
    return out;
}

}  // namespace

int cmd_complete(const Arguments& arguments) {
    if (arguments.size() > 1 && arguments[0] == "--table") {
        // Anything but a command's name could make it run.
        const bool are_names =
            arguments.size() == 2 ||
            (arguments.size() == 3 && (arguments[1] == "mem" || arguments[1] == "c2c") &&
             !arguments[2].starts_with('-'));
        const auto table =
            are_names ? parse_up_to_help({arguments.begin() + 1, arguments.end()}) : std::nullopt;
        if (!table)
            throw UsageError("--table takes a command's name", "see `perfx help`");
        print(as_lines(*table));
        return 0;
    }
    try {
        print(complete(arguments.empty() ? Arguments{""} : arguments));
    } catch (const Error&) {
        // A message would land in the middle of the line that is being typed.
        print("words\n");
    }
    return 0;
}

}  // namespace perfx
