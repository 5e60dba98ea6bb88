// SPDX-License-Identifier: GPL-2.0
// Sampling inside interrupt handlers.
#pragma once

#include "perfdata/sample.h"
#include "sys/handler_edges.h"

namespace perfx {

// Throws for an event whose samples cannot land inside a handler, by either method.
void check_irq_sampling_event(const Event& event);

// What to say when the PMU's interrupt waits until a handler has returned.
Error overflow_is_no_nmi(const Event& event);

// For a stock kernel, which does not say: samples this thread for a moment with `event`, and
// looks whether the overflows come from an ordinary interrupt's handler.
bool overflows_are_ordinary_irqs(const Event& event);

// The method for a stock kernel. The handlers' entries and exits share each buffer with the
// samples, so a sample is a handler's if it lies between the two.
class HandlerWindows {
public:
    // Adds its two events to `list`.
    HandlerWindows(IrqSelection selection, EventList& list);

    // Once they are open.
    void set_events(std::vector<RecordedEvent> events) { events_ = EventSet(std::move(events)); }

    // Takes each of a buffer's samples in turn. Returns the IRQ if the sample is one to keep.
    std::optional<int> place(size_t buffer, const Record& record);
    bool has_open_handler(size_t buffer) { return !open_[buffer].empty(); }
    // An exit may have been among the lost records.
    void forget(size_t buffer) { open_.erase(buffer); }

private:
    const IrqSelection selection_;
    const Tracefs tracefs_;
    const EdgeDecoder decoder_;
    const size_t first_edge_;
    EventSet events_;
    Sample sample_;
    // By buffer: the IRQs whose handlers are running, innermost last.
    std::map<size_t, std::vector<int>> open_;
};

}  // namespace perfx
