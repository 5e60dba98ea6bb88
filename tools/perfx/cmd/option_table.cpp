// SPDX-License-Identifier: GPL-2.0
#include "cmd/option_table.h"

#include <fmt/core.h>

#include "base/text.h"

namespace perfx {

OptionTable::OptionTable(const Usage& usage, std::span<const Option> options)
    : command(usage.command),
      operands(usage.operands),
      runs_a_command(usage.runs_a_command),
      more_help(usage.more_help) {
    rows.reserve(options.size());
    for (const Option& option : options)
        rows.push_back({option.letter, std::string(option.name), std::string(option.argument),
                        std::string(option.help)});
}

std::string OptionTable::help_text() const {
    std::string text = fmt::format("usage: perfx {} [OPTION]... {}\n\n", command, operands);
    for (const Row& row : rows) {
        std::string form = row.letter != 0 ? fmt::format("-{}", row.letter) : "  ";
        if (!row.name.empty())
            form += fmt::format("{} --{}", row.letter != 0 ? "," : " ", row.name);
        text += fmt::format("  {:<30} {}\n", fmt::format("{} {}", form, row.argument), row.help);
    }
    return text + more_help;
}

BadChoice::BadChoice(std::string_view option, std::string_view text,
                     std::vector<std::string> choices)
    : UsageError(fmt::format("{} cannot be \"{}\"", option, text),
                 "choose " + join_with(choices, "or")),
      choices_(std::move(choices)) {}

}  // namespace perfx
