// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/contention.h"

#include <bit>
#include <cstring>

#include "analysis/allocations/allocation_index.h"
#include "analysis/c2c/overlapping_lines.h"
#include "analysis/query/sort_keys.h"

namespace perfx {
namespace {

using Scope = ContentionFinder::Scope;

// A recording has a few dozen data sources, so each is decoded about once.
class SourceCounts {
public:
    tally::Kinds add(uint64_t source) {
        Entry& entry = entries_[source * 0x9e3779b97f4a7c15 >> 54];
        if (entry.source != source) [[unlikely]] {
            evicted_.add(entry.kinds, entry.samples);
            entry = {source, 0, tally::kinds_of(source)};
        }
        entry.samples++;
        return entry.kinds;
    }

    AccessCounts counts() const {
        AccessCounts all = evicted_;
        for (const Entry& entry : entries_)
            all.add(entry.kinds, entry.samples);
        return all;
    }

private:
    struct Entry {
        uint64_t source = 0;
        uint64_t samples = 0;
        tally::Kinds kinds = tally::bit(tally::records);
    };

    std::array<Entry, 1024> entries_;
    AccessCounts evicted_;
};

// What one thread of any pass has.
class AccessWalker {
public:
    static constexpr Feed feed = Feed::accesses;

    explicit AccessWalker(const Scope& scope)
        : session_(scope.session),
          resolver_(scope.session, scope.selection.needs_symbols()),
          filter_(scope.selection, scope.session),
          mapped_(scope.files, scope.line_size),
          mask_(~(scope.line_size - 1)),
          filters_(scope.selection.filters() || scope.selection.visibility),
          with_periods_(scope.selection.visibility) {}

protected:
    bool picks(const Sample& sample) { return !filters_ || passes_filter(sample); }
    static bool has_physical(const Sample& sample) { return is_resolved(sample.phys_addr); }
    static bool is_access(const Sample& sample) {
        return (recorded_source_of(sample) & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE)) != 0;
    }

    LineKey physical_key(const Sample& sample) const {
        return {LineKey::physical, sample.phys_addr & mask_};
    }
    [[gnu::noinline]] LineKey mapped_key(const Sample& sample) {
        resolver_.enter(sample);
        return mapped_.key_of(sample.pid, resolver_.anywhere(sample.addr, sample.cpu_mode()));
    }
    LineKey key_of(const Sample& sample) {
        return has_physical(sample) ? physical_key(sample) : mapped_key(sample);
    }

    LineAccess describe(const Sample& sample) {
        LineAccess access;
        resolver_.enter(sample);
        access.describe(sample, resolver_.anywhere(sample.addr, sample.cpu_mode()), resolver_,
                        session_);
        access.kinds = tally::kinds_of(sample.data_src);
        access.offset = (sample.addr != 0 ? sample.addr : sample.phys_addr) & ~mask_;
        if (with_periods_ && access.is(tally::contended))
            access.period =
                static_cast<uint32_t>(std::clamp<uint64_t>(sample.period, 1, UINT32_MAX));
        return access;
    }

private:
    [[gnu::noinline]] bool passes_filter(const Sample& sample) {
        return filter_.picks_sample(sample, resolver_);
    }

    const Session& session_;
    Resolver resolver_;
    Filter filter_;
    MappedLines mapped_;
    const uint64_t mask_;
    const bool filters_, with_periods_;
};

class HitWorker : public AccessWalker {
public:
    using AccessWalker::AccessWalker;

    void take(const Sample& sample) {
        if (!picks(sample))
            return;
        const tally::Kinds kinds = sources.add(recorded_source_of(sample));
        if ((kinds & tally::accesses) == 0)
            return;
        if (!has_physical(sample)) {
            if (sample.addr == 0) {
                without_address++;
                return;
            }
            only_virtual++;
            unresolved += sample.event->has(PERF_SAMPLE_PHYS_ADDR) ? 1 : 0;
        }
        if ((kinds & tally::contended) != 0) [[unlikely]]
            add_hit(sample, kinds);
    }

    SourceCounts sources;
    KeyTable hits{4};
    uint64_t only_virtual = 0, without_address = 0, unresolved = 0;

private:
    [[gnu::noinline]] void add_hit(const Sample& sample, tally::Kinds kinds) {
        const LineKey key = key_of(sample);
        uint64_t* counts = hits[std::array{key.owner, key.start}];
        for (unsigned i = 0; i < 4; i++)
            counts[i] += kinds >> (tally::local_hitm + i) & 1;
    }
};

// Pairs the two keys of each sample of which either is a contended line's.
class AliasFinder : public AccessWalker {
public:
    AliasFinder(const Scope& scope, const LineIndex& contended, bool any_is_mapped)
        : AccessWalker(scope), contended_(contended), any_is_mapped_(any_is_mapped) {}

