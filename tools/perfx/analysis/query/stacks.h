// SPDX-License-Identifier: GPL-2.0
// A recording as its distinct call stacks, for the formats that have no rows.
#pragma once

#include "analysis/query/counts.h"

namespace perfx {

enum class FrameDetail {
    // A frame has only its binary and its symbol, and inlined calls are frames.
    function,
    // A frame is an address, which stands for the calls that were inlined there too.
    instruction,
};

struct Stack {
    EventChoice events;
    // An index into each list of Stacks::labels.
    std::span<const uint32_t> labels;
    // Indexes into Stacks::frames. The first is where the samples fell, and its callers follow.
    std::span<uint32_t> frames;
    uint64_t samples;
    uint64_t period;
    uint64_t weight;
};

// Everything in it has an order that is the same on every run.
struct Stacks {
    Stacks() = default;
    // A copy would point into the original.
    Stacks(Stacks&&) = default;
    Stacks& operator=(Stacks&&) = default;

    std::vector<Stack> all;
    std::vector<Location> frames;
    // The distinct cells of each of the query's keys.
    std::vector<std::vector<Cell>> labels;
    // By the event's index.
    std::vector<EventTotals> totals;
    // The event to show first.
    uint32_t leading_event = 0;
    // Of both passes.
    Losses losses;
    // What the stacks point into.
    std::vector<std::vector<uint32_t>> numbers;
};

// Stacks are also told apart by the query's keys. A filter on code goes by where a sample fell, and
// with Query::children by its callers too.
Pending<Stacks> gather_stacks(Pass& pass, Query query, FrameDetail detail);

// The name of a frame that is a function. Code with no symbol goes by its binary, in brackets.
std::string function_name(const Location& frame, const Session& session);

// Lets one instruction stand for all of its source line, or with no lines all of its function.
void merge_by_source_line(const Session& session, Stacks& stacks);

}  // namespace perfx
