// SPDX-License-Identifier: GPL-2.0
// What measuring costs: what the kernel measures of a set of open events, and an estimate of the
// rest. For samples, estimate = (calibrated cost of a sample - measured cost) x samples.
#pragma once

#include <chrono>

#include "live/cost/overhead.h"
#include "live/cost/tracepoint_calibration.h"
#include "live/counting/counters.h"
#include "model/cost.h"

namespace perfx {

class CostMeter {
public:
    // As CounterSet::hook_cost().
    using HookCost = std::function<std::map<int, CostPart>()>;

    // Calibrates, so call it before the events are enabled.
    CostMeter(std::vector<Metered> events, const Target& target, HookCost hook_cost = {});

    bool is_measured() const { return is_measured_; }
    // Some event's samples could not be calibrated, so the estimate is too low.
    bool has_gaps() const { return has_gaps_; }
    // What one of this event's samples is expected to cost.
    double cost_of_a_sample(size_t index) const { return sample_costs_[index].whole; }

    // While the events are enabled.
    void start();
    void stop();

    Cost read();

private:
    using Clock = std::chrono::steady_clock;

    SampleCost calibrated(const Attr& attr, const std::vector<Attr>& members);
    SampleCost calibrated(const Metered& event);
    void note_what_is_left_out(const Metered& event);
    void add_hits(size_t index, uint64_t samples, Cost& cost) const;
    double unmeasured_timer();
    void add_measured(size_t index, Cost& cost);
    void add_estimated(size_t index, Cost& cost);
    void add_estimated_rotations(Cost& cost);

    std::vector<Metered> events_;
    HookCost hook_cost_;
    uint32_t cpu_count_;
    bool is_measured_ = true;
    bool has_gaps_ = false;
    std::vector<SampleCost> sample_costs_;
    std::vector<std::pair<Attr, SampleCost>> calibrations_;
    // By the kind of tracepoint, and what its samples hold.
    std::map<std::pair<std::string, uint64_t>, std::optional<SampleCost>> tracepoints_;
    std::optional<double> rotation_;

    std::set<std::string> left_out_;
    std::optional<Clock::time_point> first_start_;
    // Since the last start(), while it runs.
    std::optional<std::pair<Clock::time_point, uint64_t>> started_;
    uint64_t elapsed_ = 0;
    uint64_t running_ = 0;
    uint64_t tool_ = 0;
};

// This process's, in nanoseconds.
uint64_t own_cpu_time();

}  // namespace perfx
