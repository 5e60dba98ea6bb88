// SPDX-License-Identifier: GPL-2.0
// Pass 1 of a recording's SPE data. It does not change afterwards, so threads can share it.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/session/spe_switches.h"
#include "perfdata/recording.h"
#include "spe/itrace.h"
#include "spe/sources.h"

namespace perfx {

class History;

// From the counter that timestamps are on, to the recording's clock. See perf_event_mmap_page.
struct CounterClock {
    uint64_t time_of(uint64_t counter) const {
        counter = origin + ((counter - origin) & mask);
        return zero + (counter >> shift) * multiplier +
               ((counter & ((uint64_t{1} << shift) - 1)) * multiplier >> shift);
    }

    uint64_t shift = 0;
    uint64_t multiplier = 0;
    uint64_t zero = 0;
    uint64_t origin = 0;
    uint64_t mask = UINT64_MAX;
};

// From a TIME_CONV record. Nothing if it makes no sense.
std::optional<CounterClock> read_counter_clock(const Record& record);

class SpeTrace {
public:
    // Nothing if the recording has no SPE data. Otherwise it adds the events that `itrace` picks
    // to the recording, and the chunks that their samples come from.
    static std::optional<SpeTrace> open(Recording& recording, const Itrace& itrace, unsigned jobs);

    const Itrace& itrace() const { return itrace_; }
    // Without it, timestamps mean nothing.
    const std::optional<CounterClock>& clock() const { return clock_; }
    const ContextSwitches& switches() const { return switches_; }
    // A context packet has the thread's id in the first PID namespace, and every other record has
    // its id in the recorder's. This reads a part of the trace, to tell whether the two differ.
    bool has_foreign_contexts(const Recording& recording, const History& history) const;
    // -1 is any CPU.
    uint64_t midr_of(int cpu) const;
    // Whether there is a table of data sources for each.
    bool knows_its_cores() const;
    // Empty if it is unknown, or differs between the CPUs.
    std::string_view name_of_source(uint64_t number) const;
    // The index in the recording's events of the first that was added. The others follow it.
    uint32_t first_event() const { return first_event_; }
    // With a period for `instructions`: how many records of its CPU come before the chunk.
    uint64_t records_before(const Chunk& chunk) const;

private:
    explicit SpeTrace(const Itrace& itrace) : itrace_(itrace) {}

    void read_metadata(const Record& record);
    void add_events(Recording& recording);
    void count_records(const Recording& recording, size_t first_chunk, unsigned jobs);

    Itrace itrace_;
    uint64_t pmu_type_ = 0;
    std::optional<CounterClock> clock_;
    ContextSwitches switches_;
    std::map<int, uint64_t> midrs_;
    uint64_t usual_midr_ = 0;
    uint32_t first_event_ = 0;
    // By the chunk's stream and offset.
    std::map<std::pair<uint32_t, uint64_t>, uint64_t> records_before_;
};

}  // namespace perfx
