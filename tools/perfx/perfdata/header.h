// SPDX-License-Identifier: GPL-2.0
// All of a perf.data file that is not its records.
#pragma once

#include <map>

#include "model/losses.h"
#include "perfdata/events.h"
#include "perfdata/input.h"

namespace perfx {

// "PERFILE2" on a little-endian machine.
inline constexpr uint64_t file_magic = 0x32454c4946524550;
inline constexpr size_t magic_size = 8;
inline constexpr uint64_t pipe_header_size = 16;
inline constexpr uint64_t file_header_size = 104;
inline constexpr size_t max_events = size_t{1} << 16;
inline constexpr size_t max_event_ids = size_t{1} << 24;
// For all of a recording's sections together.
inline constexpr uint64_t max_feature_bytes = uint64_t{256} << 20;

// perfx's own table of sections, right after the header, which no kill or truncation can spoil:
// the magic, a u32 of flags, a u32 count, and each section's number, offset and size as u64.
namespace early_table {
inline constexpr std::string_view magic = "PERFXTAB";
// The recording was finished, so perf's table has more.
inline constexpr uint32_t superseded = 1;

inline constexpr uint64_t size_for(uint64_t sections) {
    return magic.size() + 8 + 24 * sections;
}
}  // namespace early_table

struct Header {
    bool swapped = false;
    // The events and the features are then among the records.
    bool is_pipe = false;
    // When the file was last written, or 0.
    time_t written = 0;
    // The header's own figures.
    uint64_t data_offset = 0;
    uint64_t data_size = 0;
    // Where the records do end.
    uint64_t data_end = 0;
    // More records are in the files beside this one.
    bool has_thread_files = false;

    // Empty if they are damaged.
    std::vector<RecordedEvent> events;
    // By number. A section that nothing reads is left empty.
    std::map<uint64_t, std::string> features;
};

// Whether these bytes, at least one, start perf.data or something that check_magic() can explain.
bool starts_as_perfs_or_packed(std::string_view start);

// Throws, saying what the input is instead, unless it starts as perf.data does.
void check_magic(const Input& input);

Header read_header(const Input& input, Losses& losses);

}  // namespace perfx
