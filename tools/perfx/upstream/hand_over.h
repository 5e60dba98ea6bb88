// SPDX-License-Identifier: GPL-2.0
// The machine's own perf: the commands that are left to it, and its settings (perf_config.h).
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perfx {

// The commands that only perf has.
std::vector<std::string> commands_left_to_perf();
// Whether the operand after `stat` or `script` is one of perf's subcommands, and no program's name.
bool is_subcommand_of_perf(std::string_view command, const std::string& operand);

// "perf" and the arguments, quoted for a shell.
std::string perf_command_line(const std::vector<std::string>& arguments);
// What perfx has in place of an option of perf's, or nothing.
std::string_view own_way_for(std::string_view command, std::string_view option);

// Says that `what` is left to perf, and becomes the first perf in PATH that is not perfx. Throws if
// there is none.
[[noreturn]] void hand_over(std::string_view what, const std::vector<std::string>& arguments);

}  // namespace perfx
