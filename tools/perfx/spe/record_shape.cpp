// SPDX-License-Identifier: GPL-2.0
#include "spe/record_shape.h"

#include <algorithm>

namespace perfx {
namespace {

using Kind = SpePacket::Kind;

// A zeroed block reads as padding, and would join the start of one record to the end of another.
constexpr size_t most_padding_inside = 255;
// Several times what any core writes. In damage, each byte can start a walk over this many.
constexpr size_t most_packets = 64;

std::optional<SpeShape::Field> field_of(const SpePacket& packet) {
    const auto nth = [&](SpeShape::Field first, unsigned count) {
        return packet.index < count ? std::optional(SpeShape::Field{first + packet.index})
                                    : std::nullopt;
    };
    switch (packet.kind) {
    case Kind::address:
        return nth(SpeShape::pc, 4);
    case Kind::counter:
        return nth(SpeShape::total_latency, 3);
    case Kind::context:
        return SpeShape::context;
    case Kind::operation:
        return SpeShape::operation;
    case Kind::events:
        return SpeShape::events;
    case Kind::source:
        return SpeShape::source;
    default:
        return std::nullopt;
    }
}

// False if the record has that field already.
bool add_field(const SpePacket& packet, size_t end, SpeShape& shape) {
    const auto field = field_of(packet);
    if (!field)
        return true;
    // There is a context register for each of two exception levels. As in perf, the last counts.
    if (shape.has(*field) && *field != SpeShape::context)
        return false;
    shape.offsets[*field] = static_cast<uint16_t>(end - packet.payload_size);
    shape.masks[*field] = UINT64_MAX >> (64 - 8 * packet.payload_size);
    if (*field == SpeShape::operation)
        shape.operation_class = packet.index;
    return true;
}

// Payload often passes for one or two packets, but hardly for these together.
bool is_convincing(const std::optional<SpeShape>& shape) {
    return shape && (shape->has(SpeShape::operation) || shape->has(SpeShape::events));
}

}  // namespace

std::optional<SpeShape> SpeBytes::shape_at(size_t at) const {
    const Bytes record = bytes.subspan(at, std::min(bytes.size() - at, SpeShape::longest));
    SpeShape shape;
    size_t packets = 0;
    for (size_t next = 0; next < record.size() && next - shape.head_size <= most_padding_inside;) {
        if (record[next] == spe::padding_header) {
            shape.is_described &= next < SpeShape::longest_described;
            if (shape.is_described)
                shape.headers[next] = std::byte{0xff};
            next++;
            continue;
        }
        const SpePacket packet = read_spe_packet(record.subspan(next), offset + at + next);
        const size_t end = next + packet.size;
        packets += packet.kind != Kind::padding ? 1 : 0;
        if (packet.kind == Kind::bad || packets > most_packets || !add_field(packet, end, shape))
            break;
        shape.is_described &= end <= SpeShape::longest_described && packet.kind != Kind::padding;
        if (shape.is_described)
            std::fill_n(&shape.headers[next], packet.size - packet.payload_size, std::byte{0xff});
        if (packet.kind == Kind::end || packet.kind == Kind::timestamp) {
            shape.size = static_cast<uint16_t>(end);
            shape.has_timestamp = packet.kind == Kind::timestamp;
            return shape.has(SpeShape::pc) ? std::optional(shape) : std::nullopt;
        }
        if (packet.kind != Kind::padding)
            shape.head_size = static_cast<uint16_t>(end);
        next = end;
    }
    return std::nullopt;
}

size_t SpeBytes::skip_padding(size_t at) const {
    while (at < bytes.size()) {
        const std::byte* const first = bytes.data();
        while (at + 16 < bytes.size() &&
               (spe::word_at(first + at) | spe::word_at(first + at + 8)) == 0)
            at += 16;
        while (at + 1 < bytes.size() && first[at] == spe::padding_header)
            at++;
        const SpePacket packet = read_spe_packet(bytes.subspan(at), offset + at);
        if (packet.kind != Kind::padding)
            break;
        at += packet.size;
    }
    return at;
}

// A record follows the end of another. If that end is what was damaged, most cores' records can
// still be told by starting with the instruction's address.
size_t SpeBytes::next_record(size_t at) const {
    for (; at < bytes.size(); at++) {
        const bool follows_an_end =
            (at >= 1 && bytes[at - 1] == spe::end_header) ||
            (at >= spe::timestamp_size && bytes[at - spe::timestamp_size] == spe::timestamp_header);
        if (!follows_an_end && bytes[at] != spe::pc_header)
            continue;
        const size_t start = skip_padding(at);
        if (start < bytes.size() && is_convincing(shape_at(start)))
            return start;
        // What alignment packets skip can look like ends, and each would walk this padding again.
        if (start - at > most_padding_inside)
            at = start - most_padding_inside;
    }
    return bytes.size();
}

// The first record may be only the end of one, but the packets after it are then in step.
std::optional<size_t> SpeBytes::find_boundary() const {
    constexpr int records_in_a_run = 3;
    for (size_t first = next_record(0); first < bytes.size(); first = next_record(first + 1)) {
        size_t at = first;
        for (int found = 1; at < bytes.size(); found++) {
            const auto shape = shape_at(at);
            if (!shape || !is_convincing(shape))
                break;
            if (found == records_in_a_run)
                return at;
            at = skip_padding(at + shape->size);
        }
    }
    return std::nullopt;
}

}  // namespace perfx
