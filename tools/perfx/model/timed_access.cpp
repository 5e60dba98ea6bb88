// SPDX-License-Identifier: GPL-2.0
#include "model/timed_access.h"

namespace perfx {

std::string_view name_of(Finding finding) {
    switch (finding) {
    case Finding::no_access:
        return "no access";
    case Finding::exact:
        return "exact";
    case Finding::inferred_next:
        return "inferred, next round";
    case Finding::inferred_from_memory:
        return "inferred, from memory";
    case Finding::inferred_path:
        return "inferred, likely path";
    case Finding::overwritten:
        return "unresolved, overwritten";
    case Finding::unknown_segment:
        return "unresolved, thread-local";
    case Finding::vector:
        return "unresolved, vector";
    case Finding::several_paths:
        return "unresolved, several paths";
    case Finding::unreadable_code:
        return "unresolved, unreadable code";
    case Finding::not_examined:
        return "unresolved, not examined";
    }
    return "unresolved";
}

bool can_time_accesses(const Attr& attr) {
    // The upper half names one of a hybrid machine's PMUs. A precise event's registers are not
    // those of an interrupt.
    return is_clock(attr) || (attr.type == PERF_TYPE_HARDWARE && attr.precise_ip == 0 &&
                              (attr.config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_CPU_CYCLES);
}

}  // namespace perfx
