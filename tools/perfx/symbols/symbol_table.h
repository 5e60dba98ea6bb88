// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "symbols/symbols.h"

namespace perfx {

// The end of `size` bytes at `start`, short of wrapping around.
inline uint64_t end_of(uint64_t start, uint64_t size) {
    return start + std::min(size, UINT64_MAX - start);
}

// Finds the symbol at a symbol address in nearly constant time.
class SymbolTable {
public:
    // Where symbols overlap the later one wins, so in order of address the innermost does.
    explicit SymbolTable(std::vector<Symbol> symbols);
    SymbolTable(const SymbolTable&) = delete;
    SymbolTable& operator=(const SymbolTable&) = delete;

    const Symbol* find(uint64_t symbol_address) const {
        const Node* node = nodes_.data();
        const uint32_t* const buckets = buckets_.data();
        for (;;) {
            const uint64_t offset = std::max(symbol_address, node->base) - node->base;
            const uint32_t bucket =
                buckets[node->first_bucket + std::min(offset >> node->shift, node->last_bucket)];
            if (!(bucket & has_child)) {
                const uint64_t* const next = bounds_.data() + bucket;
                size_t passed = bucket;
#pragma GCC unroll 4
                for (size_t i = 0; i < bucket_size; i++)
                    passed += next[i] <= symbol_address;
                return owners_[passed];
            }
            node = nodes_.data() + (bucket & ~has_child);
        }
    }

private:
    // Cuts a run of bounds into buckets of equal width. A crowded bucket is cut again by a node
    // of its own, so a far outlier costs one more step and not a search.
    struct Node {
        uint64_t base;
        uint64_t last_bucket;
        uint32_t first_bucket;
        uint32_t shift;
    };
    static constexpr size_t bucket_size = 4;
    static constexpr uint32_t has_child = 1U << 31;

    void flatten();
    uint32_t add_node(size_t first, size_t end);

    std::vector<Symbol> symbols_;
    // The addresses at which the answer changes. owners_[n] is the answer once n of them have
    // passed.
    std::vector<uint64_t> bounds_;
    std::vector<const Symbol*> owners_;
    std::vector<Node> nodes_;
    // How many bounds lie before the bucket, or has_child and a node.
    std::vector<uint32_t> buckets_;
};

}  // namespace perfx
