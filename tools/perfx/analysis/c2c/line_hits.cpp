// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/line_hits.h"

#include "base/parallel.h"
#include "base/percent.h"

namespace perfx {

void LineHits::add(const LineKey& key, tally::Kinds kinds) {
    uint64_t* counts = counts_of(key);
    for (unsigned i = 0; i < kind_count; i++)
        counts[i] += kinds >> (tally::local_hitm + i) & 1;
}

void LineHits::add_all(const std::vector<LineHits*>& others, unsigned jobs) {
    parallel_for(KeyShards::shard_count, jobs, [&](size_t shard, unsigned) {
        KeyTable& own = table_.shards[shard];
        for (LineHits* other : others) {
            KeyTable more = std::exchange(other->table_.shards[shard], KeyTable(kind_count));
            if (more.size() > own.size())
                std::swap(own, more);
            own.add_all(more);
        }
    });
}

void LineHits::apply(const Aliases& aliases) {
    const KeyShards old = std::exchange(table_, KeyShards(kind_count));
    for (const KeyTable& shard : old.shards) {
        shard.for_each([&](KeyTable::Key words, const uint64_t* counts) {
            const LineKey key = {words[0], words[1]};
            const auto alias = aliases.find(key);
            uint64_t* sums = counts_of(alias != aliases.end() ? alias->second : key);
            for (unsigned i = 0; i < kind_count; i++)
                sums[i] += counts[i];
        });
    }
}

std::vector<LineKey> LineHits::keys() const {
    std::vector<LineKey> all;
    for (const KeyTable& shard : table_.shards)
        shard.for_each([&](KeyTable::Key key, const uint64_t*) {
            all.push_back({key[0], key[1]});
        });
    return all;
}

LineHits::Ranking LineHits::rank(const HitMeasure& measure, uint64_t whole, double percent_limit,
                                 unsigned jobs) const {
    std::vector<Ranking> parts(KeyShards::shard_count);
    parallel_for(parts.size(), jobs, [&](size_t shard, unsigned) {
        Ranking part;
        table_.shards[shard].for_each([&](KeyTable::Key key, const uint64_t* counts) {
            uint64_t hits = 0;
            for (unsigned i = 0; i < kind_count; i++)
                hits += counts[i] * (measure.kinds >> (tally::local_hitm + i) & 1);
            part.line_count += hits > 0 ? 1 : 0;
            part.with_one_hit += hits == 1 ? 1 : 0;
            if (hits > 0 && percent_of(hits, whole) >= percent_limit)
                part.lines.emplace_back(hits, LineKey{key[0], key[1]});
        });
        parts[shard] = std::move(part);
    });
    Ranking all;
    for (const Ranking& part : parts) {
        all.lines.insert(all.lines.end(), part.lines.begin(), part.lines.end());
        all.line_count += part.line_count;
        all.with_one_hit += part.with_one_hit;
    }
    std::sort(all.lines.begin(), all.lines.end(), [](const auto& a, const auto& b) {
        return a.first != b.first ? a.first > b.first : a.second < b.second;
    });
    return all;
}

}  // namespace perfx
