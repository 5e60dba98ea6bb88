// SPDX-License-Identifier: GPL-2.0
#include "live/irq/row_counters.h"

#include <unistd.h>

#include "base/clock.h"
#include "live/events/perf_fd.h"

namespace perfx {

void RowCounters::enable() {
    binding_.emplace(spare_cpus(cpus_));
    times_before_.clear();
    for (const OpenGroup& group : groups_)
        times_before_.push_back(times_of(group));
    for (const OpenGroup& group : groups_)
        perf_control(group.fds[0], PERF_EVENT_IOC_ENABLE);
    started_ = nanoseconds_now(CLOCK_MONOTONIC);
}

void RowCounters::disable() {
    for (const OpenGroup& group : groups_)
        perf_control(group.fds[0], PERF_EVENT_IOC_DISABLE);
    started_.reset();
    binding_.reset();
}

// A method may have added a member of its own for each event.
GroupReading RowCounters::times_of(const OpenGroup& group) const {
    return read_group(group.fds[0], 2 * group.fds.size());
}

std::vector<CounterValue> RowCounters::read() {
    std::map<std::tuple<size_t, int, int>, CounterValue> sources;
    for (const HandlerCount& row : rows(false)) {
        CounterValue& sum = sources[{row.event, row.cpu, row.source}];
        sum.value += row.value;
        sum.not_own += row.not_own;
        // One interrupt is one call, however many handlers share its line.
        const uint64_t first_calls = row.calls - row.followers;
        sum.calls += first_calls;
        sum.missed += std::min(row.missed, first_calls);
    }

    std::vector<CounterValue> counts;
    std::map<std::pair<size_t, int>, CounterValue> wholes;
    for (auto& [key, sum] : sources) {
        std::tie(sum.event, sum.cpu, sum.irq) = key;
        counts.push_back(sum);
        wholes[{sum.event, sum.cpu}].calls += sum.calls;
        wholes[{sum.event, sum.cpu}].missed += sum.missed;
    }
    for (size_t i = 0; i < groups_.size(); i++) {
        const int cpu = groups_[i].scope.cpu;
        // Reading a running event would interrupt its CPU, so until the end the calls tell how
        // long it has been on the PMU.
        const GroupReading times = started_ ? GroupReading() : times_of(groups_[i]);
        for (const size_t event : groups_[i].events) {
            CounterValue& count = counts.emplace_back(CounterValue{.event = event, .cpu = cpu});
            const CounterValue& whole = wholes[{event, cpu}];
            if (started_) {
                count.enabled = nanoseconds_now(CLOCK_MONOTONIC) - *started_;
                count.running =
                    count.enabled -
                    static_cast<uint64_t>(static_cast<double>(count.enabled) *
                                          static_cast<double>(whole.missed) /
                                          static_cast<double>(std::max<uint64_t>(whole.calls, 1)));
            } else if (!times.values.empty()) {
                count.enabled = times.enabled - times_before_.at(i).enabled;
                count.running = times.running - times_before_.at(i).running;
            }
        }
    }
    return counts;
}

std::vector<Metered> RowCounters::metered(const EventList& list) {
    std::vector<Metered> all;
    for (const OpenGroup& group : groups_) {
        for (size_t i = 0; i < group.fds.size(); i++)
            all.push_back({.fd = &group.fds[i],
                           .cpu = group.scope.cpu,
                           .attr = list.events[group.events[i]].attr,
                           .group_size = i == 0 ? 2 * group.fds.size() : 0});
    }
    return all;
}

void RowCounters::map_logs(const std::map<int, const Fd*>& events, size_t chosen_pages) {
    constexpr size_t usual_bytes = 512 << 10;
    map_as_allowed(chosen_pages, usual_bytes / static_cast<size_t>(getpagesize()),
                   [&](size_t pages) {
                       rings_.clear();
                       for (const auto& [cpu, fd] : events)
                           rings_.emplace_back(std::piecewise_construct, std::tuple(cpu),
                                               std::forward_as_tuple(*fd, pages));
                   });
    for (const auto& [cpu, fd] : events)
        log_fds_.push_back(fd->get());
}

void RowCounters::drain() {
    for (auto& [cpu, ring] : rings_) {
        ring.drain([&, its_cpu = cpu](uint32_t type, Bytes body) {
            if (auto call = call_in(type, body, its_cpu)) {
                received_++;
                log_.add(std::move(*call));
            }
        });
    }
}

CallNews RowCounters::take_calls() {
    drain();
    CallNews news = log_.take();
    const uint64_t lost = std::max(logged_ - std::min(logged_, received_), lost_);
    news.lost += lost - std::exchange(lost_, lost);
    return news;
}

std::vector<OpenGroup> open_on_cpus(Opener& opener, const std::set<int>& cpus,
                                    const OpenOptions& options) {
    opener.expect_descriptors(cpus.size() * opener.list().events.size());
    std::vector<OpenGroup> groups;
    for (const EventGroup& group : opener.list().groups) {
        for (const int cpu : cpus)
            std::ranges::move(opener.open(group, {.cpu = cpu}, options),
                              std::back_inserter(groups));
    }
    return groups;
}

HandlerCall call_from(const perf_irq_call_info& info, int source, std::string name, int cpu) {
    return {.source = source,
            .name = std::move(name),
            .cpu = cpu,
            .start = info.end_ns - std::min(info.end_ns, info.value),
            .end = info.end_ns,
            .duration = info.value,
            .pid = static_cast<int>(info.pid),
            .tid = static_cast<int>(info.tid),
            .comm = std::string(text_before_nul(std::as_bytes(std::span(info.comm))))};
}

std::vector<HandlerCall> slowest_from(std::span<const perf_irq_call_info> infos,
                                      const HandlerCount& row) {
    std::vector<HandlerCall> calls;
    for (const perf_irq_call_info& info : infos) {
        if (info.value > 0)
            calls.push_back(call_from(info, row.source, row.name, row.cpu));
    }
    return calls;
}

}  // namespace perfx
