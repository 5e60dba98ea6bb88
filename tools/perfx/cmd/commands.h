// SPDX-License-Identifier: GPL-2.0
// The commands: their option tables, and the wiring from those to the other folders. Nothing
// outside this folder includes it.
#pragma once

#include <memory>

#include "cmd/options.h"
#include "upstream/perf_config.h"

namespace perfx {

// One use of a command. Making one and asking for its options runs nothing, so completion and the
// man pages can do so.
class Command {
public:
    virtual ~Command() = default;

    virtual Usage usage() const = 0;
    // Otherwise every word is an operand, whatever it looks like.
    virtual bool takes_options() const { return true; }
    // The options refer to this object, and set what run() does.
    virtual std::vector<Option> options() = 0;
    // Takes its defaults from perf's settings, before the options are applied.
    virtual void configure(PerfConfig& /*config*/) {}
    // Takes what is left of the command line after the options, and returns the exit status.
    virtual int run(const Arguments& operands) = 0;
};

struct CommandEntry {
    // A subcommand has two words, as in "mem record".
    std::string_view name;
    // Empty for one that `perfx help` does not list.
    std::string_view summary;
    std::unique_ptr<Command> (*make)();
};

std::span<const CommandEntry> commands();
// Each returns null if there is none. A subcommand's word can be cut down to three letters.
const CommandEntry* find_command(std::string_view name);
const CommandEntry* find_subcommand(std::string_view command, std::string_view word);

// Takes what follows the command's name on the command line, and returns the exit status.
int run_command(const CommandEntry& entry, const Arguments& arguments);

// The second words of `mem` or `c2c`. Other commands have none.
std::vector<std::string> subcommands_of(std::string_view command);

// For `mem` and `c2c`. The first returns what their operands name, or throws. The second runs that,
// with `leading` in front of the other operands.
const CommandEntry& chosen_subcommand(std::string_view command, const Arguments& operands);
int run_subcommand(const CommandEntry& entry, Arguments leading, const Arguments& operands);
Usage usage_with_subcommands(std::string_view command);

std::unique_ptr<Command> make_annotate();
std::unique_ptr<Command> make_archive();
std::unique_ptr<Command> make_buildid_list();
std::unique_ptr<Command> make_c2c();
std::unique_ptr<Command> make_c2c_record();
std::unique_ptr<Command> make_c2c_report();
std::unique_ptr<Command> make_complete();
std::unique_ptr<Command> make_diff();
std::unique_ptr<Command> make_doctor();
std::unique_ptr<Command> make_evlist();
std::unique_ptr<Command> make_iommutop();
std::unique_ptr<Command> make_irqtop();
std::unique_ptr<Command> make_list();
std::unique_ptr<Command> make_mem();
std::unique_ptr<Command> make_mem_record();
std::unique_ptr<Command> make_mem_report();
std::unique_ptr<Command> make_mem_top();
std::unique_ptr<Command> make_record();
std::unique_ptr<Command> make_report();
std::unique_ptr<Command> make_script();
std::unique_ptr<Command> make_stat();
std::unique_ptr<Command> make_test_workload();
std::unique_ptr<Command> make_top();

}  // namespace perfx
