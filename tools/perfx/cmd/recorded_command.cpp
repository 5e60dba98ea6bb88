// SPDX-License-Identifier: GPL-2.0
#include "cmd/recorded_command.h"

#include <algorithm>

#include "cmd/commands.h"

namespace perfx {
namespace {

// Finds the program in a command line of perfx or of any perf, by our own tables of options.
//
// An option that those lack counts as having no value. Its value is then taken for the program, and
// all after it is left out, so an unknown option can only make the result shorter.
class RecorderOptions {
public:
    explicit RecorderOptions(const Features& features)
        : has_irqs_(!features.extras.irq_method.empty()) {}

    // Returns whether the word names a command, whose options then follow.
    bool enter(std::string_view word) {
        const CommandEntry* entry = command_ ? find_subcommand(name_, word) : find_command(word);
        if (entry == nullptr)
            return false;
        name_ = entry->name;
        command_ = entry->make();
        options_ = command_->options();
        return true;
    }

    const Option* long_option(std::string_view word) const {
        const auto found =
            std::ranges::find(options_, word.substr(2, word.find('=') - 2), &Option::name);
        return found != options_.end() ? &*found : nullptr;
    }

    bool takes_next_word(std::string_view word) const {
        if (word.starts_with("--")) {
            const Option* option = long_option(word);
            return option != nullptr && needs_value(*option) && word.find('=') == word.npos;
        }
        for (size_t at = 1; at < word.size(); at++) {
            const auto option = std::ranges::find(options_, word[at], &Option::letter);
            // To perf, -I is --intr-regs, which needs no value.
            if (option == options_.end() || (word[at] == 'I' && !has_irqs_))
                return false;
            if (option->value.kind != OptionValue::Kind::none)
                return needs_value(*option) && at + 1 == word.size();
        }
        return false;
    }

private:
    static bool needs_value(const Option& option) {
        return option.value.kind != OptionValue::Kind::none && !option.value.is_optional();
    }

    const bool has_irqs_;
    std::string_view name_;
    // The options refer to it.
    std::unique_ptr<Command> command_;
    std::vector<Option> options_;
};

}  // namespace

std::string command_without_arguments(const Features& features) {
    const std::vector<std::string>& words = features.command_line;
    if (words.empty())
        return "";
    RecorderOptions options(features);
    std::string text = words[0];
    size_t next = 1;
    for (bool has_ended = false; next < words.size();) {
        const std::string& word = words[next++];
        // The value of an unknown option can be anything, such as a URL with a password.
        const size_t equals = word.starts_with("--") ? word.find('=') : word.npos;
        const bool hides_value = equals != word.npos && options.long_option(word) == nullptr;
        text += " " + (hides_value ? word.substr(0, equals) + "=..." : word);
        if (has_ended || (!word.starts_with('-') && !options.enter(word)))
            break;
        has_ended = word == "--";
        if (!has_ended && word.starts_with('-') && options.takes_next_word(word) &&
            next < words.size())
            text += " " + words[next++];
    }
    return next < words.size() ? text + " (arguments left out)" : text;
}

}  // namespace perfx
