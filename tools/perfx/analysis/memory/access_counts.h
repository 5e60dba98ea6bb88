// SPDX-License-Identifier: GPL-2.0
// What a data source says of contention, under the counts of `c2c`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace perfx {

namespace tally {
enum Kind : unsigned {
    records,
    loads,
    stores,
    locked,
    // Each load is in one of these nine.
    fill_buffer,
    l1,
    l2,
    llc,
    remote_cache,
    local_dram,
    remote_dram,
    uncached,
    other_level,
    // These four are together, and a load can be both a HITM and a peer hit.
    local_hitm,
    remote_hitm,
    local_peer,
    remote_peer,
    with_snoop,
    blocked_by_data,
    blocked_by_address,
    store_l1_hit,
    store_l1_miss,
    store_other,
    // No data source says these two. The first is a watchpoint's access of either kind, and the
    // second a sample from a time at which its line was contended.
    load_or_store,
    overlapping,
    count,
};

// A bit for each Kind.
using Kinds = uint32_t;

constexpr Kinds bit(unsigned kind) {
    return Kinds{1} << kind;
}

inline constexpr Kinds accesses = bit(loads) | bit(stores);
// A locked load is half of an atomic update.
inline constexpr Kinds writes = bit(stores) | bit(locked);
inline constexpr Kinds hitm = bit(local_hitm) | bit(remote_hitm);
inline constexpr Kinds peer = bit(local_peer) | bit(remote_peer);
inline constexpr Kinds contended = hitm | peer;

Kinds kinds_of(uint64_t data_source);
// It was served by another node.
bool is_remote(uint64_t data_source);
}  // namespace tally

struct AccessCounts {
    std::array<uint64_t, tally::count> of{};

    void add(tally::Kinds kinds, uint64_t samples);
    void add_all(const AccessCounts& other);
    uint64_t sum(tally::Kinds kinds) const;
};

// What ranks the lines. A load has at most one of its kinds.
struct HitMeasure {
    // As -d takes it.
    std::string_view name;
    std::string_view heading;
    std::string_view words;
    tally::Kinds kinds;

    bool is_peer() const { return kinds == tally::peer; }
    tally::Kind local() const { return is_peer() ? tally::local_peer : tally::local_hitm; }
    tally::Kind remote() const { return is_peer() ? tally::remote_peer : tally::remote_hitm; }
};

inline constexpr auto hit_measures = std::to_array<HitMeasure>({
    {"tot", "HITM", "HITM loads", tally::hitm},
    {"lcl", "LclHITM", "local HITM loads", tally::bit(tally::local_hitm)},
    {"rmt", "RmtHITM", "remote HITM loads", tally::bit(tally::remote_hitm)},
    {"peer", "Peer", "peer hits", tally::peer},
});

// Null if no load was contended.
const HitMeasure* measure_that_suits(const AccessCounts& counts);

}  // namespace perfx
