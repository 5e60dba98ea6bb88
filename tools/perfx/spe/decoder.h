// SPDX-License-Identifier: GPL-2.0
// The format of Arm's Statistical Profiling Extension: packets, records and data sources, with no
// knowledge of recordings. This header finds the records in SPE data. A core writes only a few
// shapes of record, so each is parsed packet by packet once, and recognized afterwards with one
// masked comparison.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "spe/record_shape.h"

namespace perfx {

struct SpeRecord {
    uint64_t read(SpeShape::Field field) const { return shape->read(field, start); }

    const SpeShape* shape;
    const std::byte* start;
    // Null if it has none.
    const std::byte* timestamp;
    // A set of spe_events.
    unsigned events;
};

// For one thread.
class SpeDecoder {
public:
    // This many bytes after the data must be readable.
    static constexpr size_t slack = 256 + 16;

    // It passes over records that are of none of these spe_events.
    explicit SpeDecoder(unsigned wanted_events);

    void start(SpeBytes data);
    // The next few records, valid until the next call. Empty at the end.
    std::span<const SpeRecord> next();

    // Since start(). Records that are damaged and follow each other count once.
    uint64_t bad_records() const { return bad_records_; }
    uint64_t bad_bytes() const { return bad_bytes_; }

private:
    static constexpr size_t batch_size = 128;
    static constexpr size_t most_shapes = 64;

    struct Known {
        SpeShape shape;
        // The record that it was learnt from, with zeros for its payloads.
        alignas(16) std::array<std::byte, SpeShape::longest_described> pattern;
        unsigned events;
    };
    // A step in the tree of decisions that picks the one shape worth comparing with. A leaf
    // leads to itself, so taking too many steps does no harm.
    struct Step {
        uint8_t node;
        // Of the byte that chooses the next step.
        uint8_t offset;
        // Of a leaf: the size of its records, and otherwise 0.
        uint8_t size;
        uint8_t known;
    };

    size_t decode_other(size_t at, const Known* guess, SpeRecord*& out);
    void learn(const SpeShape& shape, const std::byte* record);
    Step grow(const std::vector<uint8_t>& among, unsigned depth);
    unsigned events_of(const SpeShape& shape, const std::byte* record, unsigned by_class) const;

    const unsigned wanted_events_;
    // By the low bits of the events packet.
    std::array<uint16_t, 1 << 11> events_by_bits_{};
    std::vector<Known> known_;
    std::vector<std::array<Step, 256>> nodes_;
    Step root_{};
    unsigned depth_ = 0;

    SpeBytes data_;
    size_t at_ = 0;
    std::array<SpeRecord, batch_size> batch_{};
    // The shapes of the batch's records that are not among the known ones.
    std::deque<SpeShape> passing_;
    uint64_t bad_records_ = 0;
    uint64_t bad_bytes_ = 0;
};

}  // namespace perfx
