// SPDX-License-Identifier: GPL-2.0
#include "live/cost/overhead.h"

#include <cerrno>
#include <cstring>
#include <fmt/core.h>
#include <sys/ioctl.h>

#include "base/error.h"

namespace perfx {

bool ask_for_overhead(const Fd& event) {
    const perf_overhead_setup setup{.size = sizeof(setup), .flags = 0};
    if (ioctl(event.get(), PERF_EVENT_IOC_OVERHEAD_SETUP, &setup) == 0)
        return true;
    if (errno == ENOMEM)
        throw Error("no memory to account for the events' cost", "use fewer events");
    return false;
}

std::vector<perf_overhead_row> read_overhead(const Fd& event) {
    for (std::vector<perf_overhead_row> rows(1);;) {
        perf_overhead_read request{.size = sizeof(request),
                                   .flags = 0,
                                   .nr_rows = static_cast<uint32_t>(rows.size()),
                                   .row_size = sizeof(perf_overhead_row),
                                   .rows = reinterpret_cast<uintptr_t>(rows.data())};
        const bool fits = ioctl(event.get(), PERF_EVENT_IOC_OVERHEAD_READ, &request) == 0;
        if (!fits && errno != ENOSPC)
            throw Error(fmt::format("cannot read an event's cost: {}", strerror(errno)));
        rows.resize(request.nr_rows);
        if (fits)
            return rows;
    }
}

}  // namespace perfx
