// SPDX-License-Identifier: GPL-2.0
// The numbers of perf.data, and how one record is delimited.
#pragma once

#include <compare>
#include <cstdint>
#include <linux/perf_event.h>
#include <string_view>

#include "base/bytes.h"

namespace perfx {

// Those that <linux/perf_event.h> lacks, as they are perf's, simpleperf's or too new.
namespace record_type {
inline constexpr uint32_t callchain_deferred = 22;
inline constexpr uint32_t first_of_tools = 64;
inline constexpr uint32_t attr = 64;
inline constexpr uint32_t event_type = 65;
inline constexpr uint32_t tracing_data = 66;
inline constexpr uint32_t build_id = 67;
inline constexpr uint32_t finished_round = 68;
inline constexpr uint32_t auxtrace_info = 70;
inline constexpr uint32_t auxtrace = 71;
inline constexpr uint32_t event_update = 78;
inline constexpr uint32_t time_conv = 79;
inline constexpr uint32_t feature = 80;
inline constexpr uint32_t compressed = 81;
inline constexpr uint32_t finished_init = 82;
inline constexpr uint32_t compressed2 = 83;
inline constexpr uint32_t first_of_simpleperf = 32769;
inline constexpr uint32_t simpleperf_kallsyms = 32769;
inline constexpr uint32_t simpleperf_event_id = 32774;
inline constexpr uint32_t simpleperf_tracing_data = 32777;
inline constexpr uint32_t last_of_simpleperf = 32778;
}  // namespace record_type

inline constexpr size_t record_header_size = 8;
inline constexpr size_t max_record_size = UINT16_MAX;

// What a well-formed record of one type looks like.
struct RecordShape {
    enum class Tail { none, name, any };

    uint32_t type;
    std::string_view name;
    // With the header, and before the kernel's sample_id.
    uint16_t fixed_size;
    Tail tail;
};

// Null for a type that we do not know.
const RecordShape* shape_of(uint32_t type);

struct Record {
    uint32_t type = 0;
    uint16_t misc = 0;
    // With the header.
    uint16_t size = 0;
    // From its start to the next record's: more than `size` if bulk data follows.
    uint64_t length = 0;
    // Its `size` bytes, or fewer if the data ends first.
    Bytes bytes;
    bool swapped = false;

    bool is_whole() const { return size >= record_header_size && bytes.size() == size; }
    bool is_from_kernel() const { return type < record_type::first_of_tools; }
    bool is_compressed() const {
        return type == record_type::compressed || type == record_type::compressed2;
    }
    ByteReader body() const { return ByteReader(bytes.subspan(record_header_size), swapped); }
};

// perfx's own section starts with this, and so does each record that has a piece of it in a pipe.
inline constexpr std::string_view extras_magic = "PERFXEXT";

inline bool has_piece_of_extras(const Record& record) {
    return record.type == record_type::event_type &&
           text_of(record.bytes).substr(record_header_size).starts_with(extras_magic);
}

// `all` starts with the record. It goes by value, so that the caller's can stay in registers.
Record with_bulk_data(Record record, Bytes all);

// The record at the start of `bytes`, which holds at least a header.
inline Record record_at(Bytes bytes, bool swapped) {
    Record record;
    record.type = load<uint32_t>(bytes.data(), swapped);
    record.misc = load<uint16_t>(bytes.data() + 4, swapped);
    record.length = record.size = load<uint16_t>(bytes.data() + 6, swapped);
    record.bytes = bytes.first(std::min<size_t>(record.size, bytes.size()));
    record.swapped = swapped;
    if (!record.is_from_kernel()) [[unlikely]]
        return with_bulk_data(record, bytes);
    return record;
}

// The order in which things happened. Clocks can be coarse, so the position in the recording
// breaks ties; it alone counts in a recording without times.
struct Moment {
    uint64_t time = 0;
    uint64_t position = 0;

    // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that <=> is compared with for one
    friend auto operator<=>(const Moment&, const Moment&) = default;
};

inline constexpr Moment end_of_time = {UINT64_MAX, UINT64_MAX};

}  // namespace perfx
