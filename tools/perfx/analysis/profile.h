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

    // Only in a RowBlock. An entry of `of_row` with this flag is a place here.
    static constexpr uint32_t bare_flag = 1U << 31;
    std::vector<BareAddress> bare = {};

    const Cell& operator[](size_t row) const { return distinct[of_row[row]]; }
    const BareAddress* bare_in(size_t row) const {
        return (of_row[row] & bare_flag) != 0 ? &bare[of_row[row] ^ bare_flag] : nullptr;
    }
    void set_bare(size_t row, BareAddress address) {
        of_row[row] = bare_flag | static_cast<uint32_t>(bare.size());
        bare.push_back(address);
    }
};

// Some rows of a table that is too large to be held whole. Their cells are numbers in the table's.
struct RowBlock {
    std::vector<Sums> rows;
    std::vector<KeyCells> keys;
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

    size_t row_count = 0;
    // If it is set, any thread can get rows from it. `rows` then has only the largest sums, and
    // `keys` the distinct cells and an example of a bare address.
    std::function<void(size_t first, size_t end, RowBlock& block)> make_rows;
};

struct Profile {
    // Those that have samples.
    std::vector<EventProfile> events;
    // Of both passes.
    Losses losses;
};

Profile make_profile(const Session& session, const Query& query);

}  // namespace perfx
