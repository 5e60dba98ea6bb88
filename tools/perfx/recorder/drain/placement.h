// SPDX-License-Identifier: GPL-2.0
// Which drainer empties which rings, and where it runs.
//
// The best place for a drainer is its ring's own CPU. The records are in that CPU's cache, waking
// it takes no IPI, and while a hypervisor keeps the drainer waiting, nothing fills the ring either.
// So each CPU has a drainer, and only a machine with too many CPUs for that gets one for each group
// of them. A group never spans two NUMA nodes.
#pragma once

#include <cstddef>
#include <set>
#include <vector>

namespace perfx {

struct DrainerPlace {
    std::set<int> cpus;
    // Indexes into the list of buffers.
    std::vector<size_t> buffers;

    bool operator==(const DrainerPlace&) const = default;
};

// The CPUs of each NUMA node. A kernel without NUMA has none.
std::vector<std::set<int>> cpus_by_node();

// `buffer_cpus` has each buffer's CPU, or is all -1 if the buffers are threads'. Drainers run only
// on `usable` CPUs. There are more than `most` of them only if there are more nodes than that.
std::vector<DrainerPlace> place_drainers(const std::vector<int>& buffer_cpus,
                                         std::vector<std::set<int>> nodes,
                                         const std::set<int>& usable, size_t most);

}  // namespace perfx
