// SPDX-License-Identifier: GPL-2.0
// The tracepoints that bracket hard handlers, softirqs and x86's vectors, on any kernel.
#pragma once

#include "live/events/trace_fields.h"
#include "live/irq/irq_pairing.h"
#include "model/event.h"

namespace perfx {

struct EdgeNeeds {
    // Also what can interrupt the selected sources, so that it can be left out of them.
    bool interrupters = true;
    // When softirqs are raised.
    bool raises = false;
    // Context switches: those of the selected threads, and all if softirqs can be preempted here.
    bool switches = false;
};

class HandlerEdges {
public:
    HandlerEdges(const Tracefs& tracefs, const IrqSelection& selection, const EdgeNeeds& needs);

    // Filtered on the selection, if that can be done.
    const std::vector<Event>& events() const { return events_; }
    // Only the selected IRQs' handlers write samples.
    bool filters_irqs() const { return filters_irqs_; }
    // Interrupts are on when it fires, so others can see it counted before its sample is written.
    bool can_be_overtaken(size_t index) const;

    // Sets what a payload tells of `edge`, and returns which of events() it is of.
    size_t decode(Bytes payload, HandlerEdge& edge) const;
    // The handler is an NMI's, which lands inside others and is no part of them.
    bool is_in_nmi(Bytes payload) const;

private:
    struct Tracepoint {
        uint64_t id;
        HandlerEdge::Kind kind;
        // Without a `number`, the whole source.
        int source;
        std::optional<TraceField> number, name, result;
    };

    void add(const Tracefs& tracefs, const std::string& name, HandlerEdge::Kind kind, int source,
             const char* number, const std::string& filter = {});
    void add_vector(const Tracefs& tracefs, int number, bool is_selected);

    std::vector<Event> events_;
    std::vector<Tracepoint> tracepoints_;
    bool filters_irqs_ = false;
    TraceField flags_, task_;
};

}  // namespace perfx
