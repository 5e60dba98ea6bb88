// SPDX-License-Identifier: GPL-2.0
// From an event's name to its open descriptors and rings: perf's grammar, the PMUs in sysfs, the
// fallbacks of opening, and why the kernel refused. This header turns names into events.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "live/events/event_syntax.h"
#include "live/events/pmu.h"
#include "live/host/tracefs.h"
#include "model/event.h"

namespace perfx {

// Turns the arguments of -e into this machine's events.
class EventParser {
public:
    void parse(std::string_view text, EventList& list);

    const Pmus& pmus() const { return pmus_; }

private:
    // The events that one name stands for. Their rows count from 0.
    using Events = std::vector<Event>;

    Events resolve(const EventSyntax& syntax);
    Event breakpoint(const EventSyntax& syntax) const;
    Events generic(const EventSyntax& syntax) const;
    // `alias` is empty if the event's name is that of the PMUs.
    Events on_pmus(const EventSyntax& syntax, const std::vector<const Pmu*>& pmus,
                   std::string_view alias) const;
    Events tracepoints(const EventSyntax& syntax);
    Events aliases(const EventSyntax& syntax, std::string_view name) const;
    Events libpfm(const EventSyntax& syntax) const;
    void refuse_if_vendors(const EventSyntax& syntax, std::string_view name) const;
    [[noreturn]] void refuse(const EventSyntax& syntax);

    void finish(const EventSyntax& syntax, const Pmu* pmu, Event& event) const;
    bool hybrid() const { return pmus_.cores().size() > 1; }
    const Tracefs& tracefs();

    Pmus pmus_;
    std::optional<Tracefs> tracefs_;
    std::string_view text_;
};

}  // namespace perfx
