// SPDX-License-Identifier: GPL-2.0
#include "model/call_histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <linux/perf_irq.h>
#include <numeric>

namespace perfx {
namespace {

constexpr size_t last_bucket = PERF_IRQ_FINE_BUCKETS - 1;
constexpr size_t per_doubling = 1 << PERF_IRQ_FINE_BITS;

size_t bucket_for(uint64_t value) {
    const size_t shift =
        std::max<size_t>(std::bit_width(value), PERF_IRQ_FINE_BITS + 1) - (PERF_IRQ_FINE_BITS + 1);
    return std::min<size_t>(shift * per_doubling + (value >> shift), last_bucket);
}

uint64_t start_of_bucket(size_t bucket) {
    const size_t shift = std::max<size_t>(bucket / per_doubling, 1) - 1;
    return uint64_t{bucket - shift * per_doubling} << shift;
}

uint64_t end_of_bucket(size_t bucket) {
    return bucket < last_bucket ? start_of_bucket(bucket + 1) - 1 : UINT64_MAX;
}

uint64_t middle_of(uint64_t from, uint64_t to) {
    return to == UINT64_MAX ? from : std::midpoint(from, to);
}

// The kernel's extremes and buckets are read at slightly different moments, so a call can be in one
// reading's buckets and in another's extremes. The buckets decide.
uint64_t extreme_in(size_t bucket, uint64_t extreme) {
    return bucket_for(extreme) == bucket && extreme != UINT64_MAX
               ? extreme
               : middle_of(start_of_bucket(bucket), end_of_bucket(bucket));
}

}  // namespace

Histogram::Histogram(std::span<const uint64_t> buckets, uint64_t min, uint64_t max)
    : min_(min), max_(max) {
    while (!buckets.empty() && buckets.back() == 0)
        buckets = buckets.first(buckets.size() - 1);
    buckets_.assign(buckets.begin(), buckets.end());
}

void Histogram::add(uint64_t value) {
    const size_t bucket = bucket_for(value);
    buckets_.resize(std::max(buckets_.size(), bucket + 1));
    buckets_[bucket]++;
    min_ = std::min(min_, value);
    max_ = std::max(max_, value);
}

Histogram& Histogram::operator+=(const Histogram& other) {
    min_ = std::min(min_, other.min().value_or(UINT64_MAX));
    max_ = std::max(max_, other.max().value_or(0));
    buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
    for (size_t i = 0; i < other.buckets_.size(); i++)
        buckets_[i] += other.buckets_[i];
    return *this;
}

Histogram& Histogram::operator-=(const Histogram& earlier) {
    for (size_t i = 0; i < std::min(buckets_.size(), earlier.buckets_.size()); i++)
        buckets_[i] -= std::min(buckets_[i], earlier.buckets_[i]);
    return *this;
}

void Histogram::forget_extremes() {
    min_ = UINT64_MAX;
    max_ = 0;
}

std::optional<uint64_t> Histogram::min() const {
    for (size_t i = 0; i < buckets_.size(); i++) {
        if (buckets_[i] > 0)
            return std::min(extreme_in(i, min_), max().value_or(0));
    }
    return std::nullopt;
}

std::optional<uint64_t> Histogram::max() const {
    for (size_t i = buckets_.size(); i-- > 0;) {
        if (buckets_[i] > 0)
            return extreme_in(i, max_);
    }
    return std::nullopt;
}

std::optional<uint64_t> Histogram::percentile(double part) const {
    const uint64_t all = std::accumulate(buckets_.begin(), buckets_.end(), uint64_t{0});
    // 0.999 of 1000 must not round up to 1000.
    const auto rank = static_cast<uint64_t>(std::ceil(part * static_cast<double>(all) - 1e-6));
    if (rank >= all)
        return max();
    size_t bucket = 0;
    for (uint64_t seen = buckets_[0]; seen < std::max<uint64_t>(rank, 1);)
        seen += buckets_[++bucket];
    return middle_of(std::max(start_of_bucket(bucket), min().value_or(0)),
                     std::min(end_of_bucket(bucket), max().value_or(0)));
}

std::vector<Histogram::Bar> Histogram::doubling_bars() const {
    std::vector<Bar> bars;
    const size_t end = empty() ? 0 : bucket_for(max().value_or(0)) + 1;
    for (size_t i = bucket_for(min().value_or(0)); i < end; i++) {
        const uint64_t from = std::min(std::bit_floor(start_of_bucket(i)), uint64_t{1} << 30);
        if (bars.empty() || bars.back().from != from)
            bars.push_back({from, from == 0 ? 0 : 2 * from - 1, 0});
        bars.back().calls += buckets_[i];
    }
    // The last that there can be has no upper end.
    if (!bars.empty() && bars.back().from == uint64_t{1} << 30)
        bars.back().to = max().value_or(0);
    return bars;
}

}  // namespace perfx
