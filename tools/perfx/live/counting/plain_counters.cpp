// SPDX-License-Identifier: GPL-2.0
#include "live/counting/plain_counters.h"

#include <algorithm>
#include <iterator>

#include "live/events/perf_fd.h"
#include "live/host/sysfs.h"
#include "live/iommu/iommu_events.h"

namespace perfx {
namespace {

std::vector<CounterScope> scopes_for(const Event& leader, const Target& target) {
    std::vector<CounterScope> scopes;
    if (leader.uncore) {
        // It belongs to no thread, and has a CPU for each of its units. The kernel takes any other
        // CPU to mean the unit that it is part of.
        const bool everywhere = target.all_cpus || !target.threads.empty();
        for (const int cpu :
             everywhere ? *leader.cpus : prefer_on_each_socket(target.cpus, *leader.cpus))
            scopes.push_back({.cpu = cpu});
        return scopes;
    }
    for (const int thread : target.threads)
        scopes.push_back({.thread = thread});
    for (const int cpu : target.cpus)
        scopes.push_back({.cpu = cpu});
    return scopes;
}

}  // namespace

PlainCounters::PlainCounters(Opener& opener, const Target& target, OpenOptions options)
    : threads_start_on_exec_(target.start_on_exec),
      are_inherited_(target.inherit && !target.threads.empty()) {
    const EventList& list = opener.list();
    std::vector<std::vector<CounterScope>> scopes;
    size_t descriptors = 0;
    for (const EventGroup& group : list.groups) {
        scopes.push_back(scopes_for(list.events[group.members[0]], target));
        descriptors += scopes.back().size() * group.members.size();
    }
    opener.expect_descriptors(descriptors);
    for (size_t i = 0; i < list.events.size(); i++) {
        if (const std::string& pmu = list.events[i].hardware;
            is_iommu_pmu(pmu) && !iommu_counter_count(pmu))
            read_when_stopped_.insert(i);
        has_cgroups_ |= !list.events[i].cgroup.empty();
    }

    for (size_t i = 0; i < list.groups.size(); i++) {
        for (const CounterScope scope : scopes[i]) {
            options.inherit = scope.cpu < 0 && target.inherit;
            options.start_on_exec = scope.cpu < 0 && target.start_on_exec;
            std::ranges::move(opener.open(list.groups[i], scope, options),
                              std::back_inserter(groups_));
        }
    }
}

void PlainCounters::enable() {
    is_enabled_ = true;
    std::vector<const Fd*> leaders;
    for (const OpenGroup& group : groups_) {
        if (group.scope.cpu >= 0 || !threads_start_on_exec_)
            leaders.push_back(group.fds.data());
    }
    perf_enable_all(leaders, are_inherited_ && !threads_start_on_exec_);
    // If a cgroup is running when its first event is enabled, and the CPU has other events, the
    // kernel starts the cgroup's clock from a stale timestamp. The first reading takes that leap.
    if (has_cgroups_ && at_start_.empty())
        at_start_ = read();
}

void PlainCounters::disable() {
    is_enabled_ = false;
    for (const OpenGroup& group : groups_)
        perf_control(group.fds[0], PERF_EVENT_IOC_DISABLE);
}

std::vector<CounterValue> PlainCounters::read() {
    std::vector<CounterValue> counts;
    for (const OpenGroup& group : groups_) {
        const bool pauses = is_enabled_ && std::ranges::any_of(group.events, [&](size_t event) {
                                return read_when_stopped_.contains(event);
                            });
        if (pauses)
            perf_control(group.fds[0], PERF_EVENT_IOC_DISABLE);
        std::ranges::copy(read_counts(group), std::back_inserter(counts));
        if (pauses)
            perf_control(group.fds[0], PERF_EVENT_IOC_ENABLE);
    }
    for (size_t i = 0; i < at_start_.size(); i++) {
        counts[i].value -= std::min(counts[i].value, at_start_[i].value);
        counts[i].enabled -= std::min(counts[i].enabled, at_start_[i].enabled);
        counts[i].running -= std::min(counts[i].running, at_start_[i].running);
    }
    return counts;
}

std::vector<Metered> PlainCounters::metered(const EventList& list) {
    std::vector<Metered> all;
    for (const OpenGroup& group : groups_) {
        for (size_t i = 0; i < group.fds.size(); i++)
            all.push_back({.fd = &group.fds[i],
                           .cpu = group.scope.cpu,
                           .attr = list.events[group.events[i]].attr,
                           .group_size = i == 0 ? group.fds.size() : 0,
                           .event = &list.events[group.events[i]],
                           .count = [&group, i] { return read_counts(group)[i].value; },
                           .follows = {group.scope.thread, group.events[i]},
                           .task_time = [&group] { return read_counts(group)[0].enabled; }});
    }
    return all;
}

std::vector<CounterValue> read_counts(const OpenGroup& group) {
    const GroupReading whole = read_group(group.fds[0], group.fds.size());
    // A CPU that goes offline breaks its groups up.
    const bool intact = whole.values.size() == group.fds.size();

    std::vector<CounterValue> counts;
    for (size_t i = 0; i < group.events.size(); i++) {
        const size_t position = group.first_event_fd() + i;
        CounterValue count{
            .event = group.events[i], .cpu = group.scope.cpu, .thread = group.scope.thread};
        if (!whole.values.empty()) {
            count.enabled = whole.enabled;
            count.running = whole.running;
            count.value = intact ? whole.values[position]
                                 : read_group(group.fds[position], group.fds.size()).values.at(0);
        }
        counts.push_back(count);
    }
    return counts;
}

}  // namespace perfx
