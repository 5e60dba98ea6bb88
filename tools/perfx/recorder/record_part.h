// SPDX-License-Identifier: GPL-2.0
// What the recorder keeps for one of its files. With --switch-output it starts afresh for each, so
// its memory does not grow with the run.
#pragma once

#include "recorder/name_keeper.h"
#include "recorder/page_snapshot.h"

namespace perfx {

struct RecordPart {
    RecordPart(const RecordConfig& config, const RecordOutput& output,
               std::vector<RecordedEvent> events, bool has_trace)
        : names(config, output, std::move(events), has_trace) {}

    NameKeeper names;
    std::optional<PageSnapshot> snapshot;
    Features features;
    // It is being told of what the refiner knows already.
    bool is_catching_up = false;
};

// The kernel's code, which takes long to find out and seldom changes.
struct KernelDescription {
    std::string records;
    // It holds while these two stay the same.
    std::vector<std::string> modules;
    uint64_t code_changes = 0;
};

}  // namespace perfx
