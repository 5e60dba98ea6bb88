// SPDX-License-Identifier: GPL-2.0
// What a recording costs while it runs, and the budget that it is held to.
#pragma once

#include "live/cost/budget.h"
#include "live/cost/cost_meter.h"
#include "recorder/collector.h"
#include "recorder/record_events.h"

namespace perfx {

// Throws for events whose rate --max-cost cannot change.
void check_budget(const EventList& list);

// What `now` has that `before` had not, with its history counted from there.
Cost cost_since(const Cost& before, Cost now);

class RecordCost {
public:
    RecordCost(const RecordConfig& config, SamplingSetup& setup, Collector& collector,
               const Target& target);

    const CostMeter& meter() const { return meter_; }

    void start() { meter_.start(); }
    void stop() { meter_.stop(); }
    // After each round. A change of rate appends the records from before it.
    void update(std::string& records);
    // For each event, the samples that did not fit, if the kernel can tell them from other records.
    std::optional<std::vector<uint64_t>> lost_samples() const;
    // Since the start.
    Cost so_far();

private:
    using Clock = std::chrono::steady_clock;

    std::vector<Metered> metered(const std::optional<HandlerChoice>& handlers);
    void note_in_history(const CostTotals& totals);
    void keep_budget(const Cost& cost, std::string& records);
    void set_rate(Collector::Stream& stream);
    void thin(size_t buffer, std::string& records);

    const EventList& list_;
    Samplers& samplers_;
    Collector& collector_;
    const std::optional<double> limit_;
    CostMeter meter_;
    // By buffer.
    std::vector<Budget> budgets_;
    std::vector<std::vector<Collector::Stream*>> thinned_;
    uint32_t rate_changes_ = 0;
    std::vector<CostTotals> history_;
    std::chrono::nanoseconds step_;
    Clock::time_point next_step_;
    Clock::time_point next_look_;
};

}  // namespace perfx
