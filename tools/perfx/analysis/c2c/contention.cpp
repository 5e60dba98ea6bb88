// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/contention.h"

#include <bit>
#include <cstring>
#include <unordered_set>

#include "analysis/allocations/allocation_index.h"
#include "analysis/c2c/gathered_accesses.h"
#include "analysis/c2c/overlapping_lines.h"
#include "analysis/query/sort_keys.h"
#include "base/stages.h"
#include "perfdata/decompress.h"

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
        : resolver_(scope.session, scope.selection.needs_symbols()),
          filter_(scope.selection, scope.session),
          mapped_(scope.files, scope.line_size),
          mask_(~(scope.line_size - 1)),
          filters_(scope.selection.filters() || scope.selection.visibility) {}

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

private:
    [[gnu::noinline]] bool passes_filter(const Sample& sample) {
        return filter_.picks_sample(sample, resolver_);
    }

    Resolver resolver_;
    Filter filter_;
    MappedLines mapped_;
    const uint64_t mask_;
    const bool filters_;
};

// Counts the hits of all lines, and gathers the accesses to those of `likely`, which may be null.
class HitWorker : public AccessWalker {
public:
    static constexpr bool is_hot = true;

    HitWorker(const Scope& scope, const LineIndex* likely)
        : AccessWalker(scope),
          gathered(likely != nullptr ? std::make_unique<GatheredAccesses>(scope) : nullptr),
          likely_(likely) {}

    void take(const Sample& sample) {
        if (!picks(sample))
            return;
        const tally::Kinds kinds = sources.add(recorded_source_of(sample));
        if ((kinds & tally::accesses) == 0)
            return;
        const bool is_hit = (kinds & tally::contended) != 0;
        if (!has_physical(sample)) {
            if (sample.addr == 0) {
                without_address++;
                return;
            }
            only_virtual++;
            unresolved += sample.event->has(PERF_SAMPLE_PHYS_ADDR) ? 1 : 0;
        }
        if (!is_hit && likely_ == nullptr)
            return;
        const LineKey key = key_of(sample);
        if (is_hit) [[unlikely]]
            add_hit(key, kinds);
        if (const uint32_t line = likely_ != nullptr ? likely_->find(key) : LineIndex::absent;
            line != LineIndex::absent) [[unlikely]]
            gather(line, sample);
    }

    SourceCounts sources;
    LineHits hits;
    std::unique_ptr<GatheredAccesses> gathered;
    uint64_t only_virtual = 0, without_address = 0, unresolved = 0;

private:
    [[gnu::noinline]] void add_hit(LineKey key, tally::Kinds kinds) { hits.add(key, kinds); }
    [[gnu::noinline]] void gather(uint32_t line, const Sample& sample) {
        gathered->add(line, sample);
    }

    const LineIndex* const likely_;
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

class AccessGatherer : public AccessWalker {
public:
    AccessGatherer(const Scope& scope, const LineIndex& shown)
        : AccessWalker(scope), gathered(std::make_unique<GatheredAccesses>(scope)), shown_(shown) {}

    void take(const Sample& sample) {
        if (!picks(sample) || !is_access(sample) || (!has_physical(sample) && sample.addr == 0))
            return;
        if (const uint32_t line = shown_.find(key_of(sample)); line != LineIndex::absent)
            [[unlikely]]
            gather(line, sample);
    }

    std::unique_ptr<GatheredAccesses> gathered;

private:
    [[gnu::noinline]] void gather(uint32_t line, const Sample& sample) {
        gathered->add(line, sample);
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
std::vector<std::unique_ptr<GatheredAccesses>> take_gathered(const Workers<Walker>& walkers) {
    std::vector<std::unique_ptr<GatheredAccesses>> parts;
    for (const auto& walker : walkers) {
        if (walker->gathered)
            parts.push_back(std::move(walker->gathered));
    }
    return parts;
}

unsigned jobs_of(const Scope& scope) {
    return scope.session.options().read.jobs;
}

void merge_hits(const Workers<HitWorker>& workers, const Scope& scope, AccessCounts& counts,
                LineHits& hits) {
    std::vector<LineHits*> parts;
    for (const auto& worker : workers) {
        counts.add_all(worker->sources.counts());
        parts.push_back(&worker->hits);
    }
    hits.add_all(parts, jobs_of(scope));
}

// Reads ever more of the chunks, up to an eighth, until it is clear which lines may reach the
// limit.
std::vector<LineKey> preview_lines(const Scope& scope, ExpectedRanking expected) {
    // A line at the limit should have this many hits in the preview, and a quarter of its share
    // will do. If no line has just one hit, few hits can be on lines that are yet unseen.
    constexpr double enough_hits = 8, margin = 4;
    constexpr uint64_t fewest_to_judge = 256;
    // Far below the usual limit, the lines are too many to foresee.
    if (expected.percent_limit < usual_line_percent / margin || expected.percent_limit > 100 ||
        !has_random_access(scope.session.recording()))
        return {};

    AccessCounts counts;
    LineHits hits;
    LineHits::Ranking ranking;
    uint64_t whole = 0;
    uint32_t done = 0;
    for (const uint32_t end : {UINT32_MAX / 64, UINT32_MAX / 16, UINT32_MAX / 8}) {
        Pass pass(scope.session, "");
        // The golden ratio spreads the chunks evenly, and never falls in step with the CPUs' turns.
        pass.limit_to([first = std::exchange(done, end), end](size_t chunk) {
            return static_cast<uint32_t>(chunk * 0x9e3779b9) - first < end - first;
        });
        merge_hits(
            pass.add<HitWorker>([&] { return std::make_unique<HitWorker>(scope, nullptr); })(),
            scope, counts, hits);
        const HitMeasure* measure =
            expected.measure != nullptr ? expected.measure : measure_that_suits(counts);
        if (measure == nullptr)
            continue;
        whole = counts.sum(measure->kinds);
        ranking = hits.rank(*measure, whole, expected.percent_limit / margin, jobs_of(scope));
        if (static_cast<double>(whole) * expected.percent_limit >= 100 * enough_hits ||
            (whole >= fewest_to_judge && ranking.with_one_hit == 0))
            break;
    }
    std::vector<LineKey> keys;
    if (!ranking.lines.empty() &&
        percent_of(ranking.lines[0].first, whole) >= expected.percent_limit) {
        for (const auto& line : ranking.lines)
            keys.push_back(line.second);
    }
    return keys;
}

}  // namespace

struct ContentionFinder::LikelyLines {
    explicit LikelyLines(const std::vector<LineKey>& keys) : count(keys.size()), index(count) {
        for (uint32_t i = 0; i < count; i++)
            index.add(keys[i], i);
    }

