// SPDX-License-Identifier: GPL-2.0
#include "spe/sources.h"

#include <algorithm>
#include <array>
#include <linux/perf_event.h>

#include "spe/packet.h"

namespace perfx {
namespace {

constexpr uint64_t level(uint64_t bits, uint64_t number = 0) {
    return bits << PERF_MEM_LVL_SHIFT | number << PERF_MEM_LVLNUM_SHIFT;
}

constexpr uint64_t hit = level(PERF_MEM_LVL_HIT), miss = level(PERF_MEM_LVL_MISS);
constexpr uint64_t l1 = level(PERF_MEM_LVL_L1, PERF_MEM_LVLNUM_L1) | hit;
constexpr uint64_t l2 = level(PERF_MEM_LVL_L2, PERF_MEM_LVLNUM_L2) | hit;
constexpr uint64_t l3 = level(PERF_MEM_LVL_L3, PERF_MEM_LVLNUM_L3) | hit;
constexpr uint64_t ram = level(PERF_MEM_LVL_LOC_RAM, PERF_MEM_LVLNUM_RAM) | hit;
constexpr uint64_t no_level = level(PERF_MEM_LVL_NA, PERF_MEM_LVLNUM_NA);
constexpr uint64_t remote = uint64_t{PERF_MEM_REMOTE_REMOTE} << PERF_MEM_REMOTE_SHIFT;

constexpr uint64_t snoop(uint64_t bits) {
    return bits << PERF_MEM_SNOOP_SHIFT;
}

constexpr uint64_t unshared = snoop(PERF_MEM_SNOOP_NONE), clean = snoop(PERF_MEM_SNOOP_HIT);
constexpr uint64_t modified = snoop(PERF_MEM_SNOOP_HITM);
constexpr uint64_t peer = uint64_t{PERF_MEM_SNOOPX_PEER} << PERF_MEM_SNOOPX_SHIFT;

constexpr auto arm = std::to_array<SpeSource>({
    {0, "L1", l1 | unshared},
    {8, "L2", l2 | unshared},
    {9, "peer core", l2 | peer},
    {10, "local cluster", l3 | peer},
    {11, "system cache", l3 | clean},
    {12, "peer cluster", l3 | peer},
    {13, "remote", no_level | remote | peer},
    {14, "DRAM", ram | unshared},
});

constexpr auto ampere_one = std::to_array<SpeSource>({
    {0, "local cache or device", l2 | peer},
    {3, "system cache", l3 | clean},
    {5, "remote cache", no_level | remote | peer},
    {7, "DRAM", ram | unshared},
    {8, "L1", l1 | unshared},
    {9, "L2", l2 | unshared},
});

constexpr uint64_t other_cluster = level(PERF_MEM_LVL_REM_CCE1, PERF_MEM_LVLNUM_L3) | hit | peer;
constexpr uint64_t other_socket =
    level(PERF_MEM_LVL_REM_CCE2, PERF_MEM_LVLNUM_ANY_CACHE) | remote | peer;

constexpr auto hisilicon = std::to_array<SpeSource>({
    {0, "peer core", l2 | peer},
    {1, "peer core, modified", l2 | peer | modified},
    {2, "L3", l3 | clean},
    {3, "L3, modified", l3 | modified},
    {4, "peer cluster", other_cluster},
    {5, "peer cluster, modified", other_cluster | modified},
    {6, "remote socket", other_socket},
    {7, "remote socket, modified", other_socket | modified},
    {8, "local memory", ram | unshared},
    {9, "remote memory", level(PERF_MEM_LVL_REM_RAM1, PERF_MEM_LVLNUM_RAM) | hit | remote},
    {13, "device", level(PERF_MEM_LVL_IO, PERF_MEM_LVLNUM_IO) | hit | unshared},
    {16, "L2", l2 | unshared},
    {17, "L2, modified", l2 | modified},
    {18, "L1", l1 | unshared},
});

struct Core {
    uint64_t implementer;
    uint64_t part;
    SpeSources sources;
};

constexpr auto cores = std::to_array<Core>({
    {0x41, 0xd0c, arm},         // Neoverse N1
    {0x41, 0xd40, arm},         // Neoverse V1
    {0x41, 0xd44, arm},         // Cortex-X1
    {0x41, 0xd49, arm},         // Neoverse N2
    {0x41, 0xd4b, arm},         // Cortex-A78C
    {0x41, 0xd4c, arm},         // Cortex-X1C
    {0x41, 0xd4d, arm},         // Cortex-A715
    {0x41, 0xd4e, arm},         // Cortex-X3
    {0x41, 0xd4f, arm},         // Neoverse V2
    {0x41, 0xd81, arm},         // Cortex-A720
    {0x41, 0xd82, arm},         // Cortex-X4
    {0x41, 0xd84, arm},         // Neoverse V3
    {0x41, 0xd85, arm},         // Cortex-X925
    {0x41, 0xd87, arm},         // Cortex-A725
    {0x41, 0xd89, arm},         // Cortex-A720AE
    {0x48, 0xd06, hisilicon},   // HIP12
    {0x4e, 0x010, arm},         // NVIDIA Olympus
    {0x6d, 0xd49, arm},         // Azure Cobalt 100, a Neoverse N2
    {0xc0, 0xac4, ampere_one},  // AmpereOne (AMPERE1A)
});

// The deepest cache that the access reached.
uint64_t level_from_events(uint64_t events) {
    const auto outcome = [&](uint64_t missed) { return (events & missed) != 0 ? miss : hit; };
    if ((events & (spe::llc_access | spe::llc_miss)) != 0)
        return level(PERF_MEM_LVL_L3) | outcome(spe::llc_miss);
    if ((events & spe::recently_fetched) != 0 && (events & spe::l1_miss) != 0)
        return level(PERF_MEM_LVL_LFB) | hit;
    if ((events & (spe::l2_access | spe::l2_miss)) != 0)
        return level(PERF_MEM_LVL_L2) | outcome(spe::l2_miss);
    if ((events & (spe::l1_access | spe::l1_miss)) != 0)
        return level(PERF_MEM_LVL_L1) | outcome(spe::l1_miss);
    return 0;
}

}  // namespace

SpeSources spe_sources_of(uint64_t midr) {
    for (const Core& core : cores) {
        if (core.implementer == (midr >> 24 & 0xff) && core.part == (midr >> 4 & 0xfff))
            return core.sources;
    }
    return {};
}

uint64_t spe_data_source(SpeSources sources, uint64_t operation, uint64_t events,
                         std::optional<uint64_t> source) {
    const bool is_store = (operation & 1) != 0, is_atomic = (operation & 0xe6) == 0x06;
    uint64_t bits = is_store ? PERF_MEM_OP_STORE : PERF_MEM_OP_LOAD;
    bits |= is_atomic ? uint64_t{PERF_MEM_LOCK_LOCKED} << PERF_MEM_LOCK_SHIFT : 0;
    const auto known = std::ranges::find(sources, source, &SpeSource::number);
    // These cores do not say where a store went.
    if (is_store && !sources.empty())
        bits |= no_level | snoop(PERF_MEM_SNOOP_NA);
    else if (known != sources.end())
        bits |= known->bits;
    else
        bits |= level_from_events(events) | ((events & spe::remote_access) != 0 ? remote : 0);

    if ((events & spe::data_snooped) != 0 && (bits & snoop(0x1f)) == 0)
        bits |= (events & spe::data_modified) != 0 ? modified : clean;
    if ((events & (spe::tlb_access | spe::tlb_miss)) != 0) {
        const uint64_t outcome =
            (events & spe::tlb_miss) != 0 ? PERF_MEM_TLB_MISS : PERF_MEM_TLB_HIT;
        bits |= (PERF_MEM_TLB_WK | outcome) << PERF_MEM_TLB_SHIFT;
    }
    return bits;
}

}  // namespace perfx
