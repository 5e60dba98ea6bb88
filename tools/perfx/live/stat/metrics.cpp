// SPDX-License-Identifier: GPL-2.0
#include "live/stat/metrics.h"

#include <array>
#include <string_view>

#include "model/event_names.h"

namespace perfx {
namespace {

struct Ratio {
    std::string_view numerator;
    std::string_view denominator;
    std::string_view unit;
    bool percent = true;
};

constexpr auto ratios = std::to_array<Ratio>({
    {"instructions", "cycles", "insn per cycle", false},
    {"stalled-cycles-frontend", "cycles", "frontend cycles idle"},
    {"stalled-cycles-backend", "cycles", "backend cycles idle"},
    {"branch-misses", "branches", "of all branches"},
    {"cache-misses", "cache-references", "of all cache refs"},
    {"L1-dcache-load-misses", "L1-dcache-loads", "of all L1-dcache accesses"},
    {"L1-icache-load-misses", "L1-icache-loads", "of all L1-icache accesses"},
    {"LLC-load-misses", "LLC-loads", "of all LL-cache accesses"},
    {"dTLB-load-misses", "dTLB-loads", "of all dTLB cache accesses"},
    {"iTLB-load-misses", "iTLB-loads", "of all iTLB cache accesses"},
});

bool is(const Event& event, const GenericEvent& generic) {
    return event.attr.type == generic.type &&
           (event.attr.config & PERF_HW_EVENT_MASK) == generic.config;
}

// Only events that count under the same conditions make a ratio.
bool comparable(const Event& a, const Event& b) {
    const auto conditions = [](const Attr& attr) {
        return std::array<uint64_t, 6>{attr.exclude_user, attr.exclude_kernel,
                                       attr.exclude_hv,   attr.exclude_idle,
                                       attr.exclude_host, attr.config >> PERF_PMU_TYPE_SHIFT};
    };
    return conditions(a.attr) == conditions(b.attr) && a.cgroup == b.cgroup;
}

// How one event's metric is made, and from which other event.
struct Recipe {
    enum class Kind { none, utilization, frequency, rate, ratio };
    Kind kind = Kind::none;
    size_t denominator = 0;
    const Ratio* ratio = nullptr;
};

Recipe recipe_for(const Event& event, const std::vector<Event>& events) {
    if (event.is_clock())
        return {.kind = Recipe::Kind::utilization};

    for (const Ratio& ratio : ratios) {
        if (!is(event, find_generic_event(ratio.numerator).value()))
            continue;
        const GenericEvent wanted = find_generic_event(ratio.denominator).value();
        for (size_t i = 0; i < events.size(); i++) {
            if (is(events[i], wanted) && comparable(event, events[i]))
                return {.kind = Recipe::Kind::ratio, .denominator = i, .ratio = &ratio};
        }
        return {};
    }

    const bool cycles = is(event, find_generic_event("cycles").value());
    for (size_t i = 0; i < events.size() && event.unit.empty(); i++) {
        if (events[i].is_clock() && events[i].cgroup == event.cgroup)
            return {.kind = cycles ? Recipe::Kind::frequency : Recipe::Kind::rate,
                    .denominator = i};
    }
    return {};
}

Metric rate(double per_second) {
    std::string prefix;
    for (const char* next : {"K", "M", "G"}) {
        if (per_second > 1000) {
            per_second /= 1000;
            prefix = next;
        }
    }
    return {per_second, prefix + "/sec", 3};
}

Metric make_metric(const Recipe& recipe, double quotient) {
    switch (recipe.kind) {
    case Recipe::Kind::utilization:
        return {quotient, "CPUs utilized", 3};
    case Recipe::Kind::frequency:
        return {quotient, "GHz", 3};
    case Recipe::Kind::ratio:
        return {quotient * (recipe.ratio->percent ? 100 : 1), std::string(recipe.ratio->unit), 2,
                recipe.ratio->percent};
    default:
        return rate(quotient * 1e9);
    }
}

}  // namespace

void add_metrics(std::vector<StatRow>& rows, const std::vector<Event>& events, double elapsed_ns) {
    std::map<std::tuple<size_t, std::optional<int>, std::optional<int>>, double> values;
    std::map<size_t, Recipe> recipes;
    for (const StatRow& row : rows) {
        if (row.state == StatRow::State::counted)
            values[{row.event, row.place, row.irq}] = row.value;
        if (!recipes.contains(row.event))
            recipes[row.event] = recipe_for(events[row.event], events);
    }

    for (StatRow& row : rows) {
        const Recipe& recipe = recipes[row.event];
        if (row.state != StatRow::State::counted || recipe.kind == Recipe::Kind::none)
            continue;
        const double denominator = recipe.kind == Recipe::Kind::utilization
                                       ? elapsed_ns
                                       : values[{recipe.denominator, row.place, row.irq}];
        if (denominator > 0)
            row.metric = make_metric(recipe, row.value / denominator);
    }
}

}  // namespace perfx
