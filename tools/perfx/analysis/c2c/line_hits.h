// SPDX-License-Identifier: GPL-2.0
// The contended loads of each cache line.
#pragma once

#include "analysis/c2c/key_shards.h"
#include "analysis/c2c/line_keys.h"
#include "analysis/memory/access_counts.h"

namespace perfx {

class LineHits {
public:
    using Aliases = std::unordered_map<LineKey, LineKey, LineKeyHash>;

    struct Ranking {
        // The lines that reach the limit, with their hits. The most come first.
        std::vector<std::pair<uint64_t, LineKey>> lines;
        // The lines that have any hits, and those that have one.
        uint64_t line_count = 0, with_one_hit = 0;
    };

    void add(const LineKey& key, tally::Kinds kinds);
    // Empties the others.
    void add_all(const std::vector<LineHits*>& others, unsigned jobs);
    // Moves the hits of each line that has an alias to that.
    void apply(const Aliases& aliases);

    std::vector<LineKey> keys() const;
    // The limit is a percentage of `whole`.
    Ranking rank(const HitMeasure& measure, uint64_t whole, double percent_limit,
                 unsigned jobs) const;

private:
    // The kinds from tally::local_hitm on.
    static constexpr unsigned kind_count = 4;

    uint64_t* counts_of(const LineKey& key) {
        return table_.find(std::array{key.owner, key.start}, LineKeyHash()(key));
    }

    KeyShards table_{kind_count};
};

}  // namespace perfx
