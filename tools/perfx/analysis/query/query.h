// SPDX-License-Identifier: GPL-2.0
// Reports: samples grouped by sort keys, added up, named and sorted. This header says what a report
// asks of a recording. counts.h adds up the samples, and profile.h or stacks.h makes the answer.
#pragma once

#include "analysis/query/sort_keys.h"
#include "analysis/session/selection.h"
#include "table/call_graphs.h"

namespace perfx {

struct CommonNames;

struct Query {
    // Rows are grouped by the keys among these, and ordered by each in turn.
    std::vector<Term> order;
    KeyOptions key_options;
    Selection selection;
    // In a comparison, what has to go without its name. Null if nothing does.
    std::shared_ptr<const CommonNames> common_names;
    // A sample stands for its weight, in place of its period, or for 1 if its event gives none. In
    // a comparison it stands for their product, as the two recordings' periods can differ.
    bool by_weight = false;
    // 100% is what the selection picks.
    bool relative = false;
    // A summed key's cells keep one sample's value, as the rows will be merged with others.
    bool is_to_be_merged = false;
    double percent_limit = 0;
    // Only the samples that have a `parent` are picked.
    bool needs_parent = false;
    // Each event's table ends after this many rows.
    size_t most_rows = SIZE_MAX;
    // By the event's index, or empty.
    std::vector<bool> leaves_out_event;

    // Each sample also counts toward its callers' `children` sums.
    bool children = false;
    std::optional<CallGraphStyle> call_graph;
    size_t most_frames = SIZE_MAX;
    // Without it, a frame stands for the calls that were inlined at its address too.
    bool with_inlined_frames = true;

    std::vector<const SortKey*> keys() const {
        std::vector<const SortKey*> found;
        for (const Term& term : order) {
            if (term.key != nullptr)
                found.push_back(term.key);
        }
        return found;
    }
    // Then a filter on code picks rows, and a sample counts if any of its frames is picked.
    bool callers_have_rows() const {
        return children && (any_key_is(SortKey::of_code) || selection.names_code());
    }
    // Then frames are told apart by their instructions, and not only by their functions.
    bool has_exact_frames() const {
        return any_key_is(SortKey::of_instruction) || (call_graph && call_graph->with_source_lines);
    }
    // Whether inlined calls become frames, which they do only where that can show. In a comparison,
    // they would tell which side has DWARF and not what has changed.
    bool expands_frames() const {
        const bool names_callers = any_key_is(SortKey::of_symbol) ||
                                   any_key_is(SortKey::of_source) || selection.needs_symbols();
        return with_inlined_frames && !key_options.comparable &&
               (call_graph || (callers_have_rows() && names_callers));
    }
    bool any_key_is(SortKey::Traits trait) const {
        return std::ranges::any_of(keys(), [&](const SortKey* key) { return key->is(trait); });
    }
};

}  // namespace perfx
