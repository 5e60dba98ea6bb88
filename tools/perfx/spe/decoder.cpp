// SPDX-License-Identifier: GPL-2.0
#include "spe/decoder.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "spe/itrace.h"

namespace perfx {
namespace {

using Vector = uint64_t __attribute__((vector_size(16)));

Vector vector_at(const std::byte* bytes) {
    Vector vector;
    std::memcpy(&vector, bytes, sizeof(vector));
    return vector;
}

// Whether 64 bytes of a record differ from a pattern in any header.
[[gnu::always_inline]] inline bool differs(const std::byte* record, const std::byte* headers,
                                           const std::byte* pattern) {
    const auto part = [&](size_t at) {
        return (vector_at(record + at) & vector_at(headers + at)) ^ vector_at(pattern + at);
    };
    const Vector difference = part(0) | part(16) | part(32) | part(48);
    return (difference[0] | difference[1]) != 0;
}

// The first byte from `at` on that is not zero. It looks at no more than 40.
[[gnu::always_inline]] inline const std::byte* after_zeros(const std::byte* at) {
    unsigned not_zero = 1 << 4;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        not_zero |= static_cast<unsigned>(spe::word_at(at + 8 * i) != 0) << i;
    at += 8 * static_cast<size_t>(std::countr_zero(not_zero));
    return at + static_cast<unsigned>(std::countr_zero(spe::word_at(at) | uint64_t{1} << 63)) / 8;
}

// By its header, the size of a packet that ends a record, and otherwise 0.
constexpr auto end_sizes = [] {
    std::array<uint8_t, 256> sizes{};
    sizes[std::to_integer<size_t>(spe::end_header)] = 1;
    sizes[std::to_integer<size_t>(spe::timestamp_header)] = spe::timestamp_size;
    return sizes;
}();

unsigned events_of_class(unsigned operation_class) {
    unsigned events = Itrace::instructions;
    for (size_t i = 0; i < spe_events.size(); i++)
        events |= spe_events[i].operation_class == static_cast<int>(operation_class) ? 1U << i : 0;
    return events;
}

const std::byte* timestamp_before(const std::byte* end, bool has_timestamp) {
    return has_timestamp ? end - sizeof(uint64_t) : nullptr;
}

}  // namespace

SpeDecoder::SpeDecoder(unsigned wanted_events)
    : wanted_events_(wanted_events),
      steps_(std::make_unique_for_overwrite<Step[]>(2 * most_shapes * 256)),
      records_(std::make_unique_for_overwrite<SpeRecord[]>(lane_count * most_in_a_lane)) {
    for (size_t bits = 0; bits < events_by_bits_.size(); bits++) {
        for (size_t i = 0; i < spe_events.size(); i++)
            events_by_bits_[bits] |= (bits & spe_events[i].happened) != 0 ? 1U << i : 0;
    }
    // Records point to them.
    known_.reserve(most_shapes);
}

void SpeDecoder::start(SpeBytes data) {
    data_ = data;
    at_ = good_lanes_ = returned_lanes_ = 0;
    bad_records_ = bad_bytes_ = 0;
}

inline unsigned SpeDecoder::events_of(const SpeShape& shape, const std::byte* record,
                                      unsigned by_class) const {
    const uint64_t bits = shape.read(SpeShape::events, record) % events_by_bits_.size();
    return (events_by_bits_[bits] | by_class) & wanted_events_;
}

// It takes the steps that are left from `step` on.
inline const SpeDecoder::Known& SpeDecoder::guess_shape(Step step, const std::byte* record) const {
    while (step >= most_shapes * 256)
        [[unlikely]] step =
            steps_[(step & 0xff00U) | std::to_integer<unsigned>(record[step & 0xff])];
    return known_.data()[step >> 8];
}

[[gnu::always_inline]] inline bool SpeDecoder::has_head(const Known& known,
                                                        const std::byte* record) {
    const std::byte *headers = known.headers.data(), *pattern = known.pattern.data();
    return !differs(record, headers, pattern) &&
           (__builtin_expect(known.shape.head_size <= 64, 1) != 0 ||
            !differs(record + 64, headers + 64, pattern + 64));
}

std::span<const SpeRecord> SpeDecoder::next() {
    for (;;) {
        while (returned_lanes_ < good_lanes_) {
            if (const Lane& lane = lanes_[returned_lanes_++]; lane.out != lane.first)
                return {lane.first, lane.out};
        }
        if (at_ >= data_.bytes.size())
            return {};
        decode_lanes();
    }
}

// Goes on until one of the lanes is at its end. Which shape comes next, and how it is padded,
// cannot be predicted, so nothing here branches on that.
template <size_t count>
void SpeDecoder::walk(Lane* lanes) {
    const std::byte* const first = data_.bytes.data();
    const size_t size = data_.bytes.size();
    const Step* const tree = steps_.get();
    for (bool goes_on = true; goes_on;) {
        std::array<size_t, count> steps;
        steps.fill(root_);
        for (unsigned left = depth_; left > 0; left--) {
#pragma GCC unroll 4
            for (size_t i = 0; i < count; i++) {
                const std::byte byte = (first + lanes[i].at)[steps[i] & 0xff];
                steps[i] = tree[(steps[i] & 0xff00) + std::to_integer<size_t>(byte)];
            }
        }
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++) {
            Lane& lane = lanes[i];
            const std::byte* const record = first + lane.at;
            const Known& known = guess_shape(static_cast<Step>(steps[i]), record);
            const std::byte* const last = after_zeros(record + known.shape.head_size);
            const size_t last_size = end_sizes[std::to_integer<uint8_t>(*last)];
            const size_t end = static_cast<size_t>(last - first) + last_size;
            if (last_size != 0 && end <= size && has_head(known, record)) [[likely]] {
                const unsigned events = events_of(known.shape, record, known.events);
                *lane.out = {&known.shape, record, last_size > 1 ? last + 1 : nullptr, events};
                lane.out += events != 0 ? 1 : 0;
                lane.at = end;
            } else {
                decode_other(lane);
            }
            if (lane.at >= lane.end) [[unlikely]]
                goes_on = false;
        }
    }
}

