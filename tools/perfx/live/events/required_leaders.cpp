// SPDX-License-Identifier: GPL-2.0
#include "live/events/required_leaders.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>
#include <map>

#include "live/events/event_terms.h"

namespace perfx {
namespace {

constexpr std::string_view slots_alias = "slots", auxiliary_alias = "mem-loads-aux";

// The event select and the unit mask, without the flags and thresholds above them.
uint64_t code_of(const Event& event) {
    return event.attr.config & 0xffff;
}

const Pmu* core_pmu_of(const Event& event, const Pmus& pmus) {
    const Pmu* pmu = event.hardware.empty() ? nullptr : pmus.with_type(event.attr.type);
    return pmu != nullptr && pmu->core ? pmu : nullptr;
}

bool is_alias(const Event& event, std::string_view alias, const Pmus& pmus) {
    const Pmu* pmu = core_pmu_of(event, pmus);
    return pmu != nullptr && config_of_alias(*pmu, alias) == code_of(event);
}

// The alias of the leader that the event needs. Empty if it needs none.
std::string_view leader_for(const Event& event, const Pmus& pmus) {
    if (is_topdown_metric(event, pmus))
        return slots_alias;
    const bool needs_auxiliary = event.attr.precise_ip != 0 && is_alias(event, "mem-loads", pmus) &&
                                 core_pmu_of(event, pmus)->alias(auxiliary_alias);
    return needs_auxiliary ? auxiliary_alias : "";
}

// The leader's filters are those of the whole group.
bool can_share_slots(const Event& a, const Event& b) {
    const auto conditions = [](const Attr& attr) {
        return std::array<uint64_t, 7>{attr.type,          attr.exclude_user, attr.exclude_kernel,
                                       attr.exclude_guest, attr.exclude_host, attr.pinned,
                                       attr.exclusive};
    };
    return conditions(a.attr) == conditions(b.attr) && code_of(a) != code_of(b);
}

// A weak group that is split would leave its topdown events with no leader, so they leave it first.
void gather_topdown_events(EventList& list, const Pmus& pmus) {
    std::vector<EventGroup> others, gathered;
    const auto gather = [&](size_t index) {
        const Event& event = list.events[index];
        if (event.reads_group ||
            (!is_topdown_metric(event, pmus) && !is_alias(event, slots_alias, pmus)))
            return false;
        auto home = std::ranges::find_if(gathered, [&](const EventGroup& group) {
            return std::ranges::all_of(group.members, [&](size_t member) {
                return can_share_slots(list.events[member], event);
            });
        });
        (home != gathered.end() ? *home : gathered.emplace_back()).members.push_back(index);
        return true;
    };
    for (EventGroup& group : list.groups) {
        if (group.weak || group.members.size() == 1)
            std::erase_if(group.members, gather);
        if (!group.members.empty())
            others.push_back(std::move(group));
    }
    others.insert(others.end(), gathered.begin(), gathered.end());
    list.groups = std::move(others);
}

Event make_leader(const Event& member, std::string_view alias, const Pmu& pmu) {
    Event leader = member;
    const Attr& attr = member.attr;
    leader.name = fmt::format("{}/{}/{}", pmu.name, alias,
                              attr.exclude_kernel != 0 ? "u"
                              : attr.exclude_user != 0 ? "k"
                                                       : "");
    leader.attr.config = config_of_alias(pmu, alias).value_or(0);
    leader.attr.config1 = leader.attr.precise_ip = 0;
    leader.max_precise = false;
    leader.settings.clear();
    return leader;
}

void put_leader_first(EventList& list, EventGroup& group, const Pmus& pmus) {
    std::vector<size_t>& members = group.members;
    const auto needy = std::ranges::find_if(
        members, [&](size_t member) { return !leader_for(list.events[member], pmus).empty(); });
    if (needy == members.end())
        return;
    const Event member = list.events[*needy];
    const std::string_view alias = leader_for(member, pmus);
    auto leader = std::ranges::find_if(
        members, [&](size_t other) { return is_alias(list.events[other], alias, pmus); });
    if (leader == members.end()) {
        leader = members.insert(leader, list.events.size());
        list.events.push_back(make_leader(member, alias, *core_pmu_of(member, pmus)));
        list.events.back().row = SIZE_MAX - *leader;
    }

    // These are said of a group by way of its leader.
    const Event& former = list.events[members[0]];
    Event& next = list.events[*leader];
    next.attr.pinned = former.attr.pinned;
    next.attr.exclusive = former.attr.exclusive;
    next.reads_group = former.reads_group;
    std::rotate(members.begin(), leader, leader + 1);
}

// A recording describes a group as a run of events, and the rows of `stat` follow their order.
void make_groups_contiguous(EventList& list, const Pmus& pmus) {
    std::map<size_t, const EventGroup*> led;
    for (const EventGroup& group : list.groups) {
        if (!has_required_leader(list, group, pmus))
            continue;
        for (const size_t member : group.members)
            led[member] = &group;
    }

    std::vector<Event> events;
    std::map<size_t, size_t> places, rows;
    for (size_t i = 0; i < list.events.size(); i++) {
        for (const size_t index : led.contains(i) ? led[i]->members : std::vector{i}) {
            if (!places.try_emplace(index, events.size()).second)
                continue;
            Event& event = events.emplace_back(list.events[index]);
            event.row = rows.try_emplace(event.row, rows.size()).first->second;
        }
    }
    list.events = std::move(events);
    for (EventGroup& group : list.groups) {
        for (size_t& member : group.members)
            member = places.at(member);
    }
    std::ranges::sort(list.groups, {}, [](const EventGroup& group) { return group.members[0]; });
}

}  // namespace

bool is_topdown_metric(const Event& event, const Pmus& pmus) {
    // The metrics are the unit masks from 0x80 of the event 0, which no counter has.
    const Pmu* pmu = core_pmu_of(event, pmus);
    return pmu != nullptr && (code_of(event) & 0x80ff) == 0x8000 && pmu->alias(slots_alias);
}

bool has_required_leader(const EventList& list, const EventGroup& group, const Pmus& pmus) {
    return group.members.size() > 1 && std::ranges::any_of(group.members, [&](size_t member) {
               const std::string_view alias = leader_for(list.events[member], pmus);
               return !alias.empty() && is_alias(list.events[group.members[0]], alias, pmus);
           });
}

void add_required_leaders(EventList& list, const Pmus& pmus) {
    if (std::ranges::all_of(list.events,
                            [&](const Event& event) { return leader_for(event, pmus).empty(); }))
        return;
    gather_topdown_events(list, pmus);
    for (EventGroup& group : list.groups)
        put_leader_first(list, group, pmus);
    make_groups_contiguous(list, pmus);
}

}  // namespace perfx
