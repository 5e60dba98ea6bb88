// SPDX-License-Identifier: GPL-2.0
#include "cmd/stat_target.h"

#include <algorithm>
#include <fmt/format.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "live/host/sysfs.h"
#include "live/irq/irq_threads.h"

namespace perfx {

std::string describe_target(const StatOptions& options) {
    if (options.all_cpus)
        return "'system wide'";
    if (options.cpus)
        return fmt::format("'CPU(s) {}'", format_ranges(*options.cpus));
    if (!options.processes.empty())
        return fmt::format("process id '{}'", fmt::join(options.processes, ","));
    if (!options.threads.empty())
        return fmt::format("thread id '{}'", fmt::join(options.threads, ","));
    return fmt::format("'{}'", fmt::join(options.command, " "));
}

IrqReport find_irqs(const StatOptions& options, const Target& target, const Interrupts& interrupts,
                    StatPrinter& printer) {
    IrqReport report = {select_handlers(options.irqs, interrupts, true)};
    for (const auto& [text, short_form] : options.irqs.arguments) {
        const auto number = parse_unsigned(trim(text));
        if (short_form && number && *number <= max_range_value &&
            interrupts.irqs.contains(static_cast<int>(*number)))
            printer.note(
                fmt::format("-I {0} is IRQ {0} ({1}); for perf's interval write "
                            "--interval-print {0}, and to silence this write --irq {0}",
                            *number, handler_names(report.handlers[static_cast<int>(*number)])));
    }

    // Only now, so that someone who meant an interval is told that first.
    for (const Event& event : options.list.events)
        check_irq_event(event);

    for (const std::string& note : choose_irq_method(options.irqs, *target.cpus.begin(), report))
        printer.note(note);
    report.threaded = threaded_irqs();
    std::erase_if(report.threaded, [&](int irq) {
        return !report.selection.contains(irq) ||
               report.selection.contains(source_of(SourceKind::thread, irq));
    });
    return report;
}

void note_cpu_changes(const Target& target, const std::vector<CounterValue>& counts,
                      double elapsed_ns, StatPrinter& printer) {
    // A counter dies with its CPU, and its time stops. The kernel's clock may differ a little.
    const double least_enabled = 0.99 * elapsed_ns - 10e6;
    std::map<int, uint64_t> enabled;
    for (const CounterValue& count : counts)
        enabled[count.cpu] = std::max(enabled[count.cpu], count.enabled);
    for (const auto& [cpu, time] : enabled) {
        if (cpu >= 0 && time > 0 && static_cast<double>(time) < least_enabled)
            printer.note(fmt::format("CPU {} went offline after {:.3f} s, and its counts end there",
                                     cpu, static_cast<double>(time) / 1e9));
    }
    for (const int cpu : target.all_cpus ? online_cpus() : std::set<int>()) {
        if (!target.cpus.contains(cpu))
            printer.note(fmt::format("CPU {} came online during the run, and is not counted", cpu));
    }
}

void note_irq_changes(IrqReport& report, StatPrinter& printer) {
    Interrupts now = Interrupts::now();
    std::set<int> irqs = report.selection.numbers_of(SourceKind::irq);
    irqs.merge(report.selection.numbers_of(SourceKind::thread));
    for (const int irq : irqs) {
        const auto& before = report.handlers[irq];
        if (const auto& after = now.irqs[irq].handlers; after != before)
            printer.note(fmt::format("the handlers of IRQ {} changed during the run, from {} to {}",
                                     irq, handler_names(before), handler_names(after)));
    }
    for (const auto& [number, irq] : now.irqs)
        report.handlers.try_emplace(number, irq.handlers);
}

}  // namespace perfx
