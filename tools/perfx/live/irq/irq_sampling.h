// SPDX-License-Identifier: GPL-2.0
// Sampling inside interrupt handlers.
#pragma once

#include "live/irq/handler_edges.h"
#include "perfdata/sample.h"

namespace perfx {

// Throws for an event whose samples cannot land in all of `selection`, by either method.
void check_irq_sampling_event(const Event& event, const IrqSelection& selection);

// What to say when the PMU's interrupt waits until a handler has returned.
Error overflow_is_no_nmi(const Event& event);

// For a stock kernel, which does not say: samples this thread for a moment with `event`, and
// looks whether the overflows come from an ordinary interrupt's handler.
bool overflows_are_ordinary_irqs(const Event& event);

// The method for a stock kernel. The handlers' entries and exits share each buffer with the
// samples, so a sample is a handler's if it lies between the two.
class HandlerWindows {
public:
    // Adds its events to `list`. Without `has_nmis`, the PMU's overflows are ordinary interrupts.
    HandlerWindows(IrqSelection selection, EventList& list, bool has_nmis = true);

    // Once they are open.
    void set_events(std::vector<RecordedEvent> events) { events_ = EventSet(std::move(events)); }

    // Takes each of a buffer's samples in turn. Returns the IRQ if the sample is one to keep.
    std::optional<int> source_of_record(size_t buffer, const Record& record);
    bool has_open_handler(size_t buffer) { return !open_[buffer].empty(); }
    // An exit may have been among the lost records.
    void forget(size_t buffer) { open_.erase(buffer); }

private:
    struct Open {
        int source;
        // On a real-time kernel, others run while a softirq is open.
        int task;
    };

    std::optional<int> source_of_sample(const std::vector<Open>& open, size_t event) const;

    const IrqSelection selection_;
    // For each of the user's events: its samples are taken from inside an interrupt of their own.
    const std::vector<bool> by_interrupt_;
    const HandlerEdges edges_;
    // Each selected thread's source.
    std::map<int, int> threads_;
    const size_t first_edge_;
    EventSet events_;
    Sample sample_;
    // By buffer: the IRQs whose handlers are running, innermost last.
    std::map<size_t, std::vector<Open>> open_;
};

}  // namespace perfx