void SpeDecoder::decode_lanes() {
    passing_.clear();
    const size_t size = data_.bytes.size();
    const size_t stride = std::min(lane_size, (size - at_) / lane_count + 1);
    size_t count = 0;
    for (std::optional<size_t> start = at_; count < lane_count && start; count++) {
        const size_t from = *start, least_end = from + stride;
        start = guess_start(least_end);
        SpeRecord* const first = &records_[count * most_in_a_lane];
        const size_t end = least_end + search_reach < size ? start.value_or(least_end) : size;
        lanes_[count] = {from, from, end, first, first};
    }
    if (count == lane_count && !known_.empty())
        walk<lane_count>(lanes_.data());

    returned_lanes_ = 0;
    for (good_lanes_ = 0; good_lanes_ < count && lanes_[good_lanes_].start == at_; good_lanes_++) {
        Lane& lane = lanes_[good_lanes_];
        while (lane.at < lane.end && known_.empty())
            decode_other(lane);
        if (lane.at < lane.end)
            walk<1>(&lane);
        at_ = lane.at;
        bad_records_ += lane.bad_records;
        bad_bytes_ += lane.bad_bytes;
    }
}

// Where a known head is, soon after `from`.
std::optional<size_t> SpeDecoder::guess_start(size_t from) const {
    const size_t until = from + search_reach;
    if (known_.empty() || until >= data_.bytes.size())
        return std::nullopt;
    const std::byte* const first = data_.bytes.data();
    for (size_t at = from; at < until; at++) {
        const auto* record = static_cast<const std::byte*>(
            std::memchr(first + at, std::to_integer<int>(known_[0].pattern[0]), until - at));
        if (record == nullptr)
            break;
        at = static_cast<size_t>(record - first);
        if (has_head(guess_shape(root_, record), record))
            return at;
    }
    return std::nullopt;
}

