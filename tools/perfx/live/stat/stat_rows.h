// SPDX-License-Identifier: GPL-2.0
// From counter values to the rows that `stat` shows: scaled for multiplexing, added up, averaged
// over runs, and with perf's ratios beside them (metrics.h).
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "live/stat/places.h"
#include "model/event.h"

namespace perfx {

struct Metric {
    double value;
    std::string unit;
    int decimals;
    bool percent = false;
};

struct StatRow {
    enum class State { counted, not_counted, not_supported };

    // The first of the events that make up the row.
    size_t event = 0;
    // See places.h.
    std::optional<int> place = {};
    std::optional<int> irq = {};

    State state = State::counted;
    // In the counter's own unit. Where `share` is under 1, an estimate of the whole.
    double value = 0;
    // With IRQs, `value` is the handlers' own. These are its count as it was read, what was taken
    // out of that for the measuring with its uncertainty, and what for a hypervisor.
    double raw_value = 0;
    double fixed = 0;
    double fixed_error = 0;
    double stolen = 0;
    uint64_t running_ns = 0;
    // Of the time, or with IRQs of the calls, that was measured.
    double share = 1;
    double calls = 0;
    // Of the mean over several runs, in percent.
    double standard_error = 0;
    // The standard error of per_call() in percent, and the number of runs that had calls.
    double per_call_error = 0;
    size_t runs_with_calls = 0;
    std::optional<Metric> metric = {};

    std::optional<double> per_call() const {
        return state == State::counted && calls > 0 ? std::optional(value / calls) : std::nullopt;
    }
    bool is_too_short() const { return per_call() && perfx::is_too_short(value, fixed_error); }
};

struct RowLayout {
    Places places = {};
    bool scale = true;
    bool irq_bound = false;
    bool per_irq = false;
    // With `per_irq`, these have rows even if they did not fire.
    std::set<int> listed_irqs = {};
    std::set<size_t> unsupported_events = {};
};

// What `now` has that `before` had not.
std::vector<CounterValue> counts_since(const std::vector<CounterValue>& before,
                                       std::vector<CounterValue> now,
                                       const std::vector<Event>& events);

// In order of IRQ, event and place.
std::vector<StatRow> make_rows(const std::vector<CounterValue>& counts,
                               const std::vector<Event>& events, const RowLayout& layout);

// The mean of a series, and its standard error.
class Mean {
public:
    void add(double sample);
    size_t size() const { return size_; }
    double value() const { return mean_; }
    double standard_error() const;
    double relative_error_percent() const;

private:
    size_t size_ = 0;
    double mean_ = 0;
    double squares_ = 0;
};

// The count per call over several runs, which is the sum of their counts over the sum of their
// calls. A run weighs as much as it has calls, so one with none does not count.
class PerCallMean {
public:
    void add(double count, double calls);
    size_t size() const { return runs_.size(); }
    // The standard error of a ratio of sums. If all runs have equally many calls, it is the usual
    // standard error of the runs' own figures.
    double relative_error_percent() const;

private:
    struct Sample {
        double count;
        double calls;
    };

    std::vector<Sample> runs_;
};

// Averages the rows of repeated runs.
class RunAverage {
public:
    void add(const std::vector<StatRow>& rows);
    std::vector<StatRow> rows() const;

private:
    struct Series {
        StatRow latest;
        Mean value, running_ns, share, calls, raw_value, fixed, fixed_error, stolen;
        PerCallMean per_call;
        size_t runs_seen = 0;
    };

    std::map<std::tuple<std::optional<int>, size_t, std::optional<int>>, Series> series_;
    size_t runs_ = 0;
};

}  // namespace perfx
