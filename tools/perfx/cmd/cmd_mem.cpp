// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/mem_record.h"

namespace perfx {
namespace {

using Text = const std::string&;

constexpr std::string_view mem_help = R"(
`perfx mem record --help` and `perfx mem report --help` show the rest. The two words can be
cut down to rec and rep.
)";

// What comes before the subcommand, in the long forms that the subcommand reads.
struct LeadingOptions {
    Arguments for_both;
    Arguments for_report;

    std::vector<Option> table() {
        const auto flag = [](Arguments& to, const char* form) {
            return [&to, form](Text) { to.emplace_back(form); };
        };
        const auto value = [](Arguments& to, const char* form) {
            return [&to, form](Text text) { to.push_back(fmt::format("{}={}", form, text)); };
        };
        // clang-format off
        return {
            {'t', "type", "TYPES", "load, store or both (default)", value(for_both, "--type")},
            {'p', "phys-data", "", "record or show physical addresses", flag(for_both, "--phys-data")},
            {0, "phys-addr", "", "the same", flag(for_both, "--phys-data")},
            {0, "data-page-size", "", "record or show the size of the data's page",
             flag(for_both, "--data-page-size")},
            {'C', "cpu", "CPUS", "only these CPUs, as in 0-3,8", value(for_both, "--cpu")},
            {'v', "verbose", "", "say more", flag(for_both, "--verbose")},
            {'f', "force", "", "accepted for perf's sake", [](Text) {}},
            {'i', "input", "FILE", "the recording to report on", value(for_report, "--input")},
            {'D', "dump-raw-samples", "", "report a line for each sample",
             flag(for_report, "--dump-raw-samples")},
            {'U', "hide-unresolved", "", "report only samples that have a symbol",
             flag(for_report, "--hide-unresolved")},
            {'x', "field-separator", "TEXT", "put this between a report's columns",
             value(for_report, "--field-separator")},
        };
        // clang-format on
    }
};

bool abbreviates(std::string_view word, std::string_view name) {
    return word.size() >= 3 && name.starts_with(word);
}

}  // namespace

int cmd_mem(const Arguments& arguments) {
    LeadingOptions leading;
    const Arguments rest = parse_options({"mem", "record|report [OPTION]...", true, {}, mem_help},
                                         leading.table(), arguments);
    const std::string hint = "write `perfx mem record COMMAND`, and then `perfx mem report`";
    if (rest.empty())
        throw UsageError("mem needs to be told to record or to report", hint);

    const bool records = abbreviates(rest[0], "record");
    if (records && !leading.for_report.empty())
        throw UsageError(
            fmt::format("{} is for `mem report`", split(leading.for_report[0], "=")[0]),
            "put the options of `mem record` after that word");
    Arguments words = leading.for_both;
    words.insert(words.end(), leading.for_report.begin(), leading.for_report.end());
    words.insert(words.end(), rest.begin() + 1, rest.end());
    if (records)
        return mem_record(words);
    if (abbreviates(rest[0], "report"))
        return mem_report(words);
    throw UsageError(fmt::format("mem has no subcommand \"{}\"", rest[0]),
                     did_you_mean(rest[0], {"record", "report"}, hint));
}

}  // namespace perfx
