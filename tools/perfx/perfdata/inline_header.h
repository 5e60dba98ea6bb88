// SPDX-License-Identifier: GPL-2.0
// What belongs in the header and comes as records: all of it in a pipe, and a little in a file.
#pragma once

#include "perfdata/recording.h"

namespace perfx {

struct InlineHeader {
    // These two start as the header's.
    std::vector<RecordedEvent> events;
    std::map<uint64_t, std::string> features;

    std::vector<BuildIdRecord> build_ids;
    std::map<uint64_t, std::string> names_by_id;
    std::map<uint64_t, std::string> names_by_config;
    std::string kallsyms;

    // Adds the rest to the parsed `features`, and names the events from all that is known.
    void complete(Features& parsed);
};

InlineHeader read_inline_header(const Recording& recording, const std::vector<KeptRecord>& records,
                                Losses& losses);

}  // namespace perfx
