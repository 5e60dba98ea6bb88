// SPDX-License-Identifier: GPL-2.0
#include "live/events/hybrid.h"

#include <array>
#include <sched.h>

#include "live/events/event_terms.h"
#include "model/event_names.h"

namespace perfx {
namespace {

struct ArmEquivalent {
    std::string_view generic;
    // The architecture's name. A PMU has it in sysfs only if the core implements it.
    std::string_view alias;
};

// Of two rows for one generic event, the first that the PMU has is taken.
constexpr auto arm_equivalents = std::to_array<ArmEquivalent>({
    {"cycles", "cpu_cycles"},
    {"instructions", "inst_retired"},
    {"cache-references", "l1d_cache"},
    {"cache-misses", "l1d_cache_refill"},
    {"branches", "br_retired"},
    {"branches", "pc_write_retired"},
    {"branch-misses", "br_mis_pred"},
    {"bus-cycles", "bus_cycles"},
    {"stalled-cycles-frontend", "stall_frontend"},
    {"stalled-cycles-backend", "stall_backend"},
    {"L1-dcache-loads", "l1d_cache"},
    {"L1-dcache-load-misses", "l1d_cache_refill"},
    {"L1-icache-loads", "l1i_cache"},
    {"L1-icache-load-misses", "l1i_cache_refill"},
    {"dTLB-loads", "l1d_tlb"},
    {"dTLB-load-misses", "l1d_tlb_refill"},
    {"iTLB-loads", "l1i_tlb"},
    {"iTLB-load-misses", "l1i_tlb_refill"},
    {"LLC-loads", "ll_cache_rd"},
    {"LLC-load-misses", "ll_cache_miss_rd"},
    {"branch-loads", "br_pred"},
    {"branch-load-misses", "br_mis_pred"},
});

bool is_generic_hardware(const Attr& attr) {
    return attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
}

}  // namespace

bool has_extended_type(const Attr& attr) {
    return is_generic_hardware(attr) && attr.config >> PERF_PMU_TYPE_SHIFT != 0;
}

std::optional<Attr> without_extended_type(const Attr& attr) {
    const Pmus pmus;
    const Pmu* pmu = pmus.with_type(static_cast<uint32_t>(attr.config >> PERF_PMU_TYPE_SHIFT));
    if (pmu == nullptr)
        return std::nullopt;
    for (const auto& [name, alias] : arm_equivalents) {
        const auto generic = find_generic_event(name);
        if (!generic || generic->type != attr.type ||
            generic->config != (attr.config & PERF_HW_EVENT_MASK))
            continue;
        if (const auto config = config_of_alias(*pmu, alias)) {
            Attr own = attr;
            own.type = pmu->type;
            own.config = *config;
            return own;
        }
    }
    return std::nullopt;
}

size_t first_twin(const std::vector<Event>& events, size_t index) {
    const auto meaning = [](const Attr& attr) {
        return std::array<uint64_t, 4>{attr.type, attr.config & PERF_HW_EVENT_MASK,
                                       attr.exclude_user, attr.exclude_kernel};
    };
    const Attr& attr = events[index].attr;
    for (size_t i = 0; i < index && has_extended_type(attr); i++) {
        if (meaning(events[i].attr) == meaning(attr))
            return i;
    }
    return index;
}

void merge_twins(std::vector<Event>& events) {
    for (size_t i = 0; i < events.size(); i++) {
        Event& event = events[i];
        if (!has_extended_type(event.attr))
            continue;
        event.row = events[first_twin(events, i)].row;
        for (const GenericEvent& generic : generic_events()) {
            if (generic.type == event.attr.type &&
                generic.config == (event.attr.config & PERF_HW_EVENT_MASK))
                event.name = generic.name;
        }
    }
}

OwnCoreKind::OwnCoreKind() {
    const Pmus pmus;
    const auto cores = pmus.cores();
    const int cpu = sched_getcpu();
    for (const Pmu* core : cores) {
        if (cores.size() > 1 && core->cpus && core->cpus->contains(cpu)) {
            pmu_type_ = core->type;
            binding_.emplace(std::set{cpu});
            return;
        }
    }
}

Attr OwnCoreKind::aimed(Attr attr) const {
    if (is_generic_hardware(attr) && !has_extended_type(attr))
        attr.config |= uint64_t{pmu_type_} << PERF_PMU_TYPE_SHIFT;
    return attr;
}

}  // namespace perfx
