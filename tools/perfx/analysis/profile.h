// SPDX-License-Identifier: GPL-2.0
// The answer to a query: for each event, named rows in their order.
#pragma once

#include "analysis/call_tree.h"
#include "analysis/counts.h"

namespace perfx {

// A sort key's cell in each row.
struct KeyCells {
    std::vector<Cell> distinct;
    std::vector<uint32_t> of_row;

    const Cell& operator[](size_t row) const { return distinct[of_row[row]]; }
};

struct CallGraphs {
    CallGraphStyle style;
    std::shared_ptr<const std::vector<std::string>> labels;
    // What the chains point into.
    std::vector<uint32_t> frames;
    std::vector<std::vector<Chain>> of_row;
};

struct EventProfile {
    std::string event;
    EventTotals totals;
    // The period that counts as 100%.
    uint64_t whole = 0;
    std::vector<Sums> rows;
    // In the order of Query::keys().
    std::vector<KeyCells> keys;
    std::shared_ptr<const CallGraphs> call_graphs;
};

struct Profile {
    // Those that have samples.
    std::vector<EventProfile> events;
    // Of both passes.
    Losses losses;
};

Profile make_profile(const Session& session, const Query& query);

}  // namespace perfx
