// SPDX-License-Identifier: GPL-2.0
// A contended line with its names and its verdict, and the sums over parts of it.
#pragma once

#include "analysis/c2c/data_names.h"
#include "analysis/c2c/line_verdict.h"

namespace perfx {

using LineAccesses = std::span<const LineAccess>;

// What tells apart the rows of one offset, as in `perf c2c report --coalesce`.
struct Coalescing {
    bool pid = false, tid = false, dso = false, iaddr = true;
};

struct AccessSums {
    AccessCounts counts;
    uint64_t hits = 0;
    // The latency of those, or the time. See LineAccess::weight.
    uint64_t hit_weight = 0;

    AccessSums(LineAccesses accesses, const HitMeasure& measure);
    std::optional<double> mean_hit_weight() const;
};

// What is unknown is left out.
struct AccessParties {
    std::set<int> pids, tids, readers, writers, cpus, nodes;

    AccessParties(LineAccesses accesses, const Topology& topology);
};

// The width of the widest, or 0 if none is known.
unsigned widest_of(LineAccesses accesses);

struct DetailedLine {
    std::optional<uint64_t> physical;
    std::optional<uint32_t> node;
    // By offset, and then by what is coalesced.
    std::vector<LineAccess> accesses;
    // For each offset that was sampled, and where a wide access reaches a further field.
    std::map<uint8_t, const DataName*> names;
    // For each offset that was sampled, the access that tells most about its data.
    std::vector<LineAccess> namesakes;
    // The access that stands for the line, and its name.
    LineAccess chief;
    const DataName* name;
    LineVerdict verdict;

    // Of the line's first byte.
    std::optional<uint64_t> address() const;
    std::optional<uint64_t> mapping_offset() const;
    // The variables in it, or its segment's type, in order.
    std::vector<std::string> owners() const;
    // A name for each allocation that was sampled in it, in order.
    std::vector<const DataName*> allocations() const;
    std::vector<LineAccesses> by_offset() const;
    // The fields that a run of by_offset() covers.
    std::vector<std::string> fields_of(LineAccesses run) const;
    std::vector<LineAccesses> by_code(Coalescing coalescing) const;
};

// All that `c2c report` found in one recording.
struct ContentionReport {
    const Session& session;
    const ContentionTotals& totals;
    const HitMeasure& measure;
    uint64_t line_size;
    Coalescing coalescing;
    // With those that are not listed.
    uint64_t line_count = 0;
    std::vector<DetailedLine> lines = {};

    void add_lines(RankedLines ranked, DataNamer& namer);
    uint64_t hits() const { return totals.counts.sum(measure.kinds); }
    LineEvidence evidence() const { return totals.evidence; }
    // The percentage of all hits, or of their weight, by which the lines are ranked.
    double share_of(const AccessSums& sums) const;
    // The percentage of all the time that was sampled.
    double share_of_time(uint64_t weight) const;
    // Whether a sample's instruction is the one after its access.
    bool has_ips_after_accesses() const;
    std::vector<std::string> event_names() const;
};

}  // namespace perfx
