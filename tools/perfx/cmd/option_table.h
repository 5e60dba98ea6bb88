// SPDX-License-Identifier: GPL-2.0
// A command's options as data, for its help, its man page and the shells' completion.
#pragma once

#include "base/error.h"
#include "cmd/options.h"

namespace perfx {

// Thrown for --help. It owns its texts, as the command that made them is gone when it is caught.
struct OptionTable {
    struct Row {
        char letter;
        std::string name;
        std::string argument;
        std::string help;
    };

    OptionTable(const Usage& usage, std::span<const Option> options);
    std::string help_text() const;

    std::string command;
    std::string operands;
    bool runs_a_command;
    std::string more_help;
    std::vector<Row> rows;
};

// What option_choice() throws.
class BadChoice : public UsageError {
public:
    BadChoice(std::string_view option, std::string_view text, std::vector<std::string> choices);
    const std::vector<std::string>& choices() const { return choices_; }

private:
    std::vector<std::string> choices_;
};

}  // namespace perfx
