// SPDX-License-Identifier: GPL-2.0
// Where the fields of an SPE record are, and where records begin.
#pragma once

#include <array>
#include <optional>

#include "spe/packet.h"

namespace perfx {

// Records with the same headers at the same offsets have one shape.
struct SpeShape {
    enum Field : size_t {
        pc,
        target,
        virtual_address,
        physical_address,
        total_latency,
        issue_latency,
        translation_latency,
        context,
        operation,
        events,
        source,
        field_count,
    };
    // The part of a record that `headers` can describe.
    static constexpr size_t longest_described = 128;
    // The architecture's limit.
    static constexpr size_t longest = 2048;

    bool has(Field field) const { return masks[field] != 0; }
    // 0 if it is absent. It reads eight bytes, whatever the field's size.
    uint64_t read(Field field, const std::byte* record) const {
        return spe::word_at(record + offsets[field]) & masks[field];
    }

    std::array<uint64_t, field_count> masks{};
    std::array<uint16_t, field_count> offsets{};
    unsigned operation_class = spe::other_class;
    // Up to the padding before the packet that ends it, and in all.
    uint16_t head_size = 0;
    uint16_t size = 0;
    bool has_timestamp = false;
    // It is short enough, and has no alignment packet, whose size depends on its offset.
    bool is_described = true;
    // 0xff for each byte that is not payload.
    alignas(16) std::array<std::byte, longest_described> headers{};
};

// A stretch of a trace buffer.
struct SpeBytes {
    Bytes bytes;
    // Of its start, in the buffer.
    uint64_t offset = 0;

    // Nothing if there is a bad packet, a packet twice, no instruction address or no end.
    std::optional<SpeShape> shape_at(size_t at) const;
    size_t skip_padding(size_t at) const;
    // The first offset from `at` on where a whole record is likely to start, or the end.
    size_t next_record(size_t at) const;
    // An offset between two records, found with no knowledge of what came before the stretch.
    std::optional<size_t> find_boundary() const;
};

}  // namespace perfx
