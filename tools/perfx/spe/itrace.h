// SPDX-License-Identifier: GPL-2.0
// The events that SPE records are turned into, and --itrace, which chooses among them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "spe/packet.h"

namespace perfx {

struct SpeEvent {
    std::string_view name;
    // In --itrace.
    char letter;
    // A record is of this event if it has this bit in its events packet, or is of this class.
    uint64_t happened;
    int operation_class = -1;
};

// In perf's order. A set of them has a bit for each.
inline constexpr auto spe_events = std::to_array<SpeEvent>({
    {"l1d-miss", 'f', spe::l1_miss},
    {"l1d-access", 'f', spe::l1_access},
    {"llc-miss", 'm', spe::llc_miss},
    {"llc-access", 'm', spe::llc_access},
    {"tlb-miss", 't', spe::tlb_miss},
    {"tlb-access", 't', spe::tlb_access},
    {"branch", 'b', 0, spe::branch_class},
    {"remote-access", 'a', spe::remote_access},
    {"memory", 'M', 0, spe::memory_class},
    {"instructions", 'i', 0},
});

struct Itrace {
    // Every record is one.
    static constexpr unsigned instructions = 1U << (spe_events.size() - 1);

    // As after --itrace=; "" is everything.
    static Itrace parse(std::string_view text);
    static Itrace memory_only() { return parse("M"); }
    // The events that have data addresses.
    static Itrace accesses() { return parse("fmtaM"); }
    static Itrace nothing() { return {0}; }

    unsigned events = (1U << spe_events.size()) - 1;
    // Of each CPU's records, only one in this many is an `instructions` sample.
    uint64_t period = 1;
};

}  // namespace perfx
