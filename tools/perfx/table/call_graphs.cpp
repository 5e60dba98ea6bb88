// SPDX-License-Identifier: GPL-2.0
#include "table/call_graphs.h"

#include <algorithm>

namespace perfx {
namespace {

uint64_t period_of(const CallNode& node) {
    return node.run.period;
}

// How many frames all of `chains` have in common, of which `known` are certain.
size_t common_length(std::span<const Chain> chains, size_t known) {
    const std::span<const uint32_t> first = chains.front().frames;
    size_t length = first.size();
    for (const Chain& chain : chains.subspan(1)) {
        length = std::min(length, chain.frames.size());
        for (size_t i = known; i < length; i++) {
            if (chain.frames[i] != first[i])
                length = i;
        }
    }
    return length;
}

// `chains` have their first `depth` frames in common. Branches that will not be shown are not
// built, which is what keeps a large recording quick.
void add_children(CallNode& node, std::span<Chain> chains, size_t depth,
                  const CallGraphStyle& style, uint64_t whole) {
    const auto goes_on = [&](const Chain& chain) { return chain.frames.size() > depth; };
    chains = {chains.begin(), std::partition(chains.begin(), chains.end(), goes_on)};
    const auto next_frame = [&](const Chain& chain) { return chain.frames[depth]; };
    std::ranges::sort(chains, {}, next_frame);
    for (const Chain& chain : chains) {
        node.deeper_samples += chain.samples;
        node.deeper_period += chain.period;
    }
    const bool is_relative = style.form == CallGraphStyle::Form::fractal;
    const uint64_t least = least_period(style, is_relative ? node.deeper_period : whole);

    while (!chains.empty()) {
        CallNode child{};
        size_t count = 0;
        for (; count < chains.size() && next_frame(chains[count]) == next_frame(chains[0]);
             count++) {
            child.run.samples += chains[count].samples;
            child.run.period += chains[count].period;
        }
        if (child.run.period >= least) {
            const size_t length = common_length(chains.first(count), depth + 1);
            child.run.frames = chains[0].frames.subspan(depth, length - depth);
            add_children(child, chains.first(count), length, style, whole);
            node.children.push_back(std::move(child));
        }
        chains = chains.subspan(count);
    }
    std::ranges::stable_sort(node.children, std::greater(), period_of);
}

}  // namespace

std::vector<Chain> CallGraphs::of_row(size_t row) const {
    std::vector<Chain> chains;
    const uint32_t graph = graph_of_row[row];
    if (graph == no_graph)
        return chains;
    size_t count = 0;
    for (const Part& part : parts)
        count += part.starts[graph + 1] - part.starts[graph];
    chains.reserve(count);
    for (const Part& part : parts) {
        for (uint32_t i = part.starts[graph]; i < part.starts[graph + 1]; i++) {
            const Chain& whole = part.chains[part.credits[i].chain];
            chains.push_back(
                {whole.frames.subspan(part.credits[i].first_frame), whole.samples, whole.period});
        }
    }
    return chains;
}

uint64_t least_period(const CallGraphStyle& style, uint64_t whole) {
    const long double least = static_cast<long double>(whole) * style.least_percent / 100;
    return least >= whole ? whole : static_cast<uint64_t>(least);
}

CallNode call_tree(std::vector<Chain> chains, const CallGraphStyle& style, uint64_t whole) {
    CallNode root{};
    add_children(root, chains, 0, style, whole);
    return root;
}

std::vector<Chain> distinct_chains(std::vector<Chain> chains, const CallGraphStyle& style,
                                   uint64_t whole) {
    std::ranges::sort(chains, std::ranges::lexicographical_compare, &Chain::frames);
    std::vector<Chain> distinct;
    for (const Chain& chain : chains) {
        if (distinct.empty() || !std::ranges::equal(distinct.back().frames, chain.frames))
            distinct.push_back({chain.frames, 0, 0});
        distinct.back().samples += chain.samples;
        distinct.back().period += chain.period;
    }
    const uint64_t least = least_period(style, whole);
    std::erase_if(distinct, [&](const Chain& c) { return c.frames.empty() || c.period < least; });
    std::ranges::stable_sort(distinct, std::greater(), &Chain::period);
    return distinct;
}

}  // namespace perfx
