// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/event_pairs.h"

#include <map>

#include "analysis/session/event_labels.h"
#include "analysis/session/frame_list.h"
#include "base/text.h"
#include "model/event_names.h"

namespace perfx {
namespace {

// "cycles:u" and "cycles:P" are both "cycles", but "sched:sched_switch" stays.
std::string_view without_modifiers(std::string_view event) {
    const size_t mark = event.find_last_not_of("ukhIGHpPSDWebR");
    if (mark == std::string_view::npos || (event[mark] != ':' && event[mark] != '/'))
        return event;
    return event.substr(0, event[mark] == ':' ? mark : mark + 1);
}

// The same for all the names of one thing to count, such as "faults:u" and
// "page-faults/period=10/".
std::string what_is_counted(std::string_view label) {
    const std::vector<std::string_view> settings =
        split("period freq call-graph max-stack stack-size time ldlat", " ");
    std::string name;
    for (const std::string_view word : split(without_modifiers(label), "/,")) {
        if (std::ranges::count(settings, word.substr(0, word.find('='))) > 0)
            continue;
        const auto generic = find_generic_event(word);
        name += generic ? std::to_string(generic->type) + ":" + std::to_string(generic->config)
                        : std::string(word);
        name += '/';
    }
    return name;
}

// What two events must share to be paired in each round, the closest match first.
std::string pairing_key(const RecordedEvent& event, const Recording& recording, int round) {
    const std::string label = label_of(event, recording.features);
    const std::string origin = event.is_decoded() ? "decoded " : "sampled ";
    if (round == 0)
        return origin + label;
    const std::string modes = {event.attr.exclude_kernel ? '-' : 'k',
                               event.attr.exclude_user ? '-' : 'u'};
    return origin + what_is_counted(label) + (round == 1 ? modes : "");
}

void hide_modes(const Attr& attr, EventVisibility& visible) {
    const auto hide = [&](bool is_excluded, Unseen why, std::initializer_list<unsigned> modes) {
        for (const unsigned mode : modes) {
            if (is_excluded && visible.modes[mode] == Unseen::no)
                visible.modes[mode] = why;
        }
    };
    constexpr unsigned kernel = PERF_RECORD_MISC_KERNEL, user = PERF_RECORD_MISC_USER,
                       guest_kernel = PERF_RECORD_MISC_GUEST_KERNEL,
                       guest_user = PERF_RECORD_MISC_GUEST_USER;
    hide(attr.exclude_guest, Unseen::guests, {guest_kernel, guest_user});
    hide(attr.exclude_host, Unseen::host, {kernel, user});
    hide(attr.exclude_kernel, Unseen::kernel, {kernel, guest_kernel});
    hide(attr.exclude_user, Unseen::user_space, {user, guest_user});
    hide(attr.exclude_hv, Unseen::hypervisor, {PERF_RECORD_MISC_HYPERVISOR});
}

// These are the fields of the arm_spe driver's format. With no filter it keeps every operation.
void apply_spe_filters(const Attr& attr, EventVisibility& visible) {
    const uint64_t kept = ((attr.config >> 32 & 1) != 0 ? PERF_MEM_OP_NA : 0) |
                          ((attr.config >> 33 & 1) != 0 ? PERF_MEM_OP_LOAD : 0) |
                          ((attr.config >> 34 & 1) != 0 ? PERF_MEM_OP_STORE : 0);
    if (kept != 0)
        visible.hidden_operations = (PERF_MEM_OP_NA | PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE) & ~kept;
    visible.least_weight = attr.config2 & 0xffff;
}

uint64_t least_latency_in(std::string_view name) {
    constexpr std::string_view term = "ldlat=";
    for (const std::string_view word : split(name, "/,")) {
        if (word.starts_with(term))
            return parse_decimal_or_hex(word.substr(term.size())).value_or(0);
    }
    return 0;
}

// The number of nearby stores says nothing about a program's speed.
bool is_compared(const RecordedEvent& event) {
    return event.takes_samples() && !event.has_nearby_stores();
}

}  // namespace

std::vector<EventPair> pair_events(Both<const Recording*> recordings) {
    std::vector<EventPair> pairs;
    for (const RecordedEvent& event : recordings[1]->events.all()) {
        if (is_compared(event))
            pairs.push_back({nullptr, &event});
    }
    const std::vector<RecordedEvent>& earlier = recordings[0]->events.all();
    std::vector<bool> is_taken(earlier.size());
    for (int round = 0; round < 3; round++) {
        std::multimap<std::string, const RecordedEvent*> free;
        for (const RecordedEvent& event : earlier) {
            if (is_compared(event) && !is_taken[event.index])
                free.emplace(pairing_key(event, *recordings[0], round), &event);
        }
        for (EventPair& pair : pairs) {
            if (pair[0] != nullptr)
                continue;
            const std::string key = pairing_key(*pair[1], *recordings[1], round);
            if (const auto found = free.lower_bound(key);
                found != free.end() && found->first == key) {
                pair[0] = free.extract(found).mapped();
                is_taken[pair[0]->index] = true;
            }
        }
    }
    for (const RecordedEvent& event : earlier) {
        if (is_compared(event) && !is_taken[event.index])
            pairs.push_back({&event, nullptr});
    }
    return pairs;
}

const Attr& opened_attr(const RecordedEvent& event, const Recording& recording) {
    if (!event.is_decoded())
        return event.attr;
    const std::vector<RecordedEvent>& all = recording.events.all();
    const auto trace = std::ranges::find(all, RecordedEvent::Origin::trace, &RecordedEvent::origin);
    return trace != all.end() ? trace->attr : event.attr;
}

EventVisibility visibility_of(const RecordedEvent& event, const Recording& recording) {
    const Attr& attr = opened_attr(event, recording);
    EventVisibility visible;
    hide_modes(attr, visible);
    visible.hides_idle = attr.exclude_idle;
    if (event.is_decoded())
        apply_spe_filters(attr, visible);
    else
        visible.least_weight = least_latency_in(event.name);

    // simpleperf unwinds while it records, so its chains have user frames all the same.
    const bool lacks_user_frames = attr.exclude_callchain_user &&
                                   recording.features.simpleperf_info.empty() &&
                                   !is_unwound_on_reading(event, recording.features);
    visible.hidden_frames = (attr.exclude_callchain_kernel ? 1U << PERF_RECORD_MISC_KERNEL : 0) |
                            (lacks_user_frames ? 1U << PERF_RECORD_MISC_USER : 0);
    // With no limit of its own, an event has the kernel's, which is seldom changed.
    visible.most_frames = !event.has(PERF_SAMPLE_CALLCHAIN) ? 0
                          : attr.sample_max_stack != 0      ? attr.sample_max_stack
                                                            : PERF_MAX_STACK_DEPTH;
    return visible;
}

}  // namespace perfx
