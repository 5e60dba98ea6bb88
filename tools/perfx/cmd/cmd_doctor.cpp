// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "base/error.h"
#include "base/version.h"
#include "cmd/commands.h"
#include "output/views/ability_report.h"

namespace perfx {

int cmd_doctor(const Arguments& arguments) {
    bool is_json = false;
    const std::vector<Option> options = {
        {0, "format", "FORMAT", "text or json", [&](const std::string& text) {
             is_json = option_choice("--format", text, "text json") == 1;
         }}};
    const Arguments operands = parse_options({"doctor", ""}, options, arguments);
    if (!operands.empty())
        throw UsageError(fmt::format("doctor takes no operand such as \"{}\"", operands[0]),
                         "it tries every feature; run `perfx doctor`");
    utsname system{};
    uname(&system);
    print((is_json ? abilities_as_json : abilities_as_text)(version(), system, try_abilities()));
    return 0;
}

}  // namespace perfx
