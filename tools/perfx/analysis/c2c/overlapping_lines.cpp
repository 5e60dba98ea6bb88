// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/overlapping_lines.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <linux/hw_breakpoint.h>

#include "analysis/c2c/overlap.h"
#include "base/parallel.h"

namespace perfx {
namespace {

constexpr double least_score = OverlapRules::least_score;
// Lines that score this much are beyond doubt, and do not make the test harder for the others.
constexpr double certain_score = 30;
// Each of these takes 32 bytes. A line's uses are all in one pass, so a hot line can exceed it.
constexpr uint64_t most_uses_in_a_pass = 4 << 20;
constexpr size_t shard_count = 64;
// No page is smaller.
constexpr uint64_t within_page = 4095;
// About what a watchpoint's trap takes, in nanoseconds.
constexpr uint64_t watchpoint_tick = 10'000;

// A fixed period of cycles is taken for as many nanoseconds, which it seldom exceeds.
uint64_t tick_of(const Recording& recording) {
    constexpr uint64_t second = 1'000'000'000;
    const std::vector<RecordedEvent>& events = recording.events.all();
    const auto timed = std::ranges::find_if(events, &RecordedEvent::times_accesses);
    if (timed == events.end())
        return watchpoint_tick;
    const uint64_t setting = std::max<uint64_t>(timed->attr.sample_period, 1);
    return std::clamp<uint64_t>(timed->attr.freq ? second / setting : setting, 10'000, second);
}

// Counts samples under a hash of their line, up to as many as a contended line needs. All threads
// share it. A busy line's counter is soon full, and is then only read.
class LineSketch {
public:
    explicit LineSketch(const Recording& recording)
        : counts_(
              std::bit_ceil(std::clamp<uint64_t>(recording.chunk_bytes() / 32, 1 << 16, 1 << 26))) {
    }

    void add(const LineKey& key) {
        std::atomic<uint8_t>& count = counts_[index_of(key)];
        uint8_t seen = count.load(std::memory_order_relaxed);
        while (seen < full &&
               !count.compare_exchange_weak(seen, seen + 1, std::memory_order_relaxed)) {
        }
    }
    bool has_enough(const LineKey& key) const {
        return counts_[index_of(key)].load(std::memory_order_relaxed) == full;
    }
    uint64_t samples_ruled_out() const {
        uint64_t samples = 0;
        for (const std::atomic<uint8_t>& count : counts_)
            samples += count.load(std::memory_order_relaxed) % full;
        return samples;
    }

private:
    static constexpr uint8_t full = OverlapRules::fewest_samples;

    size_t index_of(const LineKey& key) const { return LineKeyHash()(key) & (counts_.size() - 1); }

    std::vector<std::atomic<uint8_t>> counts_;
};

// What the passes share. The first fills it, and the others only read it.
struct LineSurvey {
    LineSurvey(std::shared_ptr<const ContentionFinder::Scope> its_scope, LineEvidence its_evidence)
        : scope(std::move(its_scope)),
          evidence(its_evidence),
          tick(tick_of(scope->session.recording())),
          sketch(scope->session.recording()),
          runs(tick) {}

    const std::shared_ptr<const ContentionFinder::Scope> scope;
    const LineEvidence evidence;
    const uint64_t tick;
    LineSketch sketch;
    ThreadRuns runs;
    // From a shared page's mapped key to its physical address, which is 0 if the page has moved.
    std::unordered_map<LineKey, uint64_t, LineKeyHash> shared_pages;
};

// What a sample says of its access.
struct SampledAccess {
    // It is 0 if there is none.
    uint64_t address = 0;
    // It is 0 if that is unknown.
    unsigned width = 0;
    tally::Kinds kinds = tally::bit(tally::records);
    uint64_t weight = 0;
    bool is_exact = true;
    // A nearby store is not, as it stands for no time.
    bool can_be_hit = true;
};

// The bytes of an access that lie in one line.
struct AccessPart {
    Location data;
    unsigned width;
    LineKey mapped;
    // That of the line, or 0.
    uint64_t physical;

    bool is_shared() const { return data.mapping != nullptr && data.mapping->is_shared; }
    LineKey page() const { return {mapped.owner, mapped.start & ~within_page}; }
};

// What one thread of any of the passes has.
class PartWalker {
public:
    static constexpr Feed feed = Feed::accesses;

    explicit PartWalker(const LineSurvey& survey)
        : survey_(survey),
          resolver_(survey.scope->session, survey.scope->selection.needs_symbols()),
          filter_(survey.scope->selection, survey.scope->session),
          mapped_(survey.scope->files, survey.scope->line_size),
          line_size_(survey.scope->line_size) {}

protected:
    // Returns nothing for a sample of another event, or one that the filters do not pick.
    std::optional<SampledAccess> access_of(const Sample& sample) {
        const RecordedEvent& event = *sample.event;
        const bool is_watched = survey_.evidence == LineEvidence::watchpoints;
        if (!(is_watched ? is_watchpoint(event)
                         : event.times_accesses() || event.has_nearby_stores()) ||
            !filter_.picks_sample(sample, resolver_))
            return std::nullopt;
        return is_watched ? watched_access(sample) : timed_access(sample);
    }

    // An access is at most 127 bytes wide, and a line at least 64.
    std::span<const AccessPart> parts_of(const Sample& sample, const SampledAccess& access) {
        resolver_.enter(sample);
        size_t count = 0;
        for (uint64_t done = 0; access.address != 0 && done < std::max(access.width, 1U);) {
            const uint64_t address = access.address + done, offset = address & (line_size_ - 1);
            const uint64_t size = std::min(line_size_ - offset, std::max(access.width, 1U) - done);
            const Location data = resolver_.anywhere(address, sample.cpu_mode());
            const bool has_physical =
                is_resolved(sample.phys_addr) && (address ^ access.address) <= within_page;
            parts_.at(count++) = {data, access.width > 0 ? static_cast<unsigned>(size) : 0,
                                  mapped_.key_of(sample.pid, data),
                                  has_physical ? (sample.phys_addr + done) & ~(line_size_ - 1) : 0};
            done += size;
        }
        return {parts_.data(), count};
    }

    LineKey key_of(const AccessPart& part) const {
        if (!part.is_shared())
            return part.mapped;
        const auto page = survey_.shared_pages.find(part.page());
        return page == survey_.shared_pages.end() || page->second == 0
                   ? part.mapped
                   : LineKey{LineKey::physical, page->second | (part.mapped.start & within_page)};
    }

    const LineSurvey& survey() const { return survey_; }
    Resolver& resolver() { return resolver_; }

private:
    static tally::Kinds kind_if(bool condition, tally::Kind kind) {
        return condition ? tally::bit(kind) : 0;
    }

    static SampledAccess timed_access(const Sample& sample) {
        const uint64_t source = sample.data_src;
        const TimedAccess timed = TimedAccess::of(source);
        const bool is_nearby = sample.event->has_nearby_stores();
        SampledAccess access;
        access.kinds |=
            kind_if((source & PERF_MEM_OP_LOAD) != 0, tally::loads) |
            kind_if((source & PERF_MEM_OP_STORE) != 0 || timed.is_written_next, tally::stores) |
            kind_if((source >> PERF_MEM_LOCK_SHIFT & PERF_MEM_LOCK_LOCKED) != 0, tally::locked);
        if (has_address(timed.finding) && (access.kinds & tally::accesses) != 0)
            access.address = sample.addr;
        access.width = timed.width;
        access.weight = is_nearby ? 0 : sample.period;
        access.is_exact = timed.finding == Finding::exact;
        access.can_be_hit = !is_nearby;
        return access;
    }

    // The kernel says only that some of the watched bytes were used, in a way that was watched.
    static SampledAccess watched_access(const Sample& sample) {
        const Attr& attr = sample.event->attr;
        const uint32_t type = attr.bp_type & HW_BREAKPOINT_RW;
        SampledAccess access;
        access.address = attr.bp_addr;
        access.width = static_cast<unsigned>(std::min<uint64_t>(attr.bp_len, TimedAccess::widest));
        access.kinds |= kind_if(type == HW_BREAKPOINT_R, tally::loads) |
                        kind_if(type == HW_BREAKPOINT_W, tally::stores) |
                        kind_if(type == HW_BREAKPOINT_RW, tally::load_or_store);
        access.weight = std::max<uint64_t>(sample.period, 1);
        return access;
    }

    const LineSurvey& survey_;
    Resolver resolver_;
    Filter filter_;
    MappedLines mapped_;
    const uint64_t line_size_;
    std::array<AccessPart, 3> parts_{};
};

class SurveyWorker : public PartWalker {
public:
    explicit SurveyWorker(LineSurvey& survey)
        : PartWalker(survey), runs(survey.tick), sketch_(survey.sketch) {}

    void take(const Sample& sample) {
        if (sample.event->times_accesses() && sample.tid > 0)
            runs.add(sample.tid, static_cast<int16_t>(sample.cpu), sample.time);
        const std::optional<SampledAccess> access = access_of(sample);
        if (!access)
            return;
        add_to_totals(sample, *access);
        for (const AccessPart& part : parts_of(sample, *access)) {
            parts++;
            sketch_.add(part.mapped);
            if (part.is_shared() && part.physical != 0)
                pages[std::array{part.page().owner, part.page().start,
                                 part.physical & ~within_page}];
        }
    }

    ContentionTotals totals;
    ThreadRuns runs;
    KeyTable pages{1};
    uint64_t parts = 0;

private:
    void add_to_totals(const Sample& sample, const SampledAccess& access) {
        OverlapTotals& own = totals.overlap;
        if (!access.can_be_hit) {
            own.nearby_stores++;
            return;
        }
        totals.counts.add(access.kinds, 1);
        own.all.add(access.weight);
        const bool is_access = access.kinds != tally::bit(tally::records);
        if (is_access)
            own.at_accesses.add(access.weight);
        if (access.address != 0)
            (is_resolved(sample.phys_addr) ? totals.with_physical : totals.only_virtual)++;
        else if (is_access)
            totals.without_address++;
        const Finding finding = TimedAccess::of(sample.data_src).finding;
        if (access.address != 0 || (!is_access && finding == Finding::no_access))
            return;
        own.unresolved.add(access.weight);
        own.unknown_instructions += is_access ? 0 : 1;
        if (finding != Finding::unreadable_code || sample.cpu_mode() != PERF_RECORD_MISC_KERNEL)
            own.unresolved_by_cause.at(static_cast<size_t>(finding)) += access.weight;
    }

    LineSketch& sketch_;
};

struct KeyedUse {
    LineKey key;
    LineUse use;

    auto order() const {
        return std::tuple(key.owner, key.start, use.time, use.tid, use.cpu, use.writes,
                          use.is_exact);
    }
};

class UseCollector : public PartWalker {
public:
    UseCollector(const LineSurvey& survey, uint64_t pass, uint64_t passes)
        : PartWalker(survey), pass_(pass), passes_(passes) {}

    void take(const Sample& sample) {
        const std::optional<SampledAccess> access = access_of(sample);
        if (!access)
            return;
        for (const AccessPart& part : parts_of(sample, *access)) {
            if (!survey().sketch.has_enough(part.mapped))
                continue;
            const LineKey key = key_of(part);
            const auto hash = static_cast<uint32_t>(LineKeyHash()(key));
            if (hash / shard_count % passes_ == pass_)
                shards[hash % shard_count].push_back(
                    {key,
                     {sample.time, sample.tid, static_cast<int16_t>(sample.cpu),
                      (access->kinds & tally::writes) != 0, access->is_exact}});
        }
    }

    std::array<std::vector<KeyedUse>, shard_count> shards;

private:
    const uint64_t pass_, passes_;
};

struct TestedLine {
    LineKey key;
    Overlap overlap;
    uint64_t samples;
};

struct TestedLines {
    std::vector<TestedLine> overlapping;
    // The lines on which a write could have met another party.
    uint64_t possible_samples = 0;
    // These have too few samples, or only those of watchpoints that may be reads.
    uint64_t undecided = 0;

    void add(const LineKey& key, std::vector<LineUse>& uses, const LineSurvey& survey) {
        const bool by_cpu = key.is_of_kernel(), is_watched = !is_timed(survey.evidence);
        const OverlapRules rules = {survey.tick, is_watched ? nullptr : &survey.runs};
        Overlap overlap = find_overlap(uses, by_cpu, rules);
        const auto is_of_another = [&](const LineUse& use) {
            return by_cpu ? use.cpu != uses[0].cpu : use.tid != uses[0].tid;
        };
        if (overlap.score < certain_score && uses.size() >= OverlapRules::fewest_samples &&
            std::ranges::any_of(uses, &LineUse::writes) && std::ranges::any_of(uses, is_of_another))
            possible_samples += uses.size();
        if (!overlap.stretches.empty()) {
            overlapping.push_back({key, std::move(overlap), uses.size()});
        } else if (is_watched) {
            for (LineUse& use : uses)
                use.writes = true;
            undecided += find_overlap(uses, by_cpu, rules).score >= least_score ? 1 : 0;
        } else if (overlap.is_suggested) {
            undecided++;
        }
    }

    void add_all(TestedLines& other) {
        std::ranges::move(other.overlapping, std::back_inserter(overlapping));
        possible_samples += other.possible_samples;
        undecided += other.undecided;
    }
};

TestedLines test_shard(Workers<UseCollector>& collectors, size_t shard, const LineSurvey& survey) {
    std::vector<KeyedUse> all = std::move(collectors[0]->shards[shard]);
    for (size_t i = 1; i < collectors.size(); i++) {
        const std::vector<KeyedUse> more = std::move(collectors[i]->shards[shard]);
        all.insert(all.end(), more.begin(), more.end());
    }
    std::sort(all.begin(), all.end(),
              [](const KeyedUse& a, const KeyedUse& b) { return a.order() < b.order(); });
    TestedLines tested;
    std::vector<LineUse> uses;
    for (size_t i = 0; i < all.size(); i++) {
        uses.push_back(all[i].use);
        if (i + 1 == all.size() || all[i + 1].key != all[i].key) {
            tested.add(all[i].key, uses, survey);
            uses.clear();
        }
    }
    return tested;
}

std::vector<TestedLine> test_lines(const LineSurvey& survey, uint64_t uses, OverlapTotals& totals) {
    const Session& session = survey.scope->session;
    const uint64_t passes = (uses + most_uses_in_a_pass - 1) / most_uses_in_a_pass;
    TestedLines all;
    for (uint64_t i = 0; i < passes; i++) {
        Pass pass(session, "ordering accesses");
        Workers<UseCollector> collectors = pass.add<UseCollector>(
            [&] { return std::make_unique<UseCollector>(survey, i, passes); })();
        std::vector<TestedLines> shards(shard_count);
        parallel_for(shard_count, session.options().read.jobs, [&](size_t shard, unsigned) {
            shards[shard] = test_shard(collectors, shard, survey);
        });
        for (TestedLines& shard : shards)
            all.add_all(shard);
    }
    // Of many lines, some would pass by luck. So they share the chance of a false alarm, each as
    // much as it has of the samples.
    totals.undecided_lines =
        all.undecided + std::erase_if(all.overlapping, [&](const TestedLine& line) {
            const double share = static_cast<double>(line.samples) /
                                 static_cast<double>(std::max(all.possible_samples, line.samples));
            return line.overlap.score < std::min(least_score - std::log(share), certain_score);
        });
    std::ranges::sort(all.overlapping,
                      [](const TestedLine& a, const TestedLine& b) { return a.key < b.key; });
    return std::move(all.overlapping);
}

class StretchGatherer : public PartWalker {
public:
    static constexpr size_t key_words = 1 + LineAccess::key_words;

    StretchGatherer(const LineSurvey& survey, const std::vector<TestedLine>& lines,
                    const LineIndex& index)
        : PartWalker(survey), lines_(lines), index_(index) {}

    void take(const Sample& sample) {
        const std::optional<SampledAccess> access = access_of(sample);
        if (!access)
            return;
        std::array<std::pair<uint32_t, const AccessPart*>, 3> contended;
        size_t count = 0;
        for (const AccessPart& part : parts_of(sample, *access)) {
            const uint32_t line = index_.find(key_of(part));
            if (line != LineIndex::absent && lines_[line].overlap.covers(sample.time))
                contended.at(count++) = {line, &part};
        }
        if (count > 0 && access->can_be_hit)
            hits.add(access->weight);
        // An access that straddles lines waited for those that were contended.
        for (size_t i = 0; i < count; i++)
            add(contended[i].first, *contended[i].second, sample, *access,
                access->weight / count + (i == 0 ? access->weight % count : 0));
    }

    // From the line's number and a LineAccess's key, to its samples, its weight, and the complement
    // of its earliest time.
    KeyTable accesses{3};
    // The keys are a line's number and one of its physical addresses.
    KeyTable physical{1};
    PeriodSum hits;

private:
    void add(uint32_t line, const AccessPart& part, const Sample& sample,
             const SampledAccess& sampled, uint64_t weight) {
        LineAccess access;
        access.describe(sample, part.data, resolver(), survey().scope->session);
        access.kinds = sampled.kinds | (sampled.can_be_hit ? tally::bit(tally::overlapping) : 0);
        access.offset = part.data.address & (survey().scope->line_size - 1);
        access.width = static_cast<uint8_t>(part.width);
        std::array<uint64_t, key_words> key = {line};
        memcpy(&key[1], &access, LineAccess::key_words * sizeof(uint64_t));
        uint64_t* sums = accesses[key];
        sums[0]++;
        sums[1] += weight;
        sums[2] = std::max(sums[2], ~sample.time);
        if (part.physical != 0)
            physical[std::array{uint64_t{line}, part.physical}];
    }

    const std::vector<TestedLine>& lines_;
    const LineIndex& index_;
};

void gather_lines(const LineSurvey& survey, const std::vector<TestedLine>& tested,
                  OverlappingLines& result) {
    LineIndex index(tested.size());
    for (uint32_t i = 0; i < tested.size(); i++)
        index.add(tested[i].key, i);
    Pass pass(survey.scope->session, "gathering lines");
    const Workers<StretchGatherer> gatherers = pass.add<StretchGatherer>(
        [&] { return std::make_unique<StretchGatherer>(survey, tested, index); })();
    StretchGatherer& all = *gatherers[0];
    for (const auto& other : std::span(gatherers).subspan(1)) {
        other->accesses.for_each([&](KeyTable::Key key, const uint64_t* more) {
            uint64_t* sums = all.accesses[key];
            sums[0] += more[0];
            sums[1] += more[1];
            sums[2] = std::max(sums[2], more[2]);
        });
        all.physical.add_all(other->physical);
        all.hits.add_all(other->hits);
    }

    std::vector<ContendedLine>& lines = result.lines;
    lines.resize(tested.size());
    all.accesses.for_each([&](KeyTable::Key key, const uint64_t* sums) {
        LineAccess& access = lines[key[0]].accesses.emplace_back();
        memcpy(&access, &key[1], LineAccess::key_words * sizeof(uint64_t));
        access.samples = sums[0];
        access.weight = sums[1];
        access.first_time = ~sums[2];
        lines[key[0]].hits += access.weight;
    });
    std::vector<unsigned> addresses(lines.size());
    all.physical.for_each([&](KeyTable::Key key, const uint64_t*) {
        if (addresses[key[0]]++ == 0)
            lines[key[0]].physical = key[1];
        else
            lines[key[0]].physical.reset();
    });
    // A line that has only nearby stores has cost no time.
    std::erase_if(lines, [](const ContendedLine& line) { return line.hits == 0; });
    std::ranges::stable_sort(lines, std::greater(), &ContendedLine::hits);
    result.totals.overlap.hits = all.hits;
    result.totals.counts.of[tally::overlapping] = all.hits.samples;
}

// Returns how many uses the sketch does not rule out.
uint64_t merge_survey(Workers<SurveyWorker> workers, LineSurvey& survey, ContentionTotals& totals) {
    uint64_t parts = 0;
    for (auto& worker : workers) {
        const ContentionTotals& own = worker->totals;
        totals.counts.add_all(own.counts);
        totals.with_physical += own.with_physical;
        totals.only_virtual += own.only_virtual;
        totals.without_address += own.without_address;
        totals.overlap.all.add_all(own.overlap.all);
        totals.overlap.at_accesses.add_all(own.overlap.at_accesses);
        totals.overlap.unresolved.add_all(own.overlap.unresolved);
        for (size_t i = 0; i < own.overlap.unresolved_by_cause.size(); i++)
            totals.overlap.unresolved_by_cause[i] += own.overlap.unresolved_by_cause[i];
        totals.overlap.unknown_instructions += own.overlap.unknown_instructions;
        totals.overlap.nearby_stores += own.overlap.nearby_stores;
        parts += worker->parts;
        survey.runs.add_all(worker->runs);
        worker->pages.for_each([&](KeyTable::Key key, const uint64_t*) {
            uint64_t& page =
                survey.shared_pages.try_emplace({key[0], key[1]}, key[2]).first->second;
            page = page == key[2] ? page : 0;
        });
        worker.reset();
    }
    survey.runs.finish();
    totals.overlap.parallel_time = survey.runs.parallel_time();
    return parts - survey.sketch.samples_ruled_out();
}

}  // namespace

Pending<OverlappingLines> find_overlapping_lines(
    Pass& pass, const std::shared_ptr<const ContentionFinder::Scope>& scope,
    LineEvidence evidence) {
    const auto survey = std::make_shared<LineSurvey>(scope, evidence);
    const auto pending =
        pass.add<SurveyWorker>([survey] { return std::make_unique<SurveyWorker>(*survey); });
    return [survey, pending, &pass] {
        OverlappingLines result;
        result.totals.evidence = survey->evidence;
        const uint64_t uses = merge_survey(pending(), *survey, result.totals);
        result.totals.losses = pass.losses();
        const std::vector<TestedLine> tested = test_lines(*survey, uses, result.totals.overlap);
        if (!tested.empty())
            gather_lines(*survey, tested, result);
        return result;
    };
}

}  // namespace perfx
