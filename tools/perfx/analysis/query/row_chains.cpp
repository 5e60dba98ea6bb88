// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/row_chains.h"

#include <numeric>

#include "base/sharded/slices.h"

namespace perfx {
namespace {

CallGraphs::Part gather_part(const RowGroups& groups, const KeyTable& graphs,
                             const FrameLabels& labels, const Slice& slice) {
    CallGraphs::Part part;
    part.starts.resize(graphs.size() + 1);
    std::vector<std::pair<uint32_t, CallGraphs::Credit>> credits;
    std::vector<uint32_t> last_chain(graphs.size(), no_index), frames;
    // For each chain, its entry and where its frames end.
    std::vector<std::pair<size_t, size_t>> chains;
    for (size_t entry = slice.first; entry < slice.end; entry++) {
        const auto chain = static_cast<uint32_t>(chains.size());
        const auto credit = [&](uint64_t row, uint32_t first_frame) {
            const uint64_t* graph = graphs.lookup(std::array{row});
            // Recursion must not count a sample twice toward one row.
            if (graph == nullptr || std::exchange(last_chain[*graph], chain) == chain)
                return;
            credits.push_back({static_cast<uint32_t>(*graph), {chain, first_frame}});
            part.starts[*graph]++;
        };
        const size_t credits_before = credits.size();
        groups.list_frames(entry, frames);
        if (groups.has_own_row(entry))
            credit(groups.own_row(entry), 0);
        groups.for_each_caller(entry, frames, credit);
        if (credits.size() == credits_before)
            continue;
        for (const uint32_t frame : frames)
            part.frames.push_back(labels.of_frame[frame]);
        chains.emplace_back(entry, part.frames.size());
    }

    part.frames.shrink_to_fit();
    part.chains.reserve(chains.size());
    size_t first = 0;
    for (const auto& [entry, end] : chains) {
        const uint64_t* const sums = groups.entries()[entry].values();
        part.chains.push_back({std::span(part.frames).subspan(first, end - first),
                               sums[sum::samples], sums[sum::period]});
        first = end;
    }
    // Each graph's credits are filled in from its end, which leaves its start.
    std::partial_sum(part.starts.begin(), part.starts.end(), part.starts.begin());
    part.credits.resize(credits.size());
    for (const auto& [graph, credit] : credits)
        part.credits[--part.starts[graph]] = credit;
    return part;
}

}  // namespace

std::vector<CallGraphs::Part> gather_chains(const RowGroups& groups, const KeyTable& graphs,
                                            const FrameLabels& labels, unsigned jobs) {
    // A part has a word for each graph, so it should have more entries than that.
    const Slices slices(groups.entries().size(), jobs, std::max(graphs.size(), size_t{1024}));
    std::vector<CallGraphs::Part> parts(slices.size());
    slices.for_each([&](const Slice& slice) {
        parts[slice.index] = gather_part(groups, graphs, labels, slice);
    });
    return parts;
}

}  // namespace perfx
