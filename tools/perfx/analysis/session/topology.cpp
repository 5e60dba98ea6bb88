// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/topology.h"

#include "base/ranges.h"
#include "base/text.h"

namespace perfx {

Topology::Topology(const Features& features) : page_size_(features.extras.page_size) {
    std::set<uint32_t> nodes;
    // Not through parse_ranges(), which would spell out each CPU of a false list.
    for (const NumaNode& node : features.numa_nodes) {
        nodes.insert(node.number);
        for (const std::string_view range : split(node.cpus, ",")) {
            const auto first = parse_unsigned(range.substr(0, range.find('-')));
            const auto last = parse_unsigned(range.substr(range.find('-') + 1));
            if (first && last && *first <= *last && *last <= max_range_value)
                cpus_.push_back({*first, *last, node.number});
        }
    }
    if (features.memory && features.memory->block_size > 0) {
        block_size_ = features.memory->block_size;
        for (const MemoryTopology::Node& node : features.memory->nodes) {
            nodes.insert(static_cast<uint32_t>(node.number));
            for (const auto& [first, last] : node.blocks)
                blocks_.push_back({first, last, static_cast<uint32_t>(node.number)});
        }
    }
    if (nodes.size() == 1)
        only_node_ = *nodes.begin();
    cpus_ = disjoint(std::move(cpus_));
    blocks_ = disjoint(std::move(blocks_));
}

// The block in which one node ends and the next begins is listed under both.
std::vector<Topology::Span> Topology::disjoint(std::vector<Span> spans) {
    std::ranges::stable_sort(spans, {}, &Span::first);
    std::vector<Span> result;
    for (const Span& span : spans) {
        if (result.empty() || result.back().last < span.first) {
            result.push_back(span);
            continue;
        }
        const Span before = result.back();
        if (span.last < before.first)
            continue;
        result.pop_back();
        const uint64_t first = std::max(before.first, span.first);
        const uint64_t last = std::min(before.last, span.last);
        if (before.first < first)
            result.push_back({before.first, first - 1, before.node});
        result.push_back({first, last, std::nullopt});
        if (const Span& longer = before.last > span.last ? before : span; longer.last > last)
            result.push_back({last + 1, longer.last, longer.node});
    }
    return result;
}

std::optional<uint32_t> Topology::node_in(const std::vector<Span>& spans, uint64_t number) {
    const auto found = std::ranges::lower_bound(spans, number, {}, &Span::last);
    return found != spans.end() && found->first <= number ? found->node : std::nullopt;
}

std::optional<uint32_t> Topology::node_of_memory(uint64_t physical_address) const {
    return only_node_ ? only_node_ : node_in(blocks_, physical_address / block_size_);
}

std::optional<uint32_t> Topology::node_of_cpu(int cpu) const {
    return only_node_ ? only_node_ : node_in(cpus_, static_cast<uint32_t>(cpu));
}

}  // namespace perfx