    const size_t count;
    LineIndex index;
    std::vector<std::unique_ptr<GatheredAccesses>> gathered;
};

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
                                                  uint64_t line_size, ExpectedRanking expected) {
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
    const auto likely = std::make_shared<LikelyLines>(preview_lines(*scope, expected));
    const auto pending = pass.add<HitWorker>([scope, likely] {
        return std::make_unique<HitWorker>(*scope, likely->count > 0 ? &likely->index : nullptr);
    });
    return [scope, likely, pending, &pass] {
        const Workers<HitWorker> workers = pending();
        ContentionFinder finder(scope);
        ContentionTotals& totals = finder.totals_;
        totals.losses = pass.losses();
        merge_hits(workers, *scope, totals.counts, finder.hits_);
        for (const auto& worker : workers) {
            totals.only_virtual += worker->only_virtual;
            totals.without_address += worker->without_address;
            totals.losses.add(Loss::unresolved_physical_addresses, worker->unresolved);
        }
        totals.with_physical =
            totals.counts.sum(tally::accesses) - totals.only_virtual - totals.without_address;
        likely->gathered = take_gathered(workers);
        finder.likely_ = likely;
        if (totals.with_physical > 0 && totals.only_virtual > 0)
            finder.find_aliases();
        return finder;
    };
}

void ContentionFinder::find_aliases() {
    const std::vector<LineKey> keys = hits_.keys();
    if (keys.empty())
        return;
    LineIndex contended(keys.size());
    bool any_is_mapped = false;
    for (const LineKey& key : keys) {
        contended.add(key, 0);
        any_is_mapped |= key.owner != LineKey::physical;
    }
    for (const auto& finder :
         run_pass<AliasFinder>("matching addresses", *scope_, contended, any_is_mapped)) {
        finder->pairs.for_each([&](KeyTable::Key pair, const uint64_t*) {
            const LineKey mapped = {pair[0], pair[1]}, physical = {LineKey::physical, pair[2]};
            LineKey& alias = aliases_.emplace(mapped, physical).first->second;
            // Its page has moved, and nothing tells where it was at the time.
            if (alias != physical)
                alias = mapped;
        });
    }
    hits_.apply(aliases_);
}

RankedLines ContentionFinder::rank_overlapping(double percent_limit) const {
    RankedLines result = {{}, overlapping_.size()};
    for (const ContendedLine& line : overlapping_) {
        if (percent_of(line.hits, totals_.overlap.hits.period) >= percent_limit)
            result.lines.push_back(line);
    }
    return result;
}

RankedLines ContentionFinder::rank(const HitMeasure& measure, double percent_limit) {
    if (totals_.evidence != LineEvidence::data_sources)
        return rank_overlapping(percent_limit);
    const LineHits::Ranking ranking =
        hits_.rank(measure, totals_.counts.sum(measure.kinds), percent_limit, jobs_of(*scope_));
    RankedLines result = {std::vector<ContendedLine>(ranking.lines.size()), ranking.line_count};
    const std::shared_ptr<LikelyLines> likely = std::move(likely_);

    // The first pass knew no aliases, so it has only a part of such a line's accesses.
    std::unordered_set<LineKey, LineKeyHash> aliased;
    for (const auto& [mapped, physical] : aliases_)
        aliased.insert(physical);
    std::vector<ContendedLine*> foreseen(likely ? likely->count : 0), missed;
    LineIndex index(ranking.lines.size());
    for (size_t i = 0; i < ranking.lines.size(); i++) {
        const auto& [hits, key] = ranking.lines[i];
        ContendedLine& line = result.lines[i];
        line.hits = hits;
        if (key.owner == LineKey::physical)
            line.physical = key.start;
        if (const uint32_t number = likely ? likely->index.find(key) : LineIndex::absent;
            number != LineIndex::absent && !aliased.contains(key)) {
            foreseen[number] = &line;
        } else {
            index.add(key, static_cast<uint32_t>(missed.size()));
            missed.push_back(&line);
        }
    }
    if (likely)
        GatheredAccesses::describe(std::exchange(likely->gathered, {}), foreseen);
    if (!missed.empty()) {
        for (const auto& [mapped, physical] : aliases_) {
            if (const uint32_t line = index.find(physical); line != LineIndex::absent)
                index.add(mapped, line);
        }
        GatheredAccesses::describe(
            take_gathered(run_pass<AccessGatherer>("gathering lines", *scope_, index)), missed);
    }
    begin_stage("rows");
    return result;
}

}  // namespace perfx
