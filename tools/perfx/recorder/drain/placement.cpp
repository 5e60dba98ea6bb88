// SPDX-License-Identifier: GPL-2.0
#include "recorder/drain/placement.h"

#include <algorithm>
#include <fmt/core.h>
#include <iterator>
#include <map>

#include "live/host/sysfs.h"

namespace perfx {
namespace {

using BuffersByCpu = std::map<int, std::vector<size_t>>;

std::set<int> common_cpus(const std::set<int>& a, const std::set<int>& b) {
    std::set<int> both;
    std::ranges::set_intersection(a, b, std::inserter(both, both.end()));
    return both;
}

std::vector<DrainerPlace> places_for_groups(size_t group_size, BuffersByCpu buffers,
                                            const std::vector<std::set<int>>& nodes,
                                            const std::set<int>& usable) {
    // Groups that have to go to the same place share a drainer.
    std::map<std::set<int>, std::vector<size_t>> by_place;
    for (const std::set<int>& node : nodes) {
        const std::set<int> in_node = common_cpus(node, usable);
        std::vector<int> cpus;
        std::ranges::copy_if(node, std::back_inserter(cpus),
                             [&](int cpu) { return buffers.contains(cpu); });
        for (size_t first = 0; first < cpus.size(); first += group_size) {
            std::set<int> group;
            for (size_t i = first; i < std::min(first + group_size, cpus.size()); i++)
                group.insert(cpus[i]);
            const std::set<int> own = common_cpus(group, usable);
            std::vector<size_t>& drained = by_place[!own.empty()       ? own
                                                    : !in_node.empty() ? in_node
                                                                       : usable];
            for (const int cpu : group) {
                std::ranges::copy(buffers[cpu], std::back_inserter(drained));
                buffers.erase(cpu);
            }
        }
    }
    std::vector<DrainerPlace> places;
    places.reserve(by_place.size());
    for (auto& [cpus, drained] : by_place)
        places.push_back({cpus, std::move(drained)});
    return places;
}

}  // namespace

std::vector<std::set<int>> cpus_by_node() {
    std::vector<std::set<int>> nodes;
    for (const int node :
         read_cpu_list(sysfs_path("devices/system/node/has_cpu")).value_or(std::set<int>())) {
        if (auto cpus =
                read_cpu_list(sysfs_path(fmt::format("devices/system/node/node{}/cpulist", node))))
            nodes.push_back(std::move(*cpus));
    }
    return nodes;
}

std::vector<DrainerPlace> place_drainers(const std::vector<int>& buffer_cpus,
                                         std::vector<std::set<int>> nodes,
                                         const std::set<int>& usable, size_t most) {
    if (most == 0 || buffer_cpus.empty())
        return {};
    // A thread's buffer is near no CPU in particular.
    if (buffer_cpus[0] < 0) {
        std::vector<DrainerPlace> places(std::min({buffer_cpus.size(), usable.size(), most}),
                                         {usable, {}});
        for (size_t buffer = 0; buffer < buffer_cpus.size(); buffer++)
            places[buffer % places.size()].buffers.push_back(buffer);
        return places;
    }

    BuffersByCpu buffers;
    for (size_t buffer = 0; buffer < buffer_cpus.size(); buffer++)
        buffers[buffer_cpus[buffer]].push_back(buffer);
    // The CPUs that no node has claimed by then count as one more.
    nodes.emplace_back(buffer_cpus.begin(), buffer_cpus.end());
    for (size_t group_size = (buffers.size() + most - 1) / most;; group_size++) {
        std::vector<DrainerPlace> places = places_for_groups(group_size, buffers, nodes, usable);
        if (places.size() <= most || group_size >= buffers.size())
            return places;
    }
}

}  // namespace perfx
