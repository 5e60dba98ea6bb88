// SPDX-License-Identifier: GPL-2.0
#include "model/irq_sources.h"

#include <fmt/core.h>
#include <linux/perf_irq.h>

namespace perfx {

int source_of(SourceKind kind, int number) {
    return static_cast<int>(PERF_IRQ_SOURCE(kind, static_cast<uint32_t>(number)));
}

SourceKind kind_of(int source) {
    const int kind = source >> PERF_IRQ_KIND_SHIFT;
    return kind > 0 && kind <= PERF_IRQ_KIND_VECTOR ? static_cast<SourceKind>(kind)
                                                    : SourceKind::irq;
}

int number_of(int source) {
    return kind_of(source) == SourceKind::irq ? source : source & static_cast<int>(PERF_IRQ_ANY);
}

std::string_view name_of(SourceKind kind) {
    constexpr auto names = std::to_array<std::string_view>({"irq", "softirq", "thread", "vector"});
    return names.at(static_cast<size_t>(kind));
}

std::span<const std::string_view> softirq_names() {
    static constexpr auto names =
        std::to_array<std::string_view>({"HI", "TIMER", "NET_TX", "NET_RX", "BLOCK", "IRQ_POLL",
                                         "TASKLET", "SCHED", "HRTIMER", "RCU"});
    return names;
}

std::span<const Vector> vectors() {
    // As in enum perf_irq_vector.
    static constexpr auto all = std::to_array<Vector>({
        {"LOC", {"local_timer"}, true},
        {"RES", {"reschedule"}, true},
        {"CAL", {"call_function", "call_function_single"}, true},
        {"IWI", {"irq_work"}, true},
        {"PLT", {"x86_platform_ipi"}, false},
        {"TRM", {"thermal_apic"}, false},
        {"THR", {"threshold_apic"}, false},
        {"DFR", {"deferred_error_apic"}, false},
        {"SPU", {"spurious_apic"}, false},
    });
    return all;
}

std::string fixed_name_of(int source) {
    const auto number = static_cast<size_t>(number_of(source));
    switch (kind_of(source)) {
    case SourceKind::softirq:
        return number < softirq_names().size() ? std::string(softirq_names()[number])
                                               : std::to_string(number);
    case SourceKind::vector:
        return number < vectors().size() ? std::string(vectors()[number].label)
                                         : fmt::format("vector{}", number);
    default:
        return "";
    }
}

std::string spelling_of(int source) {
    switch (kind_of(source)) {
    case SourceKind::irq:
        return source == other_irqs ? "other" : std::to_string(source);
    case SourceKind::softirq:
        return "softirq:" + fixed_name_of(source);
    case SourceKind::thread:
        return fmt::format("thread:{}", number_of(source));
    default:
        return fixed_name_of(source);
    }
}

bool IrqSelection::contains(int source) const {
    return (all && kind_of(source) == SourceKind::irq) ||
           (all_threads && kind_of(source) == SourceKind::thread) || numbers.contains(source);
}

bool IrqSelection::has(SourceKind kind) const {
    const auto first = numbers.lower_bound(source_of(kind, 0));
    return contains(source_of(kind, 0)) || (first != numbers.end() && kind_of(*first) == kind);
}

std::set<int> IrqSelection::numbers_of(SourceKind kind) const {
    std::set<int> found;
    for (const int source : numbers) {
        if (kind_of(source) == kind)
            found.insert(number_of(source));
    }
    return found;
}

}  // namespace perfx
