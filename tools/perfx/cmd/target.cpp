// SPDX-License-Identifier: GPL-2.0
#include "cmd/target.h"

#include <fmt/format.h>

#include "base/ranges.h"
#include "sys/irq_threads.h"
#include "sys/sysfs.h"
#include "sys/workload.h"

namespace perfx {
namespace {

using Text = const std::string&;

void add_ids(std::string_view option, Text text, std::vector<int>& ids) {
    for (const int id : option_ids(option, text, 1))
        ids.push_back(id);
}

IrqBackend choose_backend(const TargetOptions& options, int cpu, const IrqSelection& selection) {
    if (options.backend == IrqBackend::tracepoint)
        return IrqBackend::tracepoint;
    if (kernel_has_irq_events(cpu, selection))
        return IrqBackend::kernel;
    if (options.backend)
        throw Error("this kernel has no IRQ-bound events",
                    "use --backend tracepoint, or boot one that has perfx's patches and "
                    "CONFIG_PERF_IRQ_EVENTS");
    return IrqBackend::tracepoint;
}

}  // namespace

std::vector<Option> TargetOptions::target_options() {
    // clang-format off
    return {
        {'a', "all-cpus", "", "measure on every CPU",
         [&](Text) { all_cpus = true; }},
        {'C', "cpu", "CPUS", "measure on these CPUs, as in 0-3,8",
         [&](Text t) { cpus = option_cpus(t); }},
        {'p', "pid", "PIDS", "measure in these processes",
         [&](Text t) { add_ids("--pid", t, processes); }},
        {'t', "tid", "TIDS", "measure in these threads",
         [&](Text t) { add_ids("--tid", t, threads); }},
        {'i', "no-inherit", "", "leave out child processes and new threads",
         [&](Text) { inherit = false; }},
    };
    // clang-format on
}

void TargetOptions::set_backend(Text name) {
    const size_t choice = option_choice("--backend", name, "auto kernel tracepoint");
    backend.reset();
    if (choice > 0)
        backend = choice == 1 ? IrqBackend::kernel : IrqBackend::tracepoint;
}

void TargetOptions::settle_target() {
    if (watches_tasks() && watches_cpus()) {
        notes.emplace_back("-p and -t override -a and -C, as in perf");
        all_cpus = false;
        cpus.reset();
    }
    if (cpus)
        all_cpus = false;
    else if (!irqs.empty() || (command.empty() && !watches_tasks()))
        all_cpus = true;
}

Target find_target(const TargetOptions& options) {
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

IrqReport select_handlers(const TargetOptions& options, const Interrupts& interrupts,
                          bool maybe_interval) {
    IrqReport report;
    for (const auto& [number, irq] : interrupts.irqs)
        report.handlers[number] = irq.handlers;
    for (const auto& [text, short_form] : options.irqs)
        select_irqs(text, short_form && maybe_interval, interrupts, report.selection);
    return report;
}

std::vector<std::string> choose_irq_method(const TargetOptions& options, int cpu,
                                           IrqReport& report) {
    IrqSelection& selection = report.selection;
    report.backend = choose_backend(options, cpu, selection);
    const bool is_kernel = report.backend == IrqBackend::kernel;
    std::vector<std::string> notes;
    const auto drop = [&](int source, std::string_view why) {
        notes.push_back(fmt::format("IRQ {} ({}) {}", number_of(source),
                                    handler_names(report.handlers[number_of(source)]), why));
        selection.numbers.erase(source);
        if (selection.is_empty())
            throw Error(notes.back(), "choose another from `perfx list irq`");
    };
    for (const int irq : is_kernel ? unmeasurable_irqs(selection, cpu) : std::set<int>())
        drop(irq, "cannot be measured: it is an NMI, or has no hard handler");

    std::set<int> threadless = selection.numbers_of(SourceKind::thread);
    for (const int irq : threadless.empty() ? std::set<int>() : threaded_irqs())
        threadless.erase(irq);
    // One with no hard handler may be called from another's thread.
    const std::set<int> nested = is_kernel && !threadless.empty()
                                     ? unmeasurable_irqs({.numbers = threadless}, cpu)
                                     : std::set<int>();
    for (const int irq : threadless) {
        if (!nested.contains(irq))
            drop(source_of(SourceKind::thread, irq), "has no thread");
    }
    return notes;
}

std::string handler_names(const std::vector<std::string>& handlers) {
    return handlers.empty() ? "none" : fmt::format("{}", fmt::join(handlers, ", "));
}

}  // namespace perfx
