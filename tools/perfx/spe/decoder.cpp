// SPDX-License-Identifier: GPL-2.0
#include "spe/decoder.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "spe/itrace.h"

namespace perfx {
namespace {

using Lanes = uint64_t __attribute__((vector_size(16)));

Lanes lanes_at(const std::byte* bytes) {
    Lanes lanes;
    std::memcpy(&lanes, bytes, sizeof(lanes));
    return lanes;
}

// Whether 64 bytes of a record differ from a pattern in any header.
[[gnu::always_inline]] inline bool differs(const std::byte* record, const std::byte* headers,
                                           const std::byte* pattern) {
    const auto part = [&](size_t at) {
        return (lanes_at(record + at) & lanes_at(headers + at)) ^ lanes_at(pattern + at);
    };
    const Lanes difference = part(0) | part(16) | part(32) | part(48);
    return (difference[0] | difference[1]) != 0;
}

bool has_head(const std::byte* record, const SpeShape& shape, const std::byte* pattern) {
    uint64_t difference = 0;
    for (size_t at = 0; at < shape.head_size; at += 8) {
        const size_t beyond = 8 - std::min<size_t>(shape.head_size - at, 8);
        difference |= ((spe::word_at(record + at) & spe::word_at(&shape.headers[at])) ^
                       spe::word_at(pattern + at))
                      << 8 * beyond;
    }
    return difference == 0;
}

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

SpeDecoder::SpeDecoder(unsigned wanted_events) : wanted_events_(wanted_events) {
    for (size_t bits = 0; bits < events_by_bits_.size(); bits++) {
        for (size_t i = 0; i < spe_events.size(); i++)
            events_by_bits_[bits] |= (bits & spe_events[i].happened) != 0 ? 1U << i : 0;
    }
    // Records point to them.
    known_.reserve(most_shapes);
}

void SpeDecoder::start(SpeBytes data) {
    data_ = data;
    at_ = 0;
    bad_records_ = bad_bytes_ = 0;
}

unsigned SpeDecoder::events_of(const SpeShape& shape, const std::byte* record,
                               unsigned by_class) const {
    const uint64_t bits = shape.read(SpeShape::events, record) % events_by_bits_.size();
    return (events_by_bits_[bits] | by_class) & wanted_events_;
}

// Which shape comes next cannot be predicted, so nothing here branches on it.
std::span<const SpeRecord> SpeDecoder::next() {
    passing_.clear();
    const std::byte* const first = data_.bytes.data();
    const size_t size = data_.bytes.size();
    SpeRecord *out = batch_.data(), *const full = out + batch_size;
    size_t at = at_;
    while (at < size && out != full) {
        const std::byte* const record = first + at;
        if (known_.empty() || *record == spe::padding_header) [[unlikely]] {
            at = decode_other(at, nullptr, out);
            continue;
        }
        const std::array<Step, 256>* const nodes = nodes_.data();
        Step step = root_;
        for (unsigned taken = 0; taken < depth_ || step.size == 0; taken++)
            step = nodes[step.node][std::to_integer<uint8_t>(record[step.offset])];

        const Known& known = known_.data()[step.known];
        const std::byte *headers = known.shape.headers.data(), *pattern = known.pattern.data();
        if (step.size > size - at || differs(record, headers, pattern) ||
            (step.size > 64 && differs(record + 64, headers + 64, pattern + 64))) [[unlikely]] {
            at = decode_other(at, &known, out);
            continue;
        }
        at += step.size;
        *out = {&known.shape, record, timestamp_before(first + at, known.shape.has_timestamp),
                events_of(known.shape, record, known.events)};
        out += out->events != 0 ? 1 : 0;
    }
    at_ = at;
    return {batch_.data(), out};
}

// Returns where to go on.
size_t SpeDecoder::decode_other(size_t at, const Known* guess, SpeRecord*& out) {
    const Bytes rest = data_.bytes.subspan(at);
    const std::byte* const record = rest.data();
    const auto emit = [&](const SpeShape& shape, unsigned by_class, size_t size, bool is_timed) {
        *out = {&shape, record, timestamp_before(record + size, is_timed),
                events_of(shape, record, by_class)};
        out += out->events != 0 ? 1 : 0;
        return at + size;
    };

    // It may differ from the guess only in how it is padded and ended.
    if (guess != nullptr && has_head(record, guess->shape, guess->pattern.data())) {
        size_t last = guess->shape.head_size;
        while (last < SpeShape::longest_described && spe::word_at(record + last) == 0)
            last += 8;
        last += static_cast<size_t>(std::countr_zero(spe::word_at(record + last))) / 8;
        const bool is_timed = record[last] == spe::timestamp_header;
        const size_t size = last + (is_timed ? spe::timestamp_size : 1);
        if (size <= rest.size() && (is_timed || record[last] == spe::end_header))
            return emit(guess->shape, guess->events, size, is_timed);
    }
    if (const size_t start = data_.skip_padding(at); start != at)
        return start;

    const auto shape = data_.shape_at(at);
    if (!shape) {
        const size_t next = data_.next_record(at + 1);
        bad_records_++;
        bad_bytes_ += next - at;
        return next;
    }
    const unsigned by_class = events_of_class(shape->operation_class);
    if (events_of(*shape, record, by_class) != 0)
        emit(passing_.emplace_back(*shape), by_class, shape->size, shape->has_timestamp);
    learn(*shape, record);
    return at + shape->size;
}

void SpeDecoder::learn(const SpeShape& shape, const std::byte* record) {
    if (!shape.is_described || known_.size() == most_shapes)
        return;
    Known fresh = {shape, {}, events_of_class(shape.operation_class)};
    for (size_t i = 0; i < shape.size; i++)
        fresh.pattern[i] = record[i] & shape.headers[i];
    const auto is_it = [&](const Known& known) {
        return known.shape.size == shape.size && known.pattern == fresh.pattern;
    };
    if (std::ranges::any_of(known_, is_it))
        return;
    known_.push_back(fresh);

    std::vector<uint8_t> all(known_.size());
    std::iota(all.begin(), all.end(), 0);
    nodes_.clear();
    depth_ = 0;
    root_ = grow(all, 0);
}

// Shapes agree up to the first header in which any two differ, so that is a header in them all.
SpeDecoder::Step SpeDecoder::grow(const std::vector<uint8_t>& among, unsigned depth) {
    // Deeper leaves are rare ones, for which a mispredicted branch is cheaper than more steps.
    constexpr unsigned most_steps_for_all = 3;
    const auto node = static_cast<uint8_t>(nodes_.size());
    nodes_.emplace_back();
    if (among.size() == 1) {
        const Step leaf = {node, 0, static_cast<uint8_t>(known_[among[0]].shape.size), among[0]};
        nodes_[node].fill(leaf);
        depth_ = std::max(depth_, std::min(depth, most_steps_for_all));
        return leaf;
    }

    std::map<std::byte, std::vector<uint8_t>> by_header;
    uint8_t offset = 0;
    for (;; offset++) {
        by_header.clear();
        for (const uint8_t each : among)
            by_header[known_[each].pattern.at(offset)].push_back(each);
        if (by_header.size() > 1)
            break;
    }
    // Any other byte may be a record that is padded or ended in a new way. The least header is
    // the padding's, if there is one.
    for (const auto& [header, subset] : by_header) {
        const Step step = grow(subset, depth + 1);
        if (header == by_header.begin()->first)
            nodes_[node].fill(step);
        nodes_[node][std::to_integer<uint8_t>(header)] = step;
    }
    return {node, offset, 0, 0};
}

}  // namespace perfx
