// SPDX-License-Identifier: GPL-2.0
#include "symbols/symbol_table.h"

#include <numeric>
#include <queue>

#include "perfdata/bounds.h"

namespace perfx {

SymbolTable::SymbolTable(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {
    // A large array's spare room is never touched, but a small one's shares pages with others.
    constexpr size_t few_symbols = 4096;
    const bool is_small = symbols_.size() < few_symbols;
    if (is_small)
        symbols_.shrink_to_fit();
    for (Symbol& symbol : symbols_)
        symbol.name = clipped(symbol.name);
    flatten();
    add_node(0, bounds_.size());
    // find() compares a whole bucket's worth of bounds wherever it lands.
    bounds_.insert(bounds_.end(), bucket_size, UINT64_MAX);
    owners_.insert(owners_.end(), bucket_size, nullptr);
    if (is_small) {
        bounds_.shrink_to_fit();
        owners_.shrink_to_fit();
        buckets_.shrink_to_fit();
    }
}

void SymbolTable::flatten() {
    std::vector<uint32_t> order(symbols_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto by_start = [&](uint32_t a, uint32_t b) {
        return symbols_[a].start < symbols_[b].start;
    };
    const auto unsorted = std::is_sorted_until(order.begin(), order.end(), by_start);
    std::sort(unsorted, order.end(), by_start);
    std::inplace_merge(order.begin(), unsorted, order.end(), by_start);

    bounds_.reserve(2 * symbols_.size() + bucket_size + 1);
    owners_.reserve(bounds_.capacity() + 1);
    bounds_.push_back(0);
    owners_.assign(2, nullptr);

    const auto from = [&](uint64_t symbol_address, const Symbol* owner) {
        if (symbol_address == bounds_.back()) {
            owners_.back() = owner;
        } else if (owner != owners_.back()) {
            bounds_.push_back(symbol_address);
            owners_.push_back(owner);
        }
    };
    std::priority_queue<uint32_t> open;
    const auto close = [&](uint64_t symbol_address) {
        while (!open.empty() && symbols_[open.top()].end <= symbol_address)
            open.pop();
    };
    for (auto next = order.begin(); next != order.end() || !open.empty();) {
        // Nearly every symbol overlaps nothing.
        if (open.empty() &&
            (next + 1 == order.end() || symbols_[*next].end <= symbols_[next[1]].start)) {
            const Symbol& symbol = symbols_[*next++];
            from(symbol.start, &symbol);
            from(symbol.end, nullptr);
            continue;
        }
        uint64_t symbol_address = open.empty() ? UINT64_MAX : symbols_[open.top()].end;
        if (next != order.end())
            symbol_address = std::min(symbol_address, symbols_[*next].start);
        // Closing comes first as well as last, or neighbours would pile up beneath each other.
        close(symbol_address);
        for (; next != order.end() && symbols_[*next].start == symbol_address; ++next)
            open.push(*next);
        close(symbol_address);
        from(symbol_address, open.empty() ? nullptr : &symbols_[open.top()]);
    }
    // The bound at 0 would be an outlier in every table of the kernel.
    if (!owners_[1] && bounds_.size() > 1) {
        bounds_.erase(bounds_.begin());
        owners_.erase(owners_.begin());
    }
}

uint32_t SymbolTable::add_node(size_t first, size_t end) {
    const uint64_t base = bounds_[first];
    const uint64_t span = bounds_[end - 1] - base;
    // Spare buckets save steps in a large table. Small tables can be thousands, so they have none.
    const size_t buckets_per_bound = symbols_.size() < 256 ? 1 : 4;
    uint32_t shift = 0;
    while (span >> shift >= std::max<size_t>(buckets_per_bound * (end - first), 2))
        shift++;

    const Node node{base, span >> shift, static_cast<uint32_t>(buckets_.size()), shift};
    const auto index = static_cast<uint32_t>(nodes_.size());
    nodes_.push_back(node);
    buckets_.resize(buckets_.size() + node.last_bucket + 1);

    for (size_t bucket = 0, next = first; bucket <= node.last_bucket; bucket++) {
        const size_t before = next;
        while (next < end && (bounds_[next] - base) >> shift == bucket)
            next++;
        const uint32_t entry = next - before > bucket_size ? has_child | add_node(before, next)
                                                           : static_cast<uint32_t>(before);
        buckets_[node.first_bucket + bucket] = entry;
    }
    return index;
}

}  // namespace perfx
