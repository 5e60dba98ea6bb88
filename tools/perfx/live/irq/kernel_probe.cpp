// SPDX-License-Identifier: GPL-2.0
#include "live/irq/kernel_probe.h"

#include <cerrno>
#include <linux/perf_irq.h>
#include <sys/ioctl.h>

#include "live/events/open_errors.h"
#include "live/events/perf_fd.h"

namespace perfx {
namespace {

// 0, or why the kernel will not bind a clock to `source`.
int probe(uint32_t source, int cpu, Fd& fd) {
    Event clock;
    clock.name = "cpu-clock";
    clock.attr.type = PERF_TYPE_SOFTWARE;
    clock.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    clock.attr.disabled = 1;
    fd = perf_open(clock.attr, static_cast<int>(source), cpu, -1, PERF_FLAG_PID_IRQ);
    const int error = fd ? 0 : errno;
    throw_if_out_of_descriptors(error);
    if (error == EACCES || error == EPERM || error == ENOSYS)
        throw explain_denial(error, clock, {.cpu = cpu}, Privileges::of_this_process());
    return error;
}

}  // namespace

bool kernel_has_irq_events(int cpu, const IrqSelection& selection) {
    Fd fd;
    if (probe(PERF_IRQ_ALL, cpu, fd) != 0)
        return false;
    // The kernel refuses a kind that it lacks, and this flag if it cannot measure its own hooks.
    const bool has_only_irqs = !selection.has(SourceKind::softirq) &&
                               !selection.has(SourceKind::thread) &&
                               !selection.has(SourceKind::vector);
    perf_irq_cost cost{};
    cost.size = sizeof(cost);
    cost.flags = PERF_IRQ_COST_COUNT_ONLY;
    cost.kind = has_only_irqs ? PERF_IRQ_KIND_HARD : PERF_IRQ_KIND_SOFTIRQ;
    return ioctl(fd.get(), PERF_EVENT_IOC_IRQ_COST, &cost) == 0;
}

std::set<int> unmeasurable_irqs(const IrqSelection& selection, int cpu) {
    // The first such event patches the kernel's code and the last unpatches it, so keep one open.
    Fd keep, fd;
    probe(PERF_IRQ_ALL, cpu, keep);
    std::set<int> refused;
    for (const int irq : selection.numbers_of(SourceKind::irq)) {
        if (probe(static_cast<uint32_t>(irq), cpu, fd) == EOPNOTSUPP)
            refused.insert(irq);
    }
    return refused;
}

}  // namespace perfx
