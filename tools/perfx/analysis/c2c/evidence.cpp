// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/evidence.h"

#include <fmt/core.h>
#include <linux/hw_breakpoint.h>

namespace perfx {

bool is_watchpoint(const RecordedEvent& event) {
    return event.attr.type == PERF_TYPE_BREAKPOINT && !event.has_nearby_stores() &&
           (event.attr.bp_type & HW_BREAKPOINT_RW) != 0;
}

LineEvidence evidence_in(const Recording& recording) {
    const std::vector<RecordedEvent>& events = recording.events.all();
    const auto may_have_sources = [](const RecordedEvent& event) {
        const Attr& attr = event.attr;
        if (event.times_accesses())
            return false;
        return event.is_decoded() ||
               (event.has(PERF_SAMPLE_DATA_SRC) &&
                (attr.type == PERF_TYPE_RAW || attr.type >= PERF_TYPE_MAX ||
                 (attr.type != PERF_TYPE_BREAKPOINT && attr.precise_ip != 0)));
    };
    const bool has_sources = std::ranges::any_of(events, may_have_sources),
               has_watchpoints = std::ranges::any_of(events, is_watchpoint);
    // A clock that merely has registers, as for its stacks, was not meant for this.
    if (const auto timed = std::ranges::find_if(events, &RecordedEvent::times_accesses);
        timed != events.end() && (timed->added_fields == 0 || !(has_sources || has_watchpoints)))
        return is_clock(timed->attr) ? LineEvidence::clock : LineEvidence::cycles;
    return has_watchpoints && !has_sources ? LineEvidence::watchpoints : LineEvidence::data_sources;
}

std::string_view name_of(LineEvidence evidence) {
    constexpr auto names =
        std::to_array<std::string_view>({"the hardware's data sources", "accesses timed by a clock",
                                         "accesses timed in cycles", "watchpoints"});
    return names.at(static_cast<size_t>(evidence));
}

std::string_view shown_time_unit(LineEvidence evidence) {
    return evidence == LineEvidence::clock ? "ms" : "Mcycles";
}

std::string time_text(uint64_t weight, LineEvidence evidence) {
    return fmt::format("{:.1f} {}", static_cast<double>(weight) * shown_time_scale,
                       shown_time_unit(evidence));
}

}  // namespace perfx