    void take(const Sample& sample) {
        if (!picks(sample) || !is_access(sample) || !has_physical(sample) || sample.addr == 0)
            return;
        const LineKey physical = physical_key(sample);
        const bool is_contended = contended_.find(physical) != LineIndex::absent;
        if (!is_contended && !any_is_mapped_)
            return;
        const LineKey mapped = mapped_key(sample);
        if (is_contended || contended_.find(mapped) != LineIndex::absent)
            pairs[std::array{mapped.owner, mapped.start, physical.start}];
    }

    KeyTable pairs{1};

private:
    const LineIndex& contended_;
    const bool any_is_mapped_;
};

constexpr size_t access_words = LineAccess::key_words;

class AccessGatherer : public AccessWalker {
public:
    AccessGatherer(const Scope& scope, const LineIndex& shown)
        : AccessWalker(scope), shown_(shown) {}

    void take(const Sample& sample) {
        if (!picks(sample) || !is_access(sample) || (!has_physical(sample) && sample.addr == 0))
            return;
        if (const uint32_t line = shown_.find(key_of(sample)); line != LineIndex::absent)
            [[unlikely]]
            add(line, sample);
    }

    // From the line's number and a LineAccess's first words, to its last two.
    KeyTable accesses{2};

private:
    [[gnu::noinline]] void add(uint32_t line, const Sample& sample) {
        const LineAccess access = describe(sample);
        std::array<uint64_t, 1 + access_words> key = {line};
        memcpy(&key[1], &access, access_words * sizeof(uint64_t));
        uint64_t* sums = accesses[key];
        sums[0]++;
        sums[1] += sample.weight;
    }

    const LineIndex& shown_;
};

// Reads the samples once more, for a walker that needs what an earlier pass found.
template <typename Walker, typename... More>
Workers<Walker> run_pass(std::string_view activity, const Scope& scope, const More&... more) {
    Pass pass(scope.session, activity);
    return pass.add<Walker>([&] { return std::make_unique<Walker>(scope, more...); })();
}

template <typename Walker>
KeyTable merged(Workers<Walker> walkers, KeyTable Walker::*table) {
    KeyTable all = std::move(*walkers[0].*table);
    for (size_t i = 1; i < walkers.size(); i++) {
        all.add_all(*walkers[i].*table);
        walkers[i].reset();
    }
    return all;
}

}  // namespace

void LineAccess::describe(const Sample& sample, const Location& its_data, Resolver& resolver,
                          const Session& session) {
    // Its bytes are hashed, with the padding.
    memset(this, 0, sizeof(*this));
    comm = resolver.enter(sample).comm;
    ip = sample.ip;
    address = its_data.address;
    code = resolver.code(sample.ip, sample.cpu_mode()).mapping;
    data = its_data.mapping;
    sampled_address = sample.addr;
    if (const AllocationIndex* index = session.allocations())
        allocation = index->find(sample.pid, sample.addr, sample.time);
    pid = sample.pid;
    tid = sample.tid;
    cpu = sample.cpu;
    mode = sample.cpu_mode();
    data_kind = its_data.kind;
}

const HitMeasure* ContentionTotals::suitable_measure() const {
    if (evidence == LineEvidence::data_sources)
        return measure_that_suits(counts);
    return is_timed(evidence) ? &time_measure : &watchpoint_measure;
}

Pending<ContentionFinder> ContentionFinder::count(Pass& pass, const Selection& selection,
                                                  uint64_t line_size) {
    const Session& session = pass.session();
    const auto scope = std::make_shared<const Scope>(
        Scope{session, selection, line_size, shared_files_of(session.history())});
    if (const LineEvidence evidence = evidence_in(session.recording());
        evidence != LineEvidence::data_sources) {
        return [scope, pending = find_overlapping_lines(pass, scope, evidence)] {
            OverlappingLines found = pending();
            ContentionFinder finder(scope);
            finder.totals_ = found.totals;
            finder.overlapping_ = std::move(found.lines);
            return finder;
        };
    }
    const auto pending =
        pass.add<HitWorker>([scope] { return std::make_unique<HitWorker>(*scope); });
    return [scope, pending, &pass] {
        Workers<HitWorker> workers = pending();
        ContentionFinder finder(scope);
        ContentionTotals& totals = finder.totals_;
        totals.losses = pass.losses();
        for (const auto& worker : workers) {
            totals.counts.add_all(worker->sources.counts());
            totals.only_virtual += worker->only_virtual;
            totals.without_address += worker->without_address;
            totals.losses.add(Loss::unresolved_physical_addresses, worker->unresolved);
        }
        totals.with_physical =
            totals.counts.sum(tally::accesses) - totals.only_virtual - totals.without_address;
        finder.set_hits(merged(std::move(workers), &HitWorker::hits));
        return finder;
    };
}

