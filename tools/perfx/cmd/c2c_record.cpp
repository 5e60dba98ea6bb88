// SPDX-License-Identifier: GPL-2.0
// `c2c record` is `mem record` under perf c2c's letters, with no falling back on page faults.
#include <fmt/core.h>

#include "cmd/commands.h"
#include "cmd/record_options.h"
#include "cmd/terminal.h"
#include "live/events/ibs.h"
#include "live/events/mem_events.h"
#include "live/events/open_errors.h"

namespace perfx {
namespace {

// The options of `record`, which only note themselves in `words`. Long forms mean the same to
// `mem record`, where some letters do not.
std::vector<Option> forwarding_table(Arguments& words) {
    RecordConfig unused;
    EventOptions events;
    std::vector<Option> options = joined(
        {{{'l', "ldlat", "CYCLES", "sample only loads that take at least this long", nullptr}},
         record_options(unused, events)});
    for (Option& option : options) {
        if (option.letter == 'k' || option.letter == 'u')
            option.letter = 0;
        if (option.name == "all-kernel" || option.name == "all-user")
            option.letter = option.name == "all-user" ? 'u' : 'k';
        if (option.name == "event")
            option.help = "a memory event, any event, or list to show the former";
        option.apply = [&words, letter = option.letter, name = option.name,
                        value = option.value](Text text) {
            const bool has_value =
                value.kind != OptionValue::Kind::none && (!value.is_optional() || !text.empty());
            if (!name.empty()) {
                words.push_back(fmt::format("--{}{}{}", name, has_value ? "=" : "", text));
                return;
            }
            words.push_back({'-', letter});
            if (has_value)
                words.push_back(text);
        };
    }
    return options;
}

bool has_option(const Arguments& words, std::string_view start) {
    return std::ranges::any_of(words, [&](Text word) { return word.starts_with(start); });
}

class C2cRecordCommand : public Command {
public:
    Usage usage() const override { return record_usage("c2c record"); }
    std::vector<Option> options() override { return forwarding_table(words_); }

    int run(const Arguments& command) override {
        if (!has_option(words_, "--event=") && !has_option(words_, "--pfm-events=")) {
            const EventOptions events;
            if (!choose_mem_events(events.pmus(), {}))
                throw Error(fmt::format("cannot sample loads and stores: {}",
                                        why_no_mem_events(events.pmus())),
                            "c2c needs Intel PEBS, AMD IBS or Arm SPE; `perfx mem --phys-addr "
                            "record` finds "
                            "shared pages on any machine");
            for (const auto why_not : {why_ibs_shows_no_hitm, why_ibs_shows_no_accesses}) {
                if (const std::optional<Error> obstacle = why_not(events.pmus()))
                    throw Error(fmt::format("cannot find contended lines: {}", obstacle->what()),
                                obstacle->hint());
            }
        }
        const Privileges privileges = Privileges::of_this_process();
        if (privileges.capable || privileges.paranoid.value_or(0) <= 1)
            words_.emplace_back("--phys-data");
        else if (!has_option(words_, "--phys-") && !has_option(words_, "--quiet"))
            Output(false, false)
                .warn("physical addresses are left out, as kernel.perf_event_paranoid is above 1",
                      "the report will tell lines apart by mapping and offset");
        words_.emplace_back("--");
        words_.insert(words_.end(), command.begin(), command.end());
        return run_command(*find_subcommand("mem", "record"), words_);
    }

private:
    Arguments words_;
};

}  // namespace

std::unique_ptr<Command> make_c2c_record() {
    return std::make_unique<C2cRecordCommand>();
}

}  // namespace perfx
