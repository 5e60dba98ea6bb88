// SPDX-License-Identifier: GPL-2.0
// A recording's memory accesses one by one, in order of time.
#pragma once

#include "analysis/session/selection.h"

namespace perfx {

struct Access {
    const RecordedEvent* event;
    int pid;
    int tid;
    uint64_t ip;
    // Where the instruction is. Each is null if it is unknown.
    const Binary* binary;
    const Symbol* symbol;
    uint64_t address;
    uint64_t physical_address;
    uint64_t page_size;
    uint64_t weight;
    uint64_t data_source;
};

// Calls `visit` for each sample that the selection picks, one call at a time. Returns the losses of
// both passes, among which `with_physical` counts the unresolved physical addresses.
Losses list_accesses(const Session& session, const Selection& selection, bool with_physical,
                     const std::function<void(const Access&)>& visit);

}  // namespace perfx
