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
        // The handler's own, scaled up to all the calls. Nothing if none of them was measured.
        std::optional<double> total;
        // As it was read, likewise.
        double raw_total = 0;
        // What was taken out of the mean call for the measuring, and its uncertainty.
        double fixed = 0;
        double fixed_error = 0;
        // What was taken out of all calls together for a hypervisor.
        uint64_t stolen = 0;
        uint64_t calls = 0;
        uint64_t missed = 0;
        Histogram histogram;

        std::optional<double> mean() const;
        bool is_too_short() const { return mean() && perfx::is_too_short(*mean(), fixed_error); }
    };
    // Of the first event. These add up to its total.
    struct OnCpu {
        uint64_t calls = 0;
        double value = 0;
    };

    // Whether the row is of a hard handler or of its thread, and so belongs to an IRQ.
    bool has_irq() const {
        const SourceKind kind = kind_of(source);
        return source != other_irqs && (kind == SourceKind::irq || kind == SourceKind::thread);
    }

    int source = 0;
    uint32_t instance = 0;
    std::string name = {};
    bool is_whole_thread = false;
    uint64_t calls = 0;
    // Of the calls whose result is known.
    std::optional<double> claimed_share = {};
    // That share of all the calls.
    uint64_t claimed = 0;
    // Of the calls that were measured.
    Waits waits = {};
    // Since the start, the slowest first.
    std::vector<HandlerCall> slowest = {};
    // By Event::row.
    std::map<size_t, Figure> figures = {};
    std::map<int, OnCpu> cpus = {};
};

// What `now` has that `before` had not. The extremes and the slowest calls stay.
std::vector<HandlerCount> handlers_since(const std::vector<HandlerCount>& before,
                                         std::vector<HandlerCount> now);

// In order of source, for those that ran.
std::vector<HandlerRow> make_handler_rows(const std::vector<HandlerCount>& counts,
                                          const std::vector<Event>& events);

}  // namespace perfx
