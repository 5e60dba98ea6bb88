// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "cmd/commands.h"

namespace perfx {
namespace {

constexpr std::string_view c2c_help = R"(
`perfx c2c record --help` and `perfx c2c report --help` show the rest. The two words can be
cut down to rec and rep.
)";

}  // namespace

int cmd_c2c(const Arguments& arguments) {
    Arguments words;
    const std::vector<Option> options = {{'v', "verbose", "", "say more", [&](const std::string&) {
                                              words.emplace_back("--verbose");
                                          }}};
    const Arguments rest =
        parse_options({"c2c", "record|report [OPTION]...", true, {}, c2c_help}, options, arguments);
    const std::string hint = "write `perfx c2c record COMMAND`, and then `perfx c2c report`";
    if (rest.empty())
        throw UsageError("c2c needs to be told to record or to report", hint);

    words.insert(words.end(), rest.begin() + 1, rest.end());
    const auto means = [&](std::string_view name) {
        return rest[0].size() >= 3 && name.starts_with(rest[0]);
    };
    if (means("record"))
        return c2c_record(words);
    if (means("report"))
        return c2c_report(words);
    throw UsageError(fmt::format("c2c has no subcommand \"{}\"", rest[0]),
                     did_you_mean(rest[0], {"record", "report"}, hint));
}

}  // namespace perfx
