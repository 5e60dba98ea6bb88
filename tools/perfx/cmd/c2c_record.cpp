// SPDX-License-Identifier: GPL-2.0
// `c2c record` is `mem record` under perf c2c's letters, with no falling back on page faults.
#include <fmt/core.h>

#include "cmd/commands.h"
#include "cmd/mem_record.h"
#include "cmd/reading.h"
#include "cmd/record_options.h"
#include "live/events/mem_events.h"
#include "live/events/open_errors.h"

namespace perfx {
namespace {

using Text = const std::string&;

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
                        argument = option.argument](Text text) {
            const bool has_value = !argument.empty() && (argument[0] != '[' || !text.empty());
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

}  // namespace

int c2c_record(const Arguments& arguments) {
    Arguments words;
    const Arguments command =
        parse_options(record_usage("c2c record"), forwarding_table(words), arguments);
    if (!has_option(words, "--event=") && !has_option(words, "--pfm-events=")) {
        const EventOptions events;
        if (!choose_mem_events(events.pmus(), {}))
            throw Error(
                fmt::format("cannot sample loads and stores: {}", why_no_mem_events(events.pmus())),
                "c2c needs Intel PEBS, AMD IBS or Arm SPE; `perfx mem --phys-addr record` finds "
                "shared pages on any machine");
    }
    const Privileges privileges = Privileges::of_this_process();
    if (privileges.capable || privileges.paranoid.value_or(0) <= 1)
        words.emplace_back("--phys-data");
    else if (!has_option(words, "--phys-") && !has_option(words, "--quiet"))
        Output(false, false)
            .warn("physical addresses are left out, as kernel.perf_event_paranoid is above 1",
                  "the report will tell lines apart by mapping and offset");
    words.emplace_back("--");
    words.insert(words.end(), command.begin(), command.end());
    return mem_record(words);
}

}  // namespace perfx
