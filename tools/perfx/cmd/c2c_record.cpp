// SPDX-License-Identifier: GPL-2.0
// `c2c record` is `mem record` under perf c2c's letters, with events that can show contention.
#include <fmt/core.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/record_options.h"
#include "cmd/terminal.h"
#include "live/events/ibs.h"
#include "live/events/mem_events.h"
#include "live/events/open_errors.h"
#include "live/host/pagemap.h"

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
        if (option.name == "freq")
            option.help = "take this many samples a second, or max; a clock's default is 2000";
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

// It is empty if the hardware does.
std::string why_hardware_shows_no_hits() {
    const Pmus pmus;
    if (!choose_mem_events(pmus, {}))
        return why_no_mem_events(pmus);
    for (const auto why_not : {why_ibs_shows_no_hitm, why_ibs_shows_no_accesses}) {
        if (const std::optional<Error> obstacle = why_not(pmus))
            return obstacle->what();
    }
    return {};
}

class C2cRecordCommand : public Command {
public:
    Usage usage() const override { return record_usage("c2c record"); }
    std::vector<Option> options() override { return forwarding_table(words_); }

    int run(const Arguments& command) override {
        const bool is_quiet = has_option(words_, "--quiet");
        const bool chooses =
            !has_option(words_, "--event=") && !has_option(words_, "--pfm-events=");
        if (const std::string cause = chooses ? why_hardware_shows_no_hits() : ""; !cause.empty()) {
            if (has_option(words_, "--ldlat=") || !can_refine_registers())
                throw Error(fmt::format("cannot sample contended loads: {}", cause),
                            can_refine_registers()
                                ? "without --ldlat, `perfx c2c record` finds contention from the "
                                  "time spent at accesses"
                                : "c2c needs a memory PMU, or an x86-64 or arm64 machine");
            if (!is_quiet)
                write_all(STDERR_FILENO, complaint(timed_accesses_note(cause), ""));
            words_.emplace_back("--event=cpu-clock");
        }
        const Privileges privileges = Privileges::of_this_process();
        // A clock's samples have theirs from pagemap.
        if (has_option(words_, "--event=cpu-clock")) {
            if (pagemap_shows_frames())
                words_.emplace_back("--phys-data");
        } else if (privileges.capable || privileges.paranoid.value_or(0) <= 1) {
            words_.emplace_back("--phys-data");
        } else if (!has_option(words_, "--phys-") && !is_quiet) {
            Output(false, false)
                .warn("physical addresses are left out, as kernel.perf_event_paranoid is above 1",
                      "the report will tell lines apart by mapping and offset");
        }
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
