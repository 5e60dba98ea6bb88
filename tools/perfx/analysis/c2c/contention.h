// SPDX-License-Identifier: GPL-2.0
// The cache lines that loads had to fetch from another core, and every access to them.
//
// Few loads are contended, and few lines have many of those. So the hits are counted by line, and
// the accesses are gathered only for the lines that will be shown. To do both in one pass, a
// preview of some chunks first tells which lines are likely to be. A shown line that the preview
// has missed takes another pass, so the preview decides only how long the report takes.
//
// A recording with no data sources is a matter for overlapping_lines.h, and gives the same results.
#pragma once

#include "analysis/c2c/access_periods.h"
#include "analysis/c2c/evidence.h"
#include "analysis/c2c/line_hits.h"
#include "analysis/memory/access_counts.h"
#include "analysis/session/cache_lines.h"
#include "analysis/session/pass.h"
#include "analysis/session/selection.h"

namespace perfx {

struct AllocationSpan;
class GatheredAccesses;

// The least share of the hits that a line is shown for, as in perf.
inline constexpr double usual_line_percent = 0.1;

// Samples that agree in all of this.
struct LineAccess {
    // The members before `samples` are hashed as this many words.
    static constexpr size_t key_words = 10;

    uint64_t ip;
    uint64_t address;
    const Mapping* code;
    const Mapping* data;
    // It is below `address` if the access began in the line before.
    uint64_t sampled_address;
    // It is null unless the recorder found an allocation there.
    const AllocationSpan* allocation;
    Comm comm;
    int pid, tid, cpu;
    tally::Kinds kinds;
    uint8_t offset;
    uint8_t mode;
    DataKind data_kind;
    // The bytes that it covers in this line, or 0 if that is unknown.
    uint8_t width;
    // Only in a comparison, and only of a contended load. It is 0 otherwise.
    uint32_t period;

    uint64_t samples;
    // This is latency with data sources, a number of accesses with watchpoints, and otherwise time.
    uint64_t weight;
    // That of the earliest sample. It is 0 with data sources.
    uint64_t first_time;

    // Sets what any sample says of its thread, its code and its data, and clears the rest.
    void describe(const Sample& sample, const Location& its_data, Resolver& resolver,
                  const Session& session);
    bool is(tally::Kinds some) const { return (kinds & some) != 0; }
    Location code_location() const { return location_in(code, ip); }
    Location data_location() const { return location_in(data, address); }

private:
    Location location_in(const Mapping* mapping, uint64_t at) const {
        if (mapping == nullptr)
            return {at, at, nullptr, nullptr, nullptr, mode, data_kind};
        return {at,       mapping->symbol_address_of(at), mapping, mapping->binary, nullptr, mode,
                data_kind};
    }
};

static_assert(offsetof(LineAccess, samples) == LineAccess::key_words * sizeof(uint64_t));

struct ContendedLine {
    std::optional<uint64_t> physical;
    // Without data sources, this is their weight.
    uint64_t hits = 0;
    // In no order.
    std::vector<LineAccess> accesses;
};

// The totals of a recording that has no data sources.
struct OverlapTotals {
    PeriodSum all, at_accesses, hits;
    // The samples that may be of accesses, and have no address.
    PeriodSum unresolved;
    // Their periods by the number of their Finding, without the kernel's unreadable code.
    std::array<uint64_t, 16> unresolved_by_cause{};
    // These samples may or may not be of accesses.
    uint64_t unknown_instructions = 0;
    uint64_t nearby_stores = 0;
    // The nanoseconds during which at least two threads ran.
    uint64_t parallel_time = 0;
    // The lines whose samples suggest contention, and do not prove it.
    uint64_t undecided_lines = 0;
};

struct ContentionTotals {
    // Returns null if there are data sources, and no load was contended.
    const HitMeasure* suitable_measure() const;

    LineEvidence evidence = LineEvidence::data_sources;
    OverlapTotals overlap;
    AccessCounts counts;
    // Loads and stores, by the addresses that they have.
    uint64_t with_physical = 0, only_virtual = 0, without_address = 0;
    // Of the recording too.
    Losses losses;
};

struct RankedLines {
    // Most hits first.
    std::vector<ContendedLine> lines;
    // With those under the limit.
    uint64_t line_count = 0;
};

// What ContentionFinder::rank() will probably be asked for.
struct ExpectedRanking {
    // Null for the one that suits the recording.
    const HitMeasure* measure = nullptr;
    double percent_limit = usual_line_percent;
};

class ContentionFinder {
public:
    // Counts the hits in `pass`. The selection must outlive the finder.
    static Pending<ContentionFinder> count(Pass& pass, const Selection& selection,
                                           uint64_t line_size, ExpectedRanking expected = {});

    const ContentionTotals& totals() const { return totals_; }
    // Takes a pass of its own, unless it is the first call and the preview found all its lines.
    RankedLines rank(const HitMeasure& measure, double percent_limit);

    // What each pass needs.
    struct Scope {
        const Session& session;
        const Selection& selection;
        uint64_t line_size;
        FileNumbers files;
    };

private:
    struct LikelyLines;

    explicit ContentionFinder(std::shared_ptr<const Scope> scope) : scope_(std::move(scope)) {}

    void find_aliases();
    RankedLines rank_overlapping(double percent_limit) const;

    std::shared_ptr<const Scope> scope_;
    ContentionTotals totals_;
    LineHits hits_;
    // The physical line of a mapped one, where other samples agree on it.
    LineHits::Aliases aliases_;
    // It is null once rank() has used it.
    std::shared_ptr<LikelyLines> likely_;
    // Without data sources, these take the place of those three.
    std::vector<ContendedLine> overlapping_;
};

}  // namespace perfx
