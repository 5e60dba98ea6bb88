// SPDX-License-Identifier: GPL-2.0
#include "live/irq/handler_choice.h"

#include <fmt/format.h>

#include "live/irq/irq_threads.h"
#include "live/irq/kernel_probe.h"

namespace perfx {
namespace {

IrqBackend choose_backend(const HandlerRequest& request, int cpu, const IrqSelection& selection) {
    if (request.backend && request.backend != IrqBackend::kernel)
        return *request.backend;
    if (kernel_has_irq_events(cpu, selection))
        return IrqBackend::kernel;
    if (request.backend)
        throw Error("this kernel has no IRQ-bound events",
                    "leave out --backend, or boot one that has perfx's current patches and "
                    "CONFIG_PERF_IRQ_EVENTS");
    return IrqBackend::bpf;
}

}  // namespace

HandlerChoice select_handlers(const HandlerRequest& request, const Interrupts& interrupts,
                              bool maybe_interval) {
    HandlerChoice choice;
    for (const auto& [number, irq] : interrupts.irqs)
        choice.handlers[number] = irq.handlers;
    for (const auto& [text, short_form] : request.arguments)
        select_irqs(text, short_form && maybe_interval, interrupts, choice.selection);
    return choice;
}

std::vector<std::string> choose_irq_method(const HandlerRequest& request, int cpu,
                                           HandlerChoice& choice) {
    IrqSelection& selection = choice.selection;
    choice.backend = choose_backend(request, cpu, selection);
    choice.is_forced = request.backend.has_value();
    const bool is_kernel = choice.backend == IrqBackend::kernel;
    std::vector<std::string> notes;
    const auto drop = [&](int source, std::string_view why) {
        notes.push_back(fmt::format("IRQ {} ({}) {}", number_of(source),
                                    handler_names(choice.handlers[number_of(source)]), why));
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
