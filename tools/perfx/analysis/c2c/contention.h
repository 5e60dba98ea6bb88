// SPDX-License-Identifier: GPL-2.0
// The cache lines that loads had to fetch from another core, and every access to them.
//
// Few loads are contended, and few lines have many of those. So one pass counts only them, and
// another gathers the accesses to just the lines that will be shown.
#pragma once

#include "analysis/c2c/line_keys.h"
#include "analysis/memory/access_counts.h"
#include "analysis/session/cache_lines.h"
#include "analysis/session/pass.h"
#include "analysis/session/selection.h"
#include "base/key_table.h"

namespace perfx {

// The least share of the hits that a line is shown for, as in perf.
inline constexpr double usual_line_percent = 0.1;

// Samples that agree in all of this.
struct LineAccess {
    uint64_t ip;
    uint64_t address;
    const Mapping* code;
    const Mapping* data;
    Comm comm;
    int pid, tid, cpu;
    tally::Kinds kinds;
    uint8_t offset;
    uint8_t mode;
    DataKind data_kind;
    // Only in a comparison, and only of a contended load. It is 0 otherwise.
    uint32_t period;

    uint64_t samples;
    uint64_t weight;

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

struct ContendedLine {
    std::optional<uint64_t> physical;
    uint64_t hits = 0;
    // In no order.
    std::vector<LineAccess> accesses;
};

struct ContentionTotals {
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

class ContentionFinder {
public:
    // Counts the hits in `pass`. The selection must outlive the finder.
    static Pending<ContentionFinder> count(Pass& pass, const Selection& selection,
                                           uint64_t line_size);

    const ContentionTotals& totals() const { return totals_; }
    // Takes a pass of its own, if any line reaches the limit.
    RankedLines rank(const HitMeasure& measure, double percent_limit) const;

    // What each pass needs.
    struct Scope {
        const Session& session;
        const Selection& selection;
        uint64_t line_size;
        FileNumbers files;
    };

private:
    struct Hits {
        LineKey key;
        // From tally::local_hitm on.
        std::array<uint64_t, 4> counts;
    };

    explicit ContentionFinder(std::shared_ptr<const Scope> scope) : scope_(std::move(scope)) {}

    void set_hits(const KeyTable& hits);
    void find_aliases();
    void merge_hits();

    std::shared_ptr<const Scope> scope_;
    ContentionTotals totals_;
    // In order of their keys.
    std::vector<Hits> hits_;
    // The physical line of a mapped one, where other samples agree on it.
    std::unordered_map<LineKey, LineKey, LineKeyHash> aliases_;
};

}  // namespace perfx
