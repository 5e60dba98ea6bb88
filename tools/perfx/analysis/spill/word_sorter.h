// SPDX-License-Identifier: GPL-2.0
// Sorts as many records as fit in a cache, by all their words, the first word being the highest.
//
// The records stay where they are. Each gets one integer: its index, below as many of its bits as
// fit, starting with the first bit in which any two records differ. A radix sort orders those
// integers and skips the bits that never differ. Records that tie go through the same again.
#pragma once

#include "analysis/spill/block_store.h"

namespace perfx {

class WordSorter {
public:
    explicit WordSorter(size_t width) : width_(width) {}

    // Returns the indexes of the records in their order. The result is valid until the next call.
    std::span<const uint64_t> sort(RecordWords records);

private:
    // `items` holds indexes, before and after. Their records are equal before word `word`.
    void sort_ties(uint64_t* items, size_t count, size_t word);
    void radix_sort(uint64_t* items, size_t count, uint64_t differing);

    const size_t width_;
    const uint64_t* records_ = nullptr;
    uint64_t index_mask_ = 0;
    std::vector<uint64_t> items_, spare_;
};

}  // namespace perfx
