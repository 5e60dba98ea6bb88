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
#include "base/error.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/listing.h"
#include "live/host/pci.h"
#include "output/perf_text/script_fields.h"

namespace perfx {
namespace {

using Words = std::vector<std::string>;

// A command's usage and options. The command is never run.
struct OptionTable {
    explicit OptionTable(const CommandEntry& entry)
        : command(entry.make()),
          usage(command->usage()),
          rows(with_help(usage, command->options())) {}

    bool has_subcommands() const { return find_subcommand(usage.command, "record") != nullptr; }

    std::unique_ptr<Command> command;
    Usage usage;
    std::vector<Option> rows;
};

// Returns null for what is no command for people.
std::unique_ptr<OptionTable> table_of(const CommandEntry* entry) {
    if (entry == nullptr || entry->make == make_complete)
        return nullptr;
    return std::make_unique<OptionTable>(*entry);
}

Words values_of(const OptionValue& value) {
    using Kind = OptionValue::Kind;
    if (value.kind == Kind::events || value.kind == Kind::irqs)
        return listed_names(value.kind == Kind::irqs);
    if (value.kind == Kind::sort_keys)
        return term_names();
    Words words;
    if (value.kind == Kind::script_fields) {
        for (const ScriptField& field : script_fields())
            words.emplace_back(field.name);
    } else if (value.kind == Kind::pci_addresses) {
        for (const PciDevice& device : PciBus().devices())
            words.push_back(device.address);
    }
    for (const std::string_view choice : split(value.choices, " "))
        words.emplace_back(choice);
    return words;
}

std::string offer(std::string_view typed, std::string_view word, std::string_view meaning = {}) {
    // A name from the kernel must not reach the command line as anything but text.
    return word.starts_with(typed) && printable(word) == word
               ? fmt::format("{}\t{}\n", word, meaning)
               : "";
}

// The value starts at `start` in `typed`. Of a list, only the last item is completed.
std::string complete_value(const OptionValue& value, std::string_view typed, size_t start) {
    if (value.kind == OptionValue::Kind::file)
        return "files\n";
    if (value.kind == OptionValue::Kind::directory)
        return "directories\n";
    const std::string before(typed.substr(0, std::max(start, typed.find_last_of(",{") + 1)));
    std::string out = "words\n";
    for (const std::string& word : values_of(value))
        out += offer(typed, before + word);
    return out;
}

// The option in `word` that takes a value, and where in the word that starts, if it does.
std::pair<const Option*, size_t> valued_option(const OptionTable& table, std::string_view word) {
    if (word.starts_with("--")) {
        const size_t equals = word.find('=');
        const auto row = std::ranges::find(table.rows, word.substr(2, equals - 2), &Option::name);
        if (row != table.rows.end() && row->value.kind != OptionValue::Kind::none)
            return {&*row, equals + 1};
        return {};
    }
    for (size_t i = 1; i < word.size(); i++) {
        const auto row = std::ranges::find(table.rows, word[i], &Option::letter);
        if (row != table.rows.end() && row->value.kind != OptionValue::Kind::none)
            return {&*row, i + 1 < word.size() ? i + 1 : 0};
    }
    return {};
}

std::string complete_last(const OptionTable& table, std::string_view typed) {
    std::string out = "words\n";
    if (!typed.starts_with('-')) {
        const Words words = table.usage.command == "list" ? listed_categories()
                                                          : subcommands_of(table.usage.command);
        for (const std::string& word : words)
            out += offer(typed, word);
        return words.empty() ? "files\n" : out;
    }
    if (const auto [row, start] = valued_option(table, typed); start != 0)
        return complete_value(row->value, typed, start);
    for (const Option& row : table.rows)
        out +=
            offer(typed,
                  row.name.empty() ? fmt::format("-{}", row.letter) : fmt::format("--{}", row.name),
                  row.help);
    return out;
}

std::string complete_command(std::string_view typed) {
    std::string out = "words\n";
    for (const CommandEntry& command : commands())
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

    std::unique_ptr<OptionTable> table = table_of(find_command(words[at]));
    for (at++; table && at <= last; at++) {
        const std::string& word = words[at];
        const bool has_subcommands = table->has_subcommands();
        if (table->usage.runs_a_command && !has_subcommands &&
            (!word.starts_with('-') || (word == "--" && at < last)))
            return fmt::format("command {}\n", at + (word == "--" ? 2 : 1));
        if (at == last)
            break;
        if (has_subcommands && !word.starts_with('-')) {
            table = table_of(find_subcommand(table->usage.command, word));
        } else if (const auto [row, start] = valued_option(*table, word);
                   word.starts_with('-') && row != nullptr && start == 0 &&
                   !row->value.is_optional() && ++at == last) {
            return complete_value(row->value, words[last], 0);
        }
    }
    return table ? complete_last(*table, words[last]) : "words\n";
}

std::string as_lines(const OptionTable& table) {
    std::string out = fmt::format("{}\n", table.usage.operands);
    for (const Option& row : table.rows)
        out += fmt::format("{}\t{}\t{}\t{}\n", std::string(row.letter != 0 ? 1 : 0, row.letter),
                           row.name, row.value.placeholder, row.help);
    return out;
}

class CompleteCommand : public Command {
public:
    Usage usage() const override { return {"complete", "WORD..."}; }
    bool takes_options() const override { return false; }
    std::vector<Option> options() override { return {}; }

    int run(const Arguments& words) override {
        if (words.size() > 1 && words[0] == "--table") {
            const auto table = table_of(words.size() == 2   ? find_command(words[1])
                                        : words.size() == 3 ? find_subcommand(words[1], words[2])
                                                            : nullptr);
            if (!table)
                throw UsageError("--table takes a command's name", "see `perfx help`");
            print(as_lines(*table));
            return 0;
        }
        try {
            print(complete(words.empty() ? Arguments{""} : words));
        } catch (const Error&) {
            // A list that cannot be read offers nothing. A message would land in the middle of the
            // line that is being typed.
            print("words\n");
        }
        return 0;
    }
};

}  // namespace

std::unique_ptr<Command> make_complete() {
    return std::make_unique<CompleteCommand>();
}

}  // namespace perfx
