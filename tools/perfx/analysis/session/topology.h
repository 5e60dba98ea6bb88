// SPDX-License-Identifier: GPL-2.0
// The recorded machine's pages and NUMA nodes.
#pragma once

#include "perfdata/features.h"

namespace perfx {

// The kernel gives 0 when it cannot tell, and some hardware and older patches give -1.
inline bool is_resolved(uint64_t physical_address) {
    return physical_address != 0 && physical_address != UINT64_MAX;
}

class Topology {
public:
    explicit Topology(const Features& features);

    uint64_t page_size() const { return page_size_; }
    uint64_t page_of(uint64_t address) const { return address & ~(page_size_ - 1); }

    std::optional<uint32_t> node_of_memory(uint64_t physical_address) const;
    std::optional<uint32_t> node_of_cpu(int cpu) const;
    bool has_one_node() const { return only_node_.has_value(); }
    bool knows_memory_nodes() const { return only_node_ || !blocks_.empty(); }
    bool knows_cpu_nodes() const { return only_node_ || !cpus_.empty(); }

private:
    struct Span {
        uint64_t first;
        uint64_t last;
        // Nothing where two nodes claim it.
        std::optional<uint32_t> node;
    };

    static std::vector<Span> disjoint(std::vector<Span> spans);
    static std::optional<uint32_t> node_in(const std::vector<Span>& spans, uint64_t number);

    uint64_t page_size_;
    uint64_t block_size_ = 1;
    std::optional<uint32_t> only_node_;
    // In order, and disjoint.
    std::vector<Span> blocks_, cpus_;
};

}  // namespace perfx
