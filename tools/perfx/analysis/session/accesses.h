// SPDX-License-Identifier: GPL-2.0
// Which samples are memory accesses, and which events give latencies.
//
// IBS samples every kind of operation, and gives a latency only for a load that missed L1. On some
// Intel cores the loads need a leader, mem-loads-aux, whose own samples can have an address and are
// no accesses. A memory view leaves out all that is no access, and the stores near timed accesses,
// which stand for no time.
#pragma once

#include <functional>
#include <vector>

#include "perfdata/recording.h"
#include "perfdata/sample.h"

namespace perfx {

// Which of an event's samples are accesses.
enum class Accesses : uint8_t { all, some, none };

Accesses accesses_of(const RecordedEvent& event);

// For a sample of an event that has `some`. Not every PMU says what kind of access it was.
inline bool shows_an_access(const Sample& sample) {
    constexpr uint64_t operations = PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE | PERF_MEM_OP_PFETCH;
    return ((sample.data_src & operations) | sample.addr | sample.phys_addr | sample.weight) != 0;
}

// By the event's index, whether any of its samples has a weight. Those of most Intel cores' stores
// have the field, and it is always 0. This reads the recording until the answer is known.
std::vector<bool> find_weighted_events(const Recording& recording, unsigned jobs);

class Session;

// For one thread: what turns a recorded sample's registers into its access, as the recorder would
// have. It is empty unless some event has added fields.
std::function<void(Sample&)> access_refiner(const Session& session);

}  // namespace perfx
