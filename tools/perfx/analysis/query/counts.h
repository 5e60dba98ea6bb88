// SPDX-License-Identifier: GPL-2.0
// Pass 2 of a report: samples become integer keys, and are added up under those.
//
// Each sort key turns a sample into a few words: a thread's id, a symbol's pointer, an address.
// Those words end to end, after the sample's events and before its call stack, are the key of an
// entry in a KeyTable, and the entry's values are the sums. Nothing is named here, so the loop
// compares no strings, and memory follows the number of distinct keys.
//
// Each thread fills a table of its own, a batch of entries at a time so that their cache misses
// overlap. When that grows large, and at the end, the thread adds it to a table in shards that all
// share. Frames, call stacks and a tracepoint's texts do not fit in a word, so they get numbers
// from tables in shards too. Which number each gets depends on which thread came first, so no
// result may be ordered by them.
#pragma once

#include "analysis/query/query.h"
#include "analysis/session/pass.h"
#include "base/sharded/call_stacks.h"
#include "base/sharded/sharded_table.h"

namespace perfx {

// Page faults and watchpoints have only addresses, whatever fields were asked for. The weight of a
// timed access is its period.
inline bool has_latencies(const RecordedEvent& event) {
    return event.attr.type != PERF_TYPE_SOFTWARE && event.attr.type != PERF_TYPE_BREAKPOINT &&
           !event.times_accesses();
}

struct EventTotals {
    // The samples that the selection counts as 100%.
    uint64_t samples = 0;
    uint64_t period = 0;
    // The part of those that the rest of the selection picks.
    uint64_t picked_samples = 0;
    uint64_t picked_period = 0;
    // The picked samples that have no symbol, if symbols were looked up.
    uint64_t unresolved_samples = 0;

    EventTotals& operator+=(const EventTotals& more) {
        samples += more.samples;
        period += more.period;
        picked_samples += more.picked_samples;
        picked_period += more.picked_period;
        unresolved_samples += more.unresolved_samples;
        return *this;
    }
};

// The events that a sample is of, in one word. Only an SPE record has more than the first.
struct EventChoice {
    static constexpr int others_shift = 33;

    // Bit N of `set` stands for the Nth event from `first` on.
    static EventChoice of(uint32_t first, unsigned set) {
        return {first | uint64_t{set} >> 1 << others_shift};
    }
    uint32_t first() const { return static_cast<uint32_t>(word); }
    uint64_t set() const { return word >> others_shift << 1 | 1; }
    bool has(uint32_t event) const {
        return event - first() < 32 && (set() >> (event - first()) & 1) != 0;
    }
    template <typename Visit>
    void for_each(const Visit& visit) const {
        for (uint64_t left = set(); left != 0; left &= left - 1)
            visit(first() + static_cast<uint32_t>(std::countr_zero(left)));
    }

    uint64_t word;
};

// In an EventChoice: the sample counts only toward its callers.
inline constexpr uint64_t only_callers_flag = uint64_t{1} << 32;

struct SampleCounts {
    // A key is an EventChoice, each sort key's words, and then a number in `stacks` if the query
    // needs frames. A value is the first `sum_count` of a row's sums.
    ShardedTable table;
    size_t sum_count;
    CallStacks stacks;
    // These three are indexed by the shared numbers.
    std::vector<Location> frames;
    std::vector<bool> frame_is_picked;
    std::vector<std::string> texts;
    // By the event's index.
    std::vector<EventTotals> totals;
    // The losses of both passes.
    Losses losses;
    // The samples that Selection::only_accesses left out.
    uint64_t non_accesses = 0;
};

class AddressCounts;

// With `by_address`, the samples go there, and the result's table stays empty.
Pending<SampleCounts> count_samples(Pass& pass, const Query& query,
                                    const std::shared_ptr<AddressCounts>& by_address = nullptr);

}  // namespace perfx
