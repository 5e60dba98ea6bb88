// SPDX-License-Identifier: GPL-2.0
#include "live/irq/edge_calibration.h"

#include <algorithm>
#include <deque>
#include <fmt/core.h>

#include "live/events/perf_fd.h"
#include "live/events/ring.h"
#include "live/host/own_cpus.h"
#include "live/host/tracefs.h"
#include "live/irq/stand_in.h"

namespace perfx {
namespace {

// A group like a real one, in which only `leader` can fire. It is empty if some event is refused.
OpenGroup open_like(Opener& opener, const Event& leader, size_t edges,
                    const std::vector<size_t>& events, int cpu) {
    Event silent = leader;
    silent.filter.clear();
    silent.attr.type = PERF_TYPE_SOFTWARE;
    silent.attr.config = PERF_COUNT_SW_DUMMY;
    OpenGroup group{.scope = {.cpu = cpu}, .fds = {}, .events = {}};
    group.fds.push_back(opener.open_helper(leader, group.scope, -1));
    while (group.fds.size() < edges)
        group.fds.push_back(opener.open_helper(silent, group.scope, group.fds[0].get()));
    if (!opener.add(group, events, {.monotonic = true}) || group.events != events)
        group.fds.clear();
    return group;
}

// As cost_of_one(), from the first event on.
std::vector<double> cost_of_firing(const OpenGroup& group) {
    if (group.fds.empty())
        return {};
    Ring ring(group.fds[0], 8);
    perf_control(group.fds[0], PERF_EVENT_IOC_ENABLE);
    std::vector<double> cost = cost_of_one(fire_stand_in, group.fds[0], group.fds.size(),
                                           [&] { ring.drain([](uint32_t, Bytes) {}); });
    perf_control(group.fds[0], PERF_EVENT_IOC_DISABLE);
    if (!cost.empty())
        cost.erase(cost.begin(), cost.begin() + static_cast<long>(group.first_event_fd()));
    return cost;
}

}  // namespace

EdgeCosts calibrate_edges(Opener& opener, const std::set<std::vector<size_t>>& groups, size_t edges,
                          const Attr& like, bool has_filter, int cpu) {
    const CalibrationTurn turn;
    const CpuBinding binding({cpu});
    Event leader;
    leader.name = fmt::format("timer:{}", stand_in_tracepoint);
    leader.attr = like;
    leader.attr.type = PERF_TYPE_SOFTWARE;
    leader.attr.config = PERF_COUNT_SW_DUMMY;

    // An open tracepoint has a cost even while it is disabled, so these come first.
    std::map<std::vector<size_t>, std::vector<double>> without;
    for (const std::vector<size_t>& events : groups)
        without[events] = cost_of_firing(open_like(opener, leader, edges, events, cpu));

    leader.attr.type = PERF_TYPE_TRACEPOINT;
    leader.attr.config = Tracefs().id(leader.name);
    // Closing a tracepoint's last event waits for RCU, so they all stay open to the end.
    std::deque<OpenGroup> opened;
    EdgeCosts costs;
    for (const auto& [events, before] : without) {
        const auto cost_with = [&, &members = events](const char* filter) {
            leader.filter = filter;
            return cost_of_firing(
                opened.emplace_back(open_like(opener, leader, edges, members, cpu)));
        };
        std::vector<double> cost = cost_with(has_filter ? "which == 1" : "");
        if (cost.empty() || before.empty())
            continue;
        std::ranges::transform(cost, before, cost.begin(), [](double with, double plain) {
            return std::max(with - plain, 0.0);
        });
        costs.times[events] = cost.back();
        costs.counts[events].assign(cost.begin(), cost.end() - 1);

        if (has_filter && costs.rejection == 0) {
            cost = cost_with("which == 9");
            costs.rejection = cost.empty() ? 0 : std::max(cost.back() - before.back(), 0.0);
        }
    }
    return costs;
}

}  // namespace perfx
