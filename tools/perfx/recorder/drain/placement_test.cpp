// SPDX-License-Identifier: GPL-2.0
#include "recorder/drain/placement.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <numeric>

namespace perfx {
namespace {

using Places = std::vector<DrainerPlace>;

TEST(Placement, EachCpuOfASmallMachineDrainsItsOwnRing) {
    EXPECT_EQ(place_drainers({0, 1}, {}, {0, 1}, 64), (Places{{{0}, {0}}, {{1}, {1}}}));
    EXPECT_EQ(place_drainers({0, 1}, {}, {0, 1}, 1), (Places{{{0, 1}, {0, 1}}}));
    EXPECT_EQ(place_drainers({0, 1}, {}, {0, 1}, 0), Places());
}

TEST(Placement, ARingOfACpuThatMayNotBeUsedStaysInItsNode) {
    // Nothing of the third node may be used.
    EXPECT_EQ(place_drainers({0, 1, 2, 3, 4}, {{0, 2}, {1, 3}, {4}}, {0, 3}, 64),
              (Places{{{0}, {0, 2}}, {{0, 3}, {4}}, {{3}, {1, 3}}}));
}

TEST(Placement, NoGroupOfALargeMachineSpansTwoNodes) {
    // Neighbouring numbers are on different nodes, as on some servers.
    constexpr int node_count = 6;
    std::vector<int> cpus(256);
    std::iota(cpus.begin(), cpus.end(), 0);
    std::vector<std::set<int>> nodes(node_count);
    for (const int cpu : cpus)
        nodes[static_cast<size_t>(cpu % node_count)].insert(cpu);

    const Places places = place_drainers(cpus, nodes, {cpus.begin(), cpus.end()}, 64);
    EXPECT_GT(places.size(), 48U);
    EXPECT_LE(places.size(), 64U);
    std::vector<int> drained;
    for (const DrainerPlace& place : places) {
        for (const size_t buffer : place.buffers) {
            EXPECT_TRUE(place.cpus.contains(cpus[buffer]));
            EXPECT_EQ(cpus[buffer] % node_count, *place.cpus.begin() % node_count);
            drained.push_back(cpus[buffer]);
        }
    }
    std::ranges::sort(drained);
    EXPECT_EQ(drained, cpus);
}

TEST(Placement, ThreadsBuffersAreDealtOut) {
    EXPECT_EQ(place_drainers({-1, -1, -1}, {}, {4, 5}, 64),
              (Places{{{4, 5}, {0, 2}}, {{4, 5}, {1}}}));
}

}  // namespace
}  // namespace perfx
