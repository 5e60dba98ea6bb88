// SPDX-License-Identifier: GPL-2.0
// Memory accesses whose addresses, cache levels and physical addresses are known.
//
// All patterns use one region. Its first half has small pages, and its second asks for huge ones.
// Each 4 KiB of it has one node, at an offset that varies from node to node. So the nodes spread
// over the caches' sets, no prefetcher of neighbouring lines brings one in, and an address that is
// rounded, or is another access's, is no node's. Loads read a node's first word, and stores write
// its second.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "live/selftest/known_loops.h"

namespace perfx {

enum class AccessPattern {
    // One store to each node, so each page faults at a known address. The others start with this.
    touches,
    // Loads of every node, each just flushed from the caches, in an order that never repeats.
    misses,
    // Loads of a few nodes that stay in the first cache, and then stores to them.
    hits,
};

std::string_view name_of(AccessPattern pattern);

inline constexpr uint64_t node_spacing = 4096, pattern_nodes = 4096, cached_nodes = 16;
inline constexpr uint64_t small_page_nodes = pattern_nodes / 2;
// From a node to the word that stores write.
inline constexpr uint64_t stored_word = 8;

// From the region's start.
constexpr uint64_t node_offset(uint64_t node) {
    return node * node_spacing + node * 7 % 64 * 64 + 24;
}

struct AccessTruth {
    uint64_t region = 0;
    uint64_t page_size = 0;
    LoopCode loads, stores;
    // Each node's physical address according to pagemap. It is 0 if that hides it, or if it was not
    // the same after the first touch and at the end: compaction and NUMA balancing move pages.
    std::vector<uint64_t> physical;

    // The node that starts at exactly this address.
    std::optional<uint64_t> node_at(uint64_t address) const;

    std::string as_json() const;
    static AccessTruth from_json(std::string_view text);
};

AccessTruth run_access_pattern(AccessPattern pattern);

}  // namespace perfx
