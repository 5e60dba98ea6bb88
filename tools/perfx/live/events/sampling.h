// SPDX-License-Identifier: GPL-2.0
// Turns events that would count into events that sample.
#pragma once

#include <ctime>
#include <optional>

#include "live/events/stack_copies.h"
#include "live/host/target.h"

namespace perfx {

struct SamplingOptions {
    // At most one. Without either, each event has perf's default.
    std::optional<uint64_t> period;
    std::optional<uint64_t> frequency;
    // Fail if the frequency is above the kernel's limit, instead of lowering it.
    bool strict_frequency = false;
    // The events for which can_vary_period() holds put their period in each sample.
    bool varies_periods = false;

    // PERF_SAMPLE_*, beyond the address, the thread and the time.
    uint64_t fields = 0;
    CallGraphMode call_graph;
    // The size that the rings have turned out to have, or 0. See stack_copies.h.
    size_t ring_bytes = 0;
    bool kernel_frames = true;
    bool user_frames = true;
    // The events that can_time_accesses() bring their registers, in the kernel too with the second.
    bool times_accesses = false;
    bool reads_kernel_code = false;

    // Masks of the registers that the user wants in the recording.
    uint64_t user_registers = 0;
    uint64_t interrupt_registers = 0;
    // The kernel then tells each thread's count when that exits.
    bool counts_threads = false;
    bool switch_events = false;
    std::optional<clockid_t> clock;
};

// kernel.perf_event_max_sample_rate, which the kernel lowers by itself when sampling is slow.
uint64_t max_frequency();
// kernel.perf_event_max_stack.
uint16_t max_frames();

// Whether a timer or a PMU takes the event's samples, with a period that has room to vary. A
// tracepoint's or a breakpoint's samples could not say what they stand for.
bool can_vary_period(const Event& event);

// Sets every attr in `list`. With `own_tracker`, a dummy event joins it to collect the records of
// threads and mappings; else that is the first event's job. Returns what to tell the user.
std::vector<std::string> configure_sampling(EventList& list, const SamplingOptions& options,
                                            const Target& target, bool own_tracker);

// Whether some event has that PERF_SAMPLE_* field.
bool any_samples(const EventList& list, uint64_t field);

// Where a sample's time is, in every event that configure_sampling() has set.
size_t sample_time_offset(const Attr& attr);
// The same for its period, if it has one.
size_t sample_period_offset(const Attr& attr);

}  // namespace perfx
