// SPDX-License-Identifier: GPL-2.0
#include "cmd/stat_target.h"

#include <algorithm>
#include <fmt/format.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sys/sysfs.h"
#include "sys/workload.h"

namespace perfx {
namespace {

std::string names_of(const std::vector<std::string>& handlers) {
    return handlers.empty() ? "none" : fmt::format("{}", fmt::join(handlers, ", "));
}

IrqBackend choose_backend(const StatOptions& options, int cpu) {
    if (options.backend == IrqBackend::tracepoint)
        return IrqBackend::tracepoint;
    if (kernel_has_irq_events(cpu))
        return IrqBackend::kernel;
    if (options.backend)
        throw Error("this kernel has no IRQ-bound events",
                    "use --backend tracepoint, or boot one that has perfx's patches and "
                    "CONFIG_PERF_IRQ_EVENTS");
    return IrqBackend::tracepoint;
}

void drop_unmeasurable(IrqReport& report, int cpu, StatPrinter& printer) {
    for (const int irq : unmeasurable_irqs(report.selection, cpu)) {
        const std::string cause =
            fmt::format("IRQ {} ({}) cannot be measured: it is an NMI, or has no hard handler", irq,
                        names_of(report.handlers[irq]));
        report.selection.numbers.erase(irq);
        if (report.selection.numbers.empty() && !report.selection.all)
            throw Error(cause, "choose another from `perfx list irq`");
        printer.note(cause);
    }
}

}  // namespace

Target find_target(const StatOptions& options) {
    Target target;
    target.all_cpus = options.all_cpus;
    target.inherit = options.inherit;
    if (options.watches_cpus()) {
        const std::set<int> online = online_cpus();
        target.cpus = options.cpus.value_or(online);
        for (const int cpu : target.cpus) {
            if (!online.contains(cpu))
                throw UsageError(fmt::format("CPU {} is offline or does not exist", cpu),
                                 fmt::format("the online CPUs are {}", format_ranges(online)));
        }
    }

    std::set<int> threads;
    for (const int pid : options.processes) {
        const auto own = threads_of(pid);
        if (!is_process_alive(pid))
            throw Error(fmt::format("no process {} is running", pid),
                        "find its id with ps or pgrep");
        threads.insert(own.begin(), own.end());
    }
    for (const int thread : options.threads) {
        if (!is_alive(thread))
            throw Error(fmt::format("there is no thread {}", thread), "find its id with ps -L");
        threads.insert(thread);
    }
    target.threads.assign(threads.begin(), threads.end());
    return target;
}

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
    IrqReport report;
    for (const auto& [number, irq] : interrupts.irqs)
        report.handlers[number] = irq.handlers;
    for (const auto& [text, short_form] : options.irqs)
        select_irqs(text, short_form, interrupts, report.selection);

    for (const auto& [text, short_form] : options.irqs) {
        const auto number = parse_unsigned(trim(text));
        if (short_form && number && *number <= max_range_value &&
            interrupts.irqs.contains(static_cast<int>(*number)))
            printer.note(
                fmt::format("-I {0} is IRQ {0} ({1}); for perf's interval write "
                            "--interval-print {0}, and to silence this write --irq {0}",
                            *number, names_of(report.handlers[static_cast<int>(*number)])));
    }

    // Only now, so that someone who meant an interval is told that first.
    for (const Event& event : options.list.events)
        check_irq_event(event);

    const int cpu = *target.cpus.begin();
    report.backend = choose_backend(options, cpu);
    if (report.backend == IrqBackend::kernel)
        drop_unmeasurable(report, cpu, printer);
    report.threaded = threaded_irqs();
    std::erase_if(report.threaded, [&](int irq) { return !report.selection.contains(irq); });
    return report;
}

void note_cpu_changes(const Target& target, const std::vector<Count>& counts, double elapsed_ns,
                      StatPrinter& printer) {
    // A counter dies with its CPU, and its time stops. The kernel's clock may differ a little.
    const double least_enabled = 0.99 * elapsed_ns - 10e6;
    std::map<int, uint64_t> enabled;
    for (const Count& count : counts)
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
    for (const int irq : report.selection.numbers) {
        const auto& before = report.handlers[irq];
        if (const auto& after = now.irqs[irq].handlers; after != before)
            printer.note(fmt::format("the handlers of IRQ {} changed during the run, from {} to {}",
                                     irq, names_of(before), names_of(after)));
    }
    for (const auto& [number, irq] : now.irqs)
        report.handlers.try_emplace(number, irq.handlers);
}

}  // namespace perfx
