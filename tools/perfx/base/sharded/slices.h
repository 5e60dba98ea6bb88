// SPDX-License-Identifier: GPL-2.0
// Loops over many quick items, and their sorting, on all threads.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "base/large_vector.h"
#include "base/parallel.h"

namespace perfx {

struct Slice {
    size_t index;
    size_t first;
    size_t end;
    // As in ParallelWork.
    unsigned worker;
};

// Cuts `count` items into slices that are each worth a thread.
class Slices {
public:
    Slices(size_t count, unsigned jobs, size_t least_items = 4096)
        : count_(count),
          size_(std::clamp<size_t>(count / least_items, 1, std::max(size_t{jobs} * 4, size_t{64}))),
          jobs_(static_cast<unsigned>(std::min<size_t>(jobs, size_))) {}

    size_t size() const { return size_; }
    unsigned jobs() const { return jobs_; }

    template <typename Visit>
    void for_each(const Visit& visit) const {
        parallel_for(size_, jobs_, [&](size_t i, unsigned worker) {
            visit(Slice{i, count_ * i / size_, count_ * (i + 1) / size_, worker});
        });
    }
    template <typename Visit>
    void for_each_item(const Visit& visit) const {
        for_each([&](const Slice& slice) {
            for (size_t item = slice.first; item < slice.end; item++)
                visit(item);
        });
    }

private:
    size_t count_;
    size_t size_;
    unsigned jobs_;
};

// A sample sort: a few items are sorted to find the bounds of as many buckets as there are slices.
// Each slice then deals its items into the buckets, and each bucket is sorted by itself.
template <typename T, typename Less>
void sort_in_buckets(std::span<T> items, unsigned jobs, const Less& less) {
    // The table of places grows with the square of the threads.
    constexpr unsigned most_jobs = 256;
    const Slices slices(items.size(), std::min(jobs, most_jobs));
    if (slices.jobs() == 1)
        return std::sort(items.data(), items.data() + items.size(), less);

    constexpr size_t drawn_for_each = 8;
    const size_t buckets = slices.size();
    std::vector<T> bounds(buckets * drawn_for_each);
    for (size_t i = 0; i < bounds.size(); i++)
        bounds[i] = items[i * items.size() / bounds.size()];
    std::sort(bounds.begin(), bounds.end(), less);
    for (size_t i = 1; i < buckets; i++)
        bounds[i - 1] = bounds[i * drawn_for_each];
    bounds.resize(buckets - 1);

    // For each slice and bucket: first how many items, and then where the next one goes.
    std::vector<size_t> places(buckets * buckets);
    LargeVector<uint16_t> bucket_of(items.size());
    slices.for_each([&](const Slice& slice) {
        for (size_t i = slice.first; i < slice.end; i++) {
            bucket_of[i] = static_cast<uint16_t>(
                std::upper_bound(bounds.begin(), bounds.end(), items[i], less) - bounds.begin());
            places[slice.index * buckets + bucket_of[i]]++;
        }
    });
    std::vector<size_t> starts(buckets + 1);
    for (size_t bucket = 0, next = 0; bucket < buckets; starts[++bucket] = next) {
        for (size_t slice = 0; slice < buckets; slice++)
            next += std::exchange(places[slice * buckets + bucket], size_t{next});
    }
    LargeVector<T> dealt(items.size());
    slices.for_each([&](const Slice& slice) {
        for (size_t i = slice.first; i < slice.end; i++)
            dealt[places[slice.index * buckets + bucket_of[i]]++] = items[i];
    });
    parallel_for(buckets, slices.jobs(), [&](size_t bucket, unsigned) {
        T* const first = dealt.data() + starts[bucket];
        T* const end = dealt.data() + starts[bucket + 1];
        std::sort(first, end, less);
        std::copy(first, end, items.data() + starts[bucket]);
    });
}

}  // namespace perfx
