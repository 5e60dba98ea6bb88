// SPDX-License-Identifier: GPL-2.0
// All of a perf.data file that is not its records.
#pragma once

#include <map>

#include "perfdata/events.h"
#include "perfdata/input.h"
#include "perfdata/losses.h"

namespace perfx {

inline constexpr size_t magic_size = 8;
inline constexpr size_t max_events = size_t{1} << 16;
inline constexpr size_t max_event_ids = size_t{1} << 24;
// For all of a recording's sections together.
inline constexpr uint64_t max_feature_bytes = uint64_t{256} << 20;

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

// Throws, saying what the input is instead, unless it starts as perf.data does.
void check_magic(const Input& input);

Header read_header(const Input& input, Losses& losses);

}  // namespace perfx
