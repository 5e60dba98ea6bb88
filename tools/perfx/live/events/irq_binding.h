// SPDX-License-Identifier: GPL-2.0
// Binds an open event to interrupt sources, on a kernel that has IRQ-bound events.
#pragma once

#include "base/file.h"
#include "model/irq_sources.h"

namespace perfx {

// The selection in the kernel's terms. An event is opened on the first, and then selects them all.
std::vector<uint32_t> sources_of(const IrqSelection& selection);
// With a `max_rows` of 0, the kernel chooses. `flags` and `threshold` are as in perf_irq_select.
void select_sources(const Fd& event, const std::vector<uint32_t>& sources, size_t max_rows,
                    uint32_t flags = 0, uint64_t threshold = 0);

// Stores the event's rows, each of `row_size` bytes, and returns how many it has. If that is more
// than `room`, it stores none. `flags` are PERF_IRQ_READ_*.
size_t read_irq_rows(const Fd& event, void* rows, size_t row_size, size_t room, uint32_t flags);

// The same into a vector, which grows if it must.
template <typename Row>
std::span<const Row> read_irq_rows(const Fd& event, std::vector<Row>& room, uint32_t flags = 0) {
    for (;;) {
        const size_t count = read_irq_rows(event, room.data(), sizeof(Row), room.size(), flags);
        if (count <= room.size())
            return std::span(room).first(count);
        room.resize(2 * count);
    }
}

}  // namespace perfx