// Takes one step of a lane: over padding, over damage, or over a record that walk() cannot take.
void SpeDecoder::decode_other(Lane& lane) {
    const size_t at = lane.at;
    const Bytes rest = data_.bytes.subspan(at);
    const std::byte* const record = rest.data();
    const auto emit = [&](const SpeShape& shape, unsigned by_class, size_t size, bool is_timed) {
        *lane.out = {&shape, record, timestamp_before(record + size, is_timed),
                     events_of(shape, record, by_class)};
        lane.out += lane.out->events != 0 ? 1 : 0;
        lane.at += size;
    };
    if (const size_t start = data_.skip_padding(at); start != at) {
        lane.at = start;
        return;
    }

    // It may only have more padding than walk() looks at.
    if (const Known* known = known_.empty() ? nullptr : &guess_shape(root_, record);
        known != nullptr && has_head(*known, record)) {
        size_t last = known->shape.head_size;
        while (last < SpeShape::longest_described && spe::word_at(record + last) == 0)
            last += 8;
        last = static_cast<size_t>(after_zeros(record + last) - record);
        const size_t last_size = end_sizes[std::to_integer<uint8_t>(record[last])];
        if (last_size != 0 && last + last_size <= rest.size())
            return emit(known->shape, known->events, last + last_size, last_size > 1);
    }

    const auto shape = data_.shape_at(at);
    if (!shape) {
        lane.at = data_.next_record(at + 1);
        lane.bad_records++;
        lane.bad_bytes += lane.at - at;
        return;
    }
    const unsigned by_class = events_of_class(shape->operation_class);
    if (events_of(*shape, record, by_class) != 0)
        emit(passing_.emplace_back(*shape), by_class, shape->size, shape->has_timestamp);
    else
        lane.at += shape->size;
    learn(*shape, record);
}

void SpeDecoder::learn(const SpeShape& shape, const std::byte* record) {
    if (!shape.is_described || known_.size() == most_shapes)
        return;
    Known fresh = {{}, {}, shape, events_of_class(shape.operation_class)};
    for (size_t i = 0; i < shape.head_size; i++) {
        fresh.headers[i] = shape.headers[i];
        fresh.pattern[i] = record[i] & shape.headers[i];
    }
    if (std::ranges::count(known_, fresh.pattern, &Known::pattern) > 0)
        return;
    known_.push_back(fresh);

    std::vector<uint8_t> all(known_.size());
    std::iota(all.begin(), all.end(), 0);
    next_node_ = most_shapes;
    depth_ = 0;
    root_ = grow(all, 0);
}

// Heads agree up to the first header in which any two differ, so that is a header in them all, or
// lies after the end of some.
SpeDecoder::Step SpeDecoder::grow(const std::vector<uint8_t>& among, unsigned depth) {
    // Deeper leaves are rare ones, for which a mispredicted branch is cheaper than more steps.
    constexpr unsigned most_steps_for_all = 6;
    if (among.size() == 1) {
        const auto leaf = static_cast<Step>(among[0] << 8);
        std::fill_n(&steps_[leaf], 256, leaf);
        depth_ = std::max(depth_, std::min(depth, most_steps_for_all));
        return leaf;
    }

    std::map<std::byte, std::vector<uint8_t>> by_header;
    uint8_t offset = 0;
    while (std::ranges::all_of(among, [&](uint8_t each) {
        return known_[each].pattern.at(offset) == known_[among[0]].pattern.at(offset);
    }))
        offset++;
    for (const uint8_t each : among)
        by_header[known_[each].pattern[offset]].push_back(each);
    // Any other byte may come after a head that has ended. Its pattern has 0 there, the least.
    const size_t node = next_node_++ * 256;
    for (const auto& [header, subset] : by_header) {
        const Step step = grow(subset, depth + 1);
        if (header == by_header.begin()->first)
            std::fill_n(&steps_[node], 256, step);
        steps_[node + std::to_integer<size_t>(header)] = step;
    }
    return static_cast<Step>(node + offset);
}

}  // namespace perfx
