// SPDX-License-Identifier: GPL-2.0
// The answer to a query: for each event, named rows in their order.
//
// Pass 2 adds up the samples under integer keys (counts.h). What follows turns those keys into
// rows: it names each distinct key once, credits callers, and sorts. There are two ways to do
// that. key_rows.h handles any query, and stores its rows. address_rows.h handles queries by data
// address, which have nearly as many rows as samples, and makes a row only when it is read.
// make_profile() chooses between them, and nothing else can tell which it chose: both give the same
// rows in the same order, through ProfileRows.
#pragma once

#include "analysis/query/counts.h"
#include "table/table.h"

namespace perfx {

// The cells that one sort key has in a profile's rows.
struct KeyCells {
    std::vector<Cell> distinct;
    // The width of its bare addresses, or 0 if it has none.
    size_t bare_width = 0;
};

// One event's rows. Any thread may call any method.
class ProfileRows {
public:
    virtual ~ProfileRows() = default;

    virtual size_t size() const = 0;
    // Sums among which each figure finds its widest value, so that a writer need not read every
    // row before it starts.
    virtual std::span<const Sums> extremes() const = 0;
    // Reads as many rows as `sums` has room for, starting with row `first`. `keys` is in the order
    // of Query::keys(), and its cells are indexes into KeyCells::distinct.
    virtual void read(size_t first, std::span<Sums> sums, std::span<ColumnValues> keys) const = 0;
};

struct EventProfile {
    std::string event;
    // The event's index in the recording.
    uint32_t index = 0;
    EventTotals totals;
    // In a comparison, the sum of the squares of the picked samples' periods.
    double squares = 0;
    // The period that counts as 100%.
    uint64_t whole = 0;
    // In the order of Query::keys().
    std::vector<KeyCells> keys;
    std::shared_ptr<const ProfileRows> rows;
    std::shared_ptr<const CallGraphs> call_graphs;
};

struct Profile {
    // Only the events that have samples are here.
    std::vector<EventProfile> events;
    // The losses of both passes.
    Losses losses;
    // The samples that Selection::only_accesses left out.
    uint64_t non_accesses = 0;
};

// The events to make rows for, by their indexes in the recording.
using ProfilesByEvent = std::map<uint32_t, EventProfile*>;

Pending<Profile> make_profile(Pass& pass, const Query& query);

// A sentence for each sort key that the recording cannot serve. `name` is what to call that.
std::vector<std::string> unmet_needs(const Query& query, const Session& session,
                                     std::string_view name);

}  // namespace perfx