void ContentionFinder::set_hits(const KeyTable& hits) {
    hits_.reserve(hits.size());
    hits.for_each([&](KeyTable::Key key, const uint64_t* counts) {
        hits_.push_back({{key[0], key[1]}, {counts[0], counts[1], counts[2], counts[3]}});
    });
    if (totals_.with_physical > 0 && totals_.only_virtual > 0 && !hits_.empty())
        find_aliases();
    merge_hits();
}

void ContentionFinder::find_aliases() {
    LineIndex contended(hits_.size());
    bool any_is_mapped = false;
    for (const Hits& line : hits_) {
        contended.add(line.key, 0);
        any_is_mapped |= line.key.owner != LineKey::physical;
    }
    merged(run_pass<AliasFinder>("matching addresses", *scope_, contended, any_is_mapped),
           &AliasFinder::pairs)
        .for_each([&](KeyTable::Key pair, const uint64_t*) {
            const LineKey mapped = {pair[0], pair[1]};
            const auto [alias, is_new] =
                aliases_.emplace(mapped, LineKey{LineKey::physical, pair[2]});
            // Its page has moved, and nothing tells where it was at the time.
            if (!is_new)
                alias->second = mapped;
        });
    for (Hits& line : hits_) {
        if (const auto alias = aliases_.find(line.key); alias != aliases_.end())
            line.key = alias->second;
    }
}

void ContentionFinder::merge_hits() {
    std::sort(hits_.begin(), hits_.end(),
              [](const Hits& a, const Hits& b) { return a.key < b.key; });
    size_t kept = 0;
    for (const Hits& line : hits_) {
        if (kept == 0 || hits_[kept - 1].key != line.key) {
            hits_[kept++] = line;
            continue;
        }
        for (size_t i = 0; i < line.counts.size(); i++)
            hits_[kept - 1].counts[i] += line.counts[i];
    }
    hits_.resize(kept);
}

RankedLines ContentionFinder::rank_overlapping(double percent_limit) const {
    RankedLines result = {{}, overlapping_.size()};
    for (const ContendedLine& line : overlapping_) {
        if (percent_of(line.hits, totals_.overlap.hits.period) >= percent_limit)
            result.lines.push_back(line);
    }
    return result;
}

RankedLines ContentionFinder::rank(const HitMeasure& measure, double percent_limit) const {
    if (totals_.evidence != LineEvidence::data_sources)
        return rank_overlapping(percent_limit);
    RankedLines result;
    const uint64_t whole = totals_.counts.sum(measure.kinds);
    std::vector<std::pair<uint64_t, LineKey>> chosen;
    for (const Hits& line : hits_) {
        uint64_t hits = 0;
        for (unsigned i = 0; i < line.counts.size(); i++)
            hits += line.counts[i] * (measure.kinds >> (tally::local_hitm + i) & 1);
        result.line_count += hits > 0 ? 1 : 0;
        if (hits > 0 && percent_of(hits, whole) >= percent_limit)
            chosen.emplace_back(hits, line.key);
    }
    if (chosen.empty())
        return result;
    std::stable_sort(chosen.begin(), chosen.end(),
                     [](const auto& a, const auto& b) { return a.first > b.first; });

    LineIndex shown(chosen.size());
    for (const auto& [hits, key] : chosen) {
        shown.add(key, static_cast<uint32_t>(result.lines.size()));
        result.lines.push_back(
            {key.owner == LineKey::physical ? std::optional(key.start) : std::nullopt, hits, {}});
    }
    for (const auto& [mapped, physical] : aliases_) {
        if (const uint32_t line = shown.find(physical); line != LineIndex::absent)
            shown.add(mapped, line);
    }
    merged(run_pass<AccessGatherer>("gathering lines", *scope_, shown), &AccessGatherer::accesses)
        .for_each([&](KeyTable::Key key, const uint64_t* sums) {
            LineAccess& access = result.lines[key[0]].accesses.emplace_back();
            memcpy(&access, &key[1], access_words * sizeof(uint64_t));
            access.samples = sums[0];
            access.weight = sums[1];
        });
    return result;
}

}  // namespace perfx
