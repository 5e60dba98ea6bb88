// SPDX-License-Identifier: GPL-2.0
#include "live/stat/stat_rows.h"

#include <algorithm>
#include <cmath>

namespace perfx {
namespace {

// The sum of some counters, each scaled up by itself, as their rates may differ.
struct Sum {
    double value = 0;
    uint64_t enabled = 0;
    uint64_t running = 0;
    uint64_t calls = 0;
    uint64_t missed = 0;
    // The calls that `value` stands for.
    uint64_t covered = 0;
    // The parts of `value` that are not the handlers'.
    double fixed = 0, fixed_error = 0, stolen = 0;
};

double ratio(uint64_t a, uint64_t b) {
    return a == b ? 1 : static_cast<double>(a) / static_cast<double>(b);
}

void add_time_scaled(const CounterValue& count, bool scale, Sum& sum) {
    sum.enabled += count.enabled;
    sum.running += count.running;
    const bool partial = scale && count.running > 0 && count.running < count.enabled;
    sum.value +=
        static_cast<double>(count.value) * (partial ? ratio(count.enabled, count.running) : 1);
}

// Interrupts come in bursts, so the share of calls says more than the share of time.
void add_call_scaled(const CounterValue& count, bool scale, Sum& sum) {
    sum.calls += count.calls;
    sum.missed += count.missed;
    const uint64_t measured = count.calls - count.missed;
    if (measured > 0 || count.calls == 0) {
        sum.covered += count.calls;
        const double factor = scale ? ratio(count.calls, measured) : 1;
        sum.value += static_cast<double>(count.value) * factor;
        sum.fixed += static_cast<double>(count.not_own.fixed) * factor;
        sum.fixed_error += static_cast<double>(count.not_own.fixed_error) * factor;
        sum.stolen += static_cast<double>(count.not_own.stolen) * factor;
    }
}

void finish_plain(const Sum& sum, StatRow& row) {
    row.value = sum.value;
    row.running_ns = sum.running;
    row.share = ratio(sum.running, sum.enabled);
    if (sum.running == 0)
        row.state = StatRow::State::not_counted;
}

void finish_irq_bound(const Sum& times, const Sum& sum, bool scale, StatRow& row) {
    row.running_ns = times.running;
    row.calls = static_cast<double>(sum.calls);
    row.share = ratio(sum.calls - sum.missed, sum.calls);
    if (times.enabled == 0 || (sum.calls > 0 && sum.covered == 0)) {
        row.state = StatRow::State::not_counted;
        return;
    }
    const double factor = scale ? ratio(sum.calls, sum.covered) : 1;
    row.raw_value = sum.value * factor;
    row.fixed = sum.fixed * factor;
    row.fixed_error = sum.fixed_error * factor;
    row.stolen = sum.stolen * factor;
    row.value = std::max(row.raw_value - row.fixed - row.stolen, 0.0);
}

uint64_t growth(uint64_t before, uint64_t now) {
    return now - std::min(before, now);
}

}  // namespace

std::vector<CounterValue> counts_since(const std::vector<CounterValue>& before,
                                       std::vector<CounterValue> now,
                                       const std::vector<Event>& events) {
    const auto key = [](const CounterValue& c) {
        return std::tuple(c.event, c.cpu, c.thread, c.irq);
    };
    std::map<decltype(key({})), const CounterValue*> earlier;
    for (const CounterValue& count : before)
        earlier[key(count)] = &count;

    for (CounterValue& count : now) {
        const auto found = earlier.find(key(count));
        if (found == earlier.end())
            continue;
        const CounterValue& old = *found->second;
        if (!events[count.event].snapshot)
            count.value = growth(old.value, count.value);
        count.enabled = growth(old.enabled, count.enabled);
        count.running = growth(old.running, count.running);
        count.not_own -= old.not_own;
        count.calls = growth(old.calls, count.calls);
        count.missed = std::min(growth(old.missed, count.missed), count.calls);
    }
    return now;
}

std::vector<StatRow> make_rows(const std::vector<CounterValue>& counts,
                               const std::vector<Event>& events, const RowLayout& layout) {
    using Optional = std::optional<int>;
    std::map<size_t, size_t> first_of_row;
    std::set<size_t> supported;
    for (size_t i = 0; i < events.size(); i++) {
        const size_t first = first_of_row.try_emplace(events[i].row, i).first->second;
        if (!layout.unsupported_events.contains(i))
            supported.insert(first);
    }

    // By event and place, and for the calls by IRQ too.
    std::map<std::pair<size_t, Optional>, Sum> scopes;
    std::map<std::tuple<Optional, size_t, Optional>, Sum> calls;
    std::set<Optional> places;
    std::set<std::pair<Optional, Optional>> fired;
    for (const CounterValue& count : counts) {
        const size_t event = first_of_row.at(events[count.event].row);
        const Optional place = layout.places.of(count);
        const Optional irq = layout.per_irq ? count.irq : std::nullopt;
        places.insert(place);
        if (!count.irq)
            add_time_scaled(count, layout.scale, scopes[{event, place}]);
        else
            add_call_scaled(count, layout.scale, calls[{irq, event, place}]);
        // A call can end on another CPU than it began on.
        if (count.calls > 0 || (count.irq && count.value > 0))
            fired.emplace(irq, place);
    }
    // An event that was opened nowhere still has its rows.
    for (const auto& [number, event] : first_of_row) {
        const auto next = scopes.lower_bound({event, std::nullopt});
        if (next == scopes.end() || next->first.first != event) {
            for (const Optional place : places.empty() ? std::set{Optional()} : places)
                scopes[{event, place}];
        }
    }

    std::set<Optional> irqs{std::nullopt};
    if (layout.per_irq) {
        irqs = {layout.listed_irqs.begin(), layout.listed_irqs.end()};
        for (const auto& [irq, place] : fired)
            irqs.insert(irq);
    }

    std::vector<StatRow> rows;
    for (const Optional irq : irqs) {
        for (const auto& [scope, sum] : scopes) {
            StatRow row{.event = scope.first, .place = scope.second, .irq = irq};
            // An IRQ fires on few of the CPUs.
            if (layout.per_irq && row.place && !fired.contains({irq, row.place}))
                continue;
            if (layout.irq_bound)
                finish_irq_bound(sum, calls[{irq, row.event, row.place}], layout.scale, row);
            else
                finish_plain(sum, row);
            if (!supported.contains(row.event))
                row.state = StatRow::State::not_supported;
            rows.push_back(row);
        }
    }
    return rows;
}

void Mean::add(double sample) {
    const double distance = sample - mean_;
    mean_ += distance / static_cast<double>(++size_);
    squares_ += distance * (sample - mean_);
}

double Mean::standard_error() const {
    const auto n = static_cast<double>(size_);
    return size_ < 2 ? 0 : std::sqrt(squares_ / (n - 1) / n);
}

double Mean::relative_error_percent() const {
    return mean_ == 0 ? 0 : 100 * standard_error() / mean_;
}

void PerCallMean::add(double count, double calls) {
    if (calls > 0)
        runs_.push_back({count, calls});
}

double PerCallMean::relative_error_percent() const {
    Sample sum = {0, 0};
    for (const Sample& run : runs_)
        sum = {sum.count + run.count, sum.calls + run.calls};
    if (size() < 2 || sum.count == 0)
        return 0;
    double squares = 0;
    for (const Sample& run : runs_)
        squares += std::pow(run.count - sum.count * run.calls / sum.calls, 2);
    const auto n = static_cast<double>(size());
    return 100 * std::sqrt(squares * n / (n - 1)) / std::abs(sum.count);
}

void RunAverage::add(const std::vector<StatRow>& rows) {
    runs_++;
    for (const StatRow& row : rows) {
        Series& series = series_[{row.irq, row.event, row.place}];
        series.latest = row;
        series.runs_seen++;
        series.running_ns.add(static_cast<double>(row.running_ns));
        series.share.add(row.share);
        series.calls.add(row.calls);
        if (row.state == StatRow::State::counted) {
            series.value.add(row.value);
            series.raw_value.add(row.raw_value);
            series.fixed.add(row.fixed);
            series.fixed_error.add(row.fixed_error);
            series.stolen.add(row.stolen);
            series.per_call.add(row.value, row.calls);
        }
    }
}

std::vector<StatRow> RunAverage::rows() const {
    std::vector<StatRow> rows;
    for (auto [key, series] : series_) {
        StatRow& row = rows.emplace_back(series.latest);
        if (series.value.size() > 0)
            row.state = StatRow::State::counted;
        // A run in which an IRQ had no row is one in which it did not fire.
        for (size_t run = series.runs_seen; row.irq && run < runs_; run++) {
            for (Mean* mean : {&series.value, &series.calls, &series.raw_value, &series.fixed,
                               &series.fixed_error, &series.stolen})
                mean->add(0);
        }
        row.value = series.value.value();
        row.raw_value = series.raw_value.value();
        row.fixed = series.fixed.value();
        row.fixed_error = series.fixed_error.value();
        row.stolen = series.stolen.value();
        row.standard_error = series.value.relative_error_percent();
        row.per_call_error = series.per_call.relative_error_percent();
        row.runs_with_calls = series.per_call.size();
        row.running_ns = static_cast<uint64_t>(std::llround(series.running_ns.value()));
        row.share = series.share.value();
        row.calls = series.calls.value();
    }
    return rows;
}

}  // namespace perfx
