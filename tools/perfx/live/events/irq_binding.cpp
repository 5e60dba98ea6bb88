// SPDX-License-Identifier: GPL-2.0
#include "live/events/irq_binding.h"

#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <linux/perf_irq.h>
#include <sys/ioctl.h>

#include "base/error.h"

namespace perfx {

std::vector<uint32_t> sources_of(const IrqSelection& selection) {
    std::vector<uint32_t> sources;
    if (selection.all)
        sources.push_back(PERF_IRQ_ALL);
    if (selection.all_threads)
        sources.push_back(PERF_IRQ_SOURCE(PERF_IRQ_KIND_THREAD, PERF_IRQ_ANY));
    for (const int source : selection.numbers) {
        if (!selection.all || kind_of(source) != SourceKind::irq)
            sources.push_back(static_cast<uint32_t>(source));
    }
    if (sources.size() > PERF_IRQ_MAX_ROWS)
        throw UsageError(fmt::format("at most {} IRQs can be chosen", PERF_IRQ_MAX_ROWS),
                         "use -I all");
    return sources;
}

void select_sources(const Fd& event, const std::vector<uint32_t>& sources, size_t max_rows,
                    uint32_t flags, uint64_t threshold) {
    const perf_irq_select select{.size = sizeof(select),
                                 .flags = flags,
                                 .nr_sources = static_cast<uint32_t>(sources.size()),
                                 .max_rows = static_cast<uint32_t>(max_rows),
                                 .sources = reinterpret_cast<uintptr_t>(sources.data()),
                                 .threshold = threshold};
    if (ioctl(event.get(), PERF_EVENT_IOC_IRQ_SELECT, &select) != 0)
        throw Error(fmt::format("cannot select the IRQs: {}", strerror(errno)),
                    "if a driver was just unloaded, try again");
}

size_t read_irq_rows(const Fd& event, void* rows, size_t row_size, size_t room, uint32_t flags) {
    perf_irq_read request{.size = sizeof(request),
                          .flags = flags,
                          .nr_rows = static_cast<uint32_t>(room),
                          .row_size = static_cast<uint32_t>(row_size),
                          .rows = reinterpret_cast<uintptr_t>(rows)};
    if (ioctl(event.get(), PERF_EVENT_IOC_IRQ_READ, &request) != 0 && errno != ENOSPC)
        throw Error(fmt::format("cannot read the counts of each IRQ: {}", strerror(errno)));
    return request.nr_rows;
}

}  // namespace perfx
