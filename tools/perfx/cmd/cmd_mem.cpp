// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/mem_options.h"

namespace perfx {
namespace {

// Takes the options that come before the subcommand, and passes them on in their long forms.
class MemCommand : public Command {
public:
    Usage usage() const override { return usage_with_subcommands("mem"); }

    std::vector<Option> options() override {
        const auto flag = [](Arguments& to, const char* form) {
            return [&to, form](Text) { to.emplace_back(form); };
        };
        const auto value = [](Arguments& to, const char* form) {
            return [&to, form](Text text) { to.push_back(fmt::format("{}={}", form, text)); };
        };
        // clang-format off
        return {
            {'t', "type", access_types, "load, store or both (default)", value(for_both_, "--type")},
            {'p', "phys-data", "", "record or show physical addresses", flag(for_both_, "--phys-data")},
            {0, "phys-addr", "", "the same", flag(for_both_, "--phys-data")},
            {0, "data-page-size", "", "record or show the size of the data's page",
             flag(for_both_, "--data-page-size")},
            {'C', "cpu", "CPUS", "only these CPUs, as in 0-3,8", value(for_both_, "--cpu")},
            {'v', "verbose", "", "say more", flag(for_both_, "--verbose")},
            {'f', "force", "", "accepted for perf's sake", [](Text) {}},
            {'i', "input", file_value, "the recording to report on", value(for_report_, "--input")},
            {'D', "dump-raw-samples", "", "report a line for each sample",
             flag(for_report_, "--dump-raw-samples")},
            {'U', "hide-unresolved", "", "report only samples that have a symbol",
             flag(for_report_, "--hide-unresolved")},
            {'x', "field-separator", "TEXT", "put this between a report's columns",
             value(for_report_, "--field-separator")},
        };
        // clang-format on
    }

    int run(const Arguments& operands) override {
        const CommandEntry& entry = chosen_subcommand("mem", operands);
        if (entry.name != "mem report" && !for_report_.empty())
            throw UsageError(fmt::format("{} is for `mem report`", split(for_report_[0], "=")[0]),
                             fmt::format("put the options of `{}` after that word", entry.name));
        for_both_.insert(for_both_.end(), for_report_.begin(), for_report_.end());
        return run_subcommand(entry, for_both_, operands);
    }

private:
    Arguments for_both_;
    Arguments for_report_;
};

}  // namespace

std::unique_ptr<Command> make_mem() {
    return std::make_unique<MemCommand>();
}

}  // namespace perfx
