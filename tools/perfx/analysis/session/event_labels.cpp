// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/event_labels.h"

#include <fmt/core.h>
#include <linux/hw_breakpoint.h>

#include "model/event_names.h"

namespace perfx {
namespace {

std::string pmu_name(uint64_t type, const Features& features) {
    for (const auto& [name, number] : features.pmu_types) {
        if (number == type)
            return name;
    }
    return fmt::format("pmu{}", type);
}

std::string generic_name(uint32_t type, uint64_t config) {
    for (const GenericEvent& event : generic_events()) {
        if (event.type == type && event.config == config)
            return std::string(event.name);
    }
    for (const std::string& name : cache_event_names()) {
        const auto event = find_generic_event(name);
        if (event && event->type == type && event->config == config)
            return name;
    }
    return "";
}

std::string name_without_modifiers(const Attr& attr, const Features& features) {
    if (attr.type == PERF_TYPE_TRACEPOINT)
        return fmt::format("tracepoint:{}", attr.config);
    if (attr.type == PERF_TYPE_RAW)
        return fmt::format("raw {:#x}", attr.config);
    if (attr.type == PERF_TYPE_BREAKPOINT)
        return fmt::format("mem:{:#x}:{}{}{}", attr.bp_addr,
                           (attr.bp_type & HW_BREAKPOINT_R) != 0 ? "r" : "",
                           (attr.bp_type & HW_BREAKPOINT_W) != 0 ? "w" : "",
                           (attr.bp_type & HW_BREAKPOINT_X) != 0 ? "x" : "");
    // On a machine with two kinds of core, the upper half says which.
    const std::string name = generic_name(attr.type, attr.config & PERF_HW_EVENT_MASK);
    if (name.empty())
        return fmt::format("{}/config={:#x}/", pmu_name(attr.type, features), attr.config);
    const uint64_t pmu = attr.config >> PERF_PMU_TYPE_SHIFT;
    return pmu == 0 ? name : fmt::format("{}/{}/", pmu_name(pmu, features), name);
}

}  // namespace

std::string label_of(const RecordedEvent& event, const Features& features) {
    if (!event.name.empty())
        return event.name;
    const Attr& attr = event.attr;
    std::string modifiers;
    if (attr.exclude_kernel || attr.exclude_user || attr.exclude_hv)
        modifiers = fmt::format("{}{}{}", attr.exclude_kernel ? "" : "k",
                                attr.exclude_user ? "" : "u", attr.exclude_hv ? "" : "h");
    modifiers.append(attr.precise_ip, 'p');
    if (attr.exclude_host)
        modifiers += 'G';
    return name_without_modifiers(attr, features) + (modifiers.empty() ? "" : ":") + modifiers;
}

}  // namespace perfx
