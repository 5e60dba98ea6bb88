// SPDX-License-Identifier: GPL-2.0
#include "analysis/memory/access_counts.h"

#include <bit>
#include <linux/perf_event.h>

namespace perfx {
namespace tally {
namespace {

// Older headers lack these.
constexpr uint64_t snoop_peer = 2;
constexpr uint64_t number_l2_buffer = 5;
constexpr uint64_t number_uncached = 8;
constexpr uint64_t number_io = 10;

// A PMU gives the level as bits, as a number, or as both.
struct Level {
    uint64_t bits, number, hops;
    bool has_remote_flag;

    explicit Level(uint64_t source)
        : bits(source >> PERF_MEM_LVL_SHIFT & 0x3fff),
          number(source >> PERF_MEM_LVLNUM_SHIFT & 15),
          hops(source >> PERF_MEM_HOPS_SHIFT & 7),
          has_remote_flag((source >> PERF_MEM_REMOTE_SHIFT & 1) != 0) {}

    bool has(uint64_t some) const { return (bits & some) != 0; }
    bool is(uint64_t some, uint64_t its_number) const { return has(some) || number == its_number; }
    bool missed() const { return has(PERF_MEM_LVL_MISS) && !has(PERF_MEM_LVL_HIT); }

    bool is_remote() const {
        // POWER's neighbouring core and Zen 4's neighbouring core complex have the remote flag.
        if (hops == PERF_MEM_HOPS_0)
            return false;
        // Before Zen 4, IBS sets both L3 and the remote cache for any cache of its own node.
        if (has(PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2) && !has(PERF_MEM_LVL_L3))
            return true;
        return has(PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2) || has_remote_flag;
    }
};

Kind level_of_load(const Level& level, bool is_from_a_cache) {
    const bool is_ram = level.is(
        PERF_MEM_LVL_LOC_RAM | PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, PERF_MEM_LVLNUM_RAM);
    if (level.is(PERF_MEM_LVL_UNC, number_uncached) || level.is(PERF_MEM_LVL_IO, number_io))
        return uncached;
    if (level.is_remote()) {
        const bool is_cache =
            level.is(PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, PERF_MEM_LVLNUM_ANY_CACHE) ||
            (level.number >= PERF_MEM_LVLNUM_L1 && level.number <= PERF_MEM_LVLNUM_L4);
        return is_from_a_cache || (is_cache && !is_ram) ? remote_cache
               : is_ram                                 ? remote_dram
                                                        : other_level;
    }
    if (level.missed())
        return other_level;
    if (level.is(PERF_MEM_LVL_L1, PERF_MEM_LVLNUM_L1))
        return l1;
    if (level.is(PERF_MEM_LVL_LFB, PERF_MEM_LVLNUM_LFB) || level.number == number_l2_buffer)
        return fill_buffer;
    if (level.is(PERF_MEM_LVL_L2, PERF_MEM_LVLNUM_L2))
        return l2;
    // A "remote" cache on this node is another core complex's L3.
    if (level.is(PERF_MEM_LVL_L3 | PERF_MEM_LVL_REM_CCE1, PERF_MEM_LVLNUM_L3) ||
        level.number == PERF_MEM_LVLNUM_L4)
        return llc;
    return is_ram ? local_dram : other_level;
}

Kinds bit_if(bool condition, Kind kind) {
    return condition ? bit(kind) : 0;
}

}  // namespace

bool is_remote(uint64_t data_source) {
    return Level(data_source).is_remote();
}

Kinds kinds_of(uint64_t source) {
    if ((source & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE)) == 0)
        return bit(records);
    const Level level(source);
    const uint64_t block = source >> PERF_MEM_BLK_SHIFT;
    Kinds kinds = bit(records) |
                  bit_if((source >> PERF_MEM_LOCK_SHIFT & PERF_MEM_LOCK_LOCKED) != 0, locked) |
                  bit_if((block & PERF_MEM_BLK_DATA) != 0, blocked_by_data) |
                  bit_if((block & PERF_MEM_BLK_ADDR) != 0, blocked_by_address);
    if ((source & PERF_MEM_OP_LOAD) == 0) {
        const bool of_l1 = level.is(PERF_MEM_LVL_L1, PERF_MEM_LVLNUM_L1);
        return kinds | bit(stores) |
               bit(of_l1 && level.missed()                ? store_l1_miss
                   : of_l1 && level.has(PERF_MEM_LVL_HIT) ? store_l1_hit
                                                          : store_other);
    }
    const uint64_t snoop = source >> PERF_MEM_SNOOP_SHIFT & 31;
    const uint64_t more = source >> PERF_MEM_SNOOPX_SHIFT & 3;
    kinds |=
        bit_if((snoop & PERF_MEM_SNOOP_HITM) != 0, level.is_remote() ? remote_hitm : local_hitm) |
        bit_if((more & snoop_peer) != 0, level.is_remote() ? remote_peer : local_peer) |
        bit_if(snoop > PERF_MEM_SNOOP_NA || more != 0, with_snoop);
    return kinds | bit(loads) | bit(level_of_load(level, (kinds & contended) != 0));
}

}  // namespace tally

void AccessCounts::add(tally::Kinds kinds, uint64_t samples) {
    for (; kinds != 0; kinds &= kinds - 1)
        of[std::countr_zero(kinds)] += samples;
}

void AccessCounts::add_all(const AccessCounts& other) {
    for (size_t i = 0; i < of.size(); i++)
        of[i] += other.of[i];
}

uint64_t AccessCounts::sum(tally::Kinds kinds) const {
    uint64_t total = 0;
    for (; kinds != 0; kinds &= kinds - 1)
        total += of[std::countr_zero(kinds)];
    return total;
}

const HitMeasure* measure_that_suits(const AccessCounts& counts) {
    if (counts.sum(tally::contended) == 0)
        return nullptr;
    return counts.sum(tally::hitm) >= counts.sum(tally::peer) ? &hit_measures.front()
                                                              : &hit_measures.back();
}

}  // namespace perfx
