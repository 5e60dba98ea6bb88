// SPDX-License-Identifier: GPL-2.0
// Each handler's figures, over all CPUs.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/event.h"
#include "model/handler_count.h"
#include "model/irq_sources.h"

namespace perfx {

struct HandlerRow {
    struct Figure {
        // Scaled up to all the calls. Nothing if none of them was measured.
        std::optional<double> total;
        uint64_t calls = 0;
        uint64_t missed = 0;
        Histogram histogram;

        // From the histogram, so only within a factor of two. Nothing if that is empty.
        std::optional<double> percentile(double part) const;
    };
    // Of the first event.
    struct OnCpu {
        uint64_t calls = 0;
        uint64_t value = 0;
    };

    // Whether the row is of a hard handler or of its thread, and so belongs to an IRQ.
    bool has_irq() const {
        const SourceKind kind = kind_of(source);
        return source != other_irqs && (kind == SourceKind::irq || kind == SourceKind::thread);
    }

    int source = 0;
    uint32_t instance = 0;
    std::string name;
    bool is_whole_thread = false;
    uint64_t calls = 0;
    // Of the calls that were measured, as are the waits.
    std::optional<double> claimed_share;
    uint64_t claimed = 0;
    Waits waits;
    // By Event::row.
    std::map<size_t, Figure> figures;
    std::map<int, OnCpu> cpus;
};

// What `now` has that `before` had not. The maxima stay.
std::vector<HandlerCount> handlers_since(const std::vector<HandlerCount>& before,
                                         std::vector<HandlerCount> now);

// In order of source, for those that ran.
std::vector<HandlerRow> make_handler_rows(const std::vector<HandlerCount>& counts,
                                          const std::vector<Event>& events);

}  // namespace perfx
