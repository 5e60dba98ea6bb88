// SPDX-License-Identifier: GPL-2.0
// A libFuzzer target: every input is an argument of -e, on the machine that fuzz_seeds.py makes.
#include <algorithm>
#include <unistd.h>

#include "base/text.h"
#include "fuzz/require.h"
#include "live/events/event_parser.h"
#include "live/events/sampling.h"

namespace perfx {
namespace {

EventParser& parser_of_made_up_machine() {
    static EventParser parser = [] {
        require(access("sysfs/kernel/tracing/events", F_OK) == 0, "this runs beside ./sysfs");
        setenv("SYSFS_PATH", "sysfs", 1);
        // The same few vendor's names on any CPU, and not this one's thousands.
        setenv("PERF_CPUID", "0x410fd030", 1);
        setenv("LIBPFM_FORCE_PMU", "ix86arch", 1);
        return EventParser();
    }();
    return parser;
}

// An event's text becomes its name, which people paste into another command.
void check_names(const std::vector<GroupSyntax>& groups) {
    for (const GroupSyntax& group : groups) {
        for (const EventSyntax& event : group.events) {
            std::vector<GroupSyntax> again;
            try {
                again = parse_event_syntax(event.text);
            } catch (const Error&) {
                require(false, "an event of a list is valid by itself");
            }
            require(again.size() == 1 && again[0].events.size() == 1, "an event is one event");
            const EventSyntax& alone = again[0].events[0];
            require(alone.name == event.name && alone.modifiers == event.modifiers &&
                        alone.terms.has_value() == event.terms.has_value(),
                    "an event means the same by itself");
        }
    }
}

void check_groups(const EventList& list) {
    std::vector<int> memberships(list.events.size());
    for (const EventGroup& group : list.groups) {
        std::set<std::string> pmus;
        for (const size_t member : group.members) {
            memberships.at(member)++;
            pmus.insert(list.events[member].hardware);
        }
        pmus.erase("");
        require(!group.members.empty() && pmus.size() <= 1, "a group is of one PMU");
    }
    for (size_t i = 0; i < list.events.size(); i++) {
        require(memberships[i] == (list.events[i].tool == ToolEvent::none ? 1 : 0),
                "each counter is in one group");
        require(list.events[i].row - (i > 0 ? list.events[i - 1].row : 0) <= 1, "no row is empty");
    }
}

void read_as_events(std::string_view text) {
    EventParser& parser = parser_of_made_up_machine();
    try {
        check_names(parse_event_syntax(text));
        EventList list;
        parser.parse(text, list);
        require(!list.events.empty(), "what is accepted has an event");
        check_groups(list);
        for (const Event& event : list.events)
            describe(event.attr);
        configure_sampling(list, {}, {.cpus = {0}, .threads = {}}, text.size() % 2 == 0);
    } catch (const Error& error) {
        require(!trim(error.what()).empty(), "a refusal says why");
    }
}

}  // namespace
}  // namespace perfx

// Asking the kernel what it supports takes milliseconds, so here it supports nothing.
extern "C" long syscall(long /*number*/, ...) noexcept {
    errno = ENOSYS;
    return -1;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    // An argument cannot hold a NUL.
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    perfx::read_as_events(text.substr(0, text.find('\0')));
    return 0;
}
