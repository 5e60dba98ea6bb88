// SPDX-License-Identifier: GPL-2.0
// The two tracepoints that bracket every hard interrupt handler, on any kernel.
#pragma once

#include <array>
#include <memory>

#include "base/bytes.h"
#include "sys/event.h"
#include "sys/irq_pairing.h"
#include "sys/tracefs.h"

struct tep_event;
struct tep_format_field;
struct tep_handle;

namespace perfx {

// The entry and the exit, filtered on `selection` if the kernel would take that long a filter.
std::array<Event, 2> edge_events(const Tracefs& tracefs, const IrqSelection& selection);

// Reads their payloads by their formats.
class EdgeDecoder {
public:
    explicit EdgeDecoder(const Tracefs& tracefs);

    void decode(Bytes payload, HandlerEdge& edge) const;
    // The handler is an NMI's, which lands inside others and is no part of them.
    bool is_in_nmi(Bytes payload) const;

private:
    tep_event* parse(const Tracefs& tracefs, const char* name);
    uint64_t number(const tep_format_field* field, Bytes payload) const;

    std::unique_ptr<tep_handle, void (*)(tep_handle*)> tep_;
    int entry_id_ = 0;
    tep_format_field* type_;
    tep_format_field* flags_;
    tep_format_field* entry_irq_;
    tep_format_field* exit_irq_;
    tep_format_field* handler_;
};

}  // namespace perfx
