// SPDX-License-Identifier: GPL-2.0
// The format of Arm's Statistical Profiling Extension: packets, records and data sources, with no
// knowledge of recordings. This header finds the records in SPE data.
//
// A record is a head of packets, any amount of padding, and a packet that ends it. A core writes
// only a few shapes of head, so each is parsed packet by packet once. Afterwards a tree of
// decisions picks the one shape that a record can have, and a masked comparison confirms it.
//
// Where a record starts follows only from the one before, through a chain of loads that leaves the
// processor idle. So the decoder walks four stretches of the data in step, as lanes. All but the
// first start at a guess, and a lane counts only if the one before it ends exactly there. The
// result is thus always that of one walk from the start.
#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "spe/record_shape.h"

namespace perfx {

struct SpeRecord {
    uint64_t read(SpeShape::Field field) const { return shape->read(field, start); }

    // Only its fields are this record's, and not how it is padded and ended.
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
    static constexpr size_t most_shapes = 64;
    static constexpr size_t lane_count = 4;
    // A lane can be longer by as much as the next one's start is looked for.
    static constexpr size_t lane_size = 6000, search_reach = 256;
    // No record is shorter than an address packet and an end.
    static constexpr size_t most_in_a_lane = (lane_size + search_reach) / 10 + 2;

    struct Known {
        // 0xff for each byte of the head that is not payload, and those bytes.
        alignas(16) std::array<std::byte, SpeShape::longest_described> headers, pattern;
        SpeShape shape;
        unsigned events;
    };
    // A step in the tree of decisions. Its high byte is a node, and its low byte the offset of the
    // record's byte that chooses the next step there. The nodes below `most_shapes` are the leaves,
    // one for each known shape. A leaf leads to itself, so taking too many steps does no harm.
    using Step = uint16_t;

    struct Lane {
        size_t start = 0, at = 0, end = 0;
        SpeRecord *first = nullptr, *out = nullptr;
        uint64_t bad_records = 0, bad_bytes = 0;
    };

    void decode_lanes();
    std::optional<size_t> guess_start(size_t from) const;
    template <size_t count>
    void walk(Lane* lanes);
    const Known& guess_shape(Step step, const std::byte* record) const;
    static bool has_head(const Known& known, const std::byte* record);
    void decode_other(Lane& lane);
    void learn(const SpeShape& shape, const std::byte* record);
    Step grow(const std::vector<uint8_t>& among, unsigned depth);
    unsigned events_of(const SpeShape& shape, const std::byte* record, unsigned by_class) const;

    const unsigned wanted_events_;
    // By the low bits of the events packet.
    std::array<uint16_t, 1 << 11> events_by_bits_{};
    std::vector<Known> known_;
    // 256 for each node.
    std::unique_ptr<Step[]> steps_;
    size_t next_node_ = most_shapes;
    Step root_ = 0;
    unsigned depth_ = 0;

    SpeBytes data_;
    size_t at_ = 0;
    std::unique_ptr<SpeRecord[]> records_;
    std::array<Lane, lane_count> lanes_;
    // The lanes that count, and how many of them next() has returned.
    size_t good_lanes_ = 0, returned_lanes_ = 0;
    // The shapes of the lanes' records that are not among the known ones.
    std::deque<SpeShape> passing_;
    uint64_t bad_records_ = 0;
    uint64_t bad_bytes_ = 0;
};

}  // namespace perfx
