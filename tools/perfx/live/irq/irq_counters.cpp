// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_counters.h"

#include <fmt/core.h>

#include "live/irq/bpf_object.h"

namespace perfx {

std::string_view name_of(IrqBackend backend) {
    constexpr auto names = std::to_array<std::string_view>({"kernel", "bpf", "tracepoint"});
    return names.at(static_cast<size_t>(backend));
}

void HandlerChoice::do_without_bpf(const Error& refusal) {
    if (is_forced)
        throw Error(refusal);
    backend = IrqBackend::tracepoint;
    why_not_bpf = fmt::format("{} (hint: {})", refusal.what(), refusal.hint());
}

void check_irq_event(const Event& event, std::string_view participle) {
    const auto refuse = [&](std::string_view cause, std::string hint) {
        throw UsageError(
            fmt::format("{} cannot be {} inside a handler: {}", event.name, participle, cause),
            std::move(hint));
    };
    const Attr& attr = event.attr;
    if (event.tool != ToolEvent::none)
        refuse("it times the whole run", "use cpu-clock for the time in handlers");
    if (event.uncore)
        refuse("it counts for a whole socket or device", "count it without -I");
    if (event.aux)
        refuse("it writes a trace, past any filter", "choose a counter from `perfx list`");
    if (attr.precise_ip != 0)
        refuse("precise records are written past any filter", "drop the p modifier");
    if (attr.exclude_kernel != 0)
        refuse("it leaves out the kernel, where handlers run",
               "drop the u modifier, or --all-user");
    if (attr.type == PERF_TYPE_SOFTWARE && !event.is_clock())
        refuse("it happens only to tasks", "use cpu-clock, a hardware event or a tracepoint");
}

std::unique_ptr<CounterSet> open_irq_counters(HandlerChoice& choice, Opener& opener,
                                              const Target& target, const Interrupts& interrupts,
                                              const IrqCounting& how) {
    if (choice.backend == IrqBackend::kernel)
        return open_kernel_irq_counters(opener, target, choice.selection, interrupts, how);
    try {
        if (choice.backend == IrqBackend::bpf)
            return open_bpf_irq_counters(opener, target, choice, interrupts, how);
    } catch (const BpfRefused& refusal) {
        choice.do_without_bpf(refusal);
    }
    choice.has_whole_threads = true;
    return open_tracepoint_irq_counters(opener, target, choice.selection, interrupts, how);
}

}  // namespace perfx
