// SPDX-License-Identifier: GPL-2.0
// Samples by instruction, for each function that has any. It is a report's query with keys of its
// own, so it has the same filters and the same 100% as `report`.
#pragma once

#include "analysis/query/counts.h"

namespace perfx {

struct Hits {
    uint64_t samples = 0;
    uint64_t period = 0;
    // The sum of the latencies, and the samples that have one. IBS times only some loads.
    uint64_t latency = 0;
    uint64_t timed_samples = 0;

    Hits& operator+=(const Hits& more) {
        samples += more.samples;
        period += more.period;
        latency += more.latency;
        timed_samples += more.timed_samples;
        return *this;
    }
    std::optional<double> mean_latency() const {
        if (timed_samples == 0)
            return std::nullopt;
        return static_cast<double>(latency) / static_cast<double>(timed_samples);
    }
};

struct SampledFunction {
    // Some of one event's samples at one address.
    struct Spot {
        // It counts from the function's start.
        uint64_t offset;
        uint32_t event;
        // An index into CodeCounts::data_names.
        std::optional<uint32_t> data;
        Hits hits;
    };

    const Binary* binary = nullptr;
    const Symbol* symbol = nullptr;
    // By the event's index.
    std::map<uint32_t, Hits> totals;
    std::vector<Spot> spots;

    Hits total_of(uint32_t event) const {
        const auto found = totals.find(event);
        return found != totals.end() ? found->second : Hits();
    }
};

// Some of one event's samples, which all access the same thing.
struct TypedHits {
    const TypedAccess* access;
    uint32_t event;
    Hits hits;
};

struct CodeCounts {
    // In order of binary and address.
    std::vector<SampledFunction> functions;
    // Variables and mappings, as the sort key `variable` names them.
    std::vector<std::string> data_names;
    // By the event's index.
    std::vector<EventTotals> totals;
    // The picked samples that are in no function, of the event that has the most such.
    uint64_t unresolved_samples = 0;
    Losses losses;
    // Only `with_types`: every picked sample, in no particular order.
    std::vector<TypedHits> typed;

    // The function's largest percentage of any of these events.
    double share_of(const SampledFunction& function, std::span<const uint32_t> events) const;
    // Those that have samples of any of the events, and at least that share.
    std::vector<const SampledFunction*> hottest_first(std::span<const uint32_t> events,
                                                      double least_percent) const;
};

struct CodeQuery {
    Selection selection;
    // The interrupt sources to keep, as `record -I` takes them. None means all samples.
    Selection::Names irqs;
    // As in Query.
    bool by_weight = false;
    bool with_types = false;
};

Pending<CodeCounts> count_code(Pass& pass, const CodeQuery& query);

// The events that are shown side by side.
struct ShownEvents {
    std::string label;
    std::vector<uint32_t> events;
};

enum class Grouping { as_recorded, all, none };

// Only the groups that have samples. With `skip_empty`, only their events that have.
std::vector<ShownEvents> event_groups(const Recording& recording, const CodeCounts& counts,
                                      Grouping grouping, bool skip_empty);

}  // namespace perfx
