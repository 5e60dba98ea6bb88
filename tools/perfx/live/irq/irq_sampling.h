// SPDX-License-Identifier: GPL-2.0
// Sampling inside interrupt handlers.
#pragma once

#include "live/irq/handler_edges.h"
#include "live/irq/handler_sampling.h"
#include "perfdata/sample.h"

namespace perfx {

// Throws for an event whose samples cannot land in all of `selection`, by any method.
void check_irq_sampling_event(const Event& event, const IrqSelection& selection);

// What to say when the PMU's interrupt waits until a handler has returned.
Error overflow_is_no_nmi(const Event& event);

// For a stock kernel, which does not say: samples this thread for a moment with `event`, and
// looks whether the overflows come from an ordinary interrupt's handler.
bool overflows_are_ordinary_irqs(const Event& event);

// The tracepoint method. The handlers' entries and exits share each buffer with the samples, so a
// sample is a handler's if it lies between the two.
class HandlerWindows : public HandlerSampling {
public:
    HandlerWindows(IrqSelection selection, SamplingNeeds needs)
        : selection_(std::move(selection)), needs_(std::move(needs)) {}

    void add_events(EventList& list) override;
    void connect(const EventList& /*list*/, Samplers& samplers) override {
        events_ = EventSet(samplers.events());
    }

    std::optional<int> source_of_record(size_t buffer, const Record& record) override;
    bool has_open_handler(size_t buffer) { return !open_[buffer].empty(); }
    // An exit may have been among the lost records.
    void forget(size_t buffer) override { open_.erase(buffer); }

private:
    struct Open {
        int source;
        // On a real-time kernel, others run while a softirq is open.
        int task;
        uint64_t start;
        // The time of the calls that have interrupted it.
        uint64_t interrupted = 0;
    };

    void end_call(size_t buffer, std::vector<Open>& open);
    std::optional<int> source_of_sample(const std::vector<Open>& open, size_t event) const;

    const IrqSelection selection_;
    const SamplingNeeds needs_;
    // For each of the user's events: its samples are taken from inside an interrupt of their own.
    std::vector<bool> by_interrupt_;
    std::optional<HandlerEdges> edges_;
    // Each selected thread's source.
    std::map<int, int> threads_;
    size_t first_edge_ = 0;
    EventSet events_;
    Sample sample_;
    // By buffer: the IRQs whose handlers are running, innermost last.
    std::map<size_t, std::vector<Open>> open_;
};

}  // namespace perfx
