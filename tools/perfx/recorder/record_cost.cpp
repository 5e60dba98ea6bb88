// SPDX-License-Identifier: GPL-2.0
#include "recorder/record_cost.h"

#include <cmath>
#include <fmt/core.h>

#include "base/clock.h"
#include "live/events/perf_fd.h"
#include "recorder/stream_rate.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;

constexpr auto first_step = 100ms;
// Then the step doubles.
constexpr size_t most_steps = 32;
// A look at thousands of events takes a while, and must not become the cost that it looks for.
constexpr int rest_after_a_look = 500;

bool takes_samples(const Event& event) {
    return event.role != Event::Role::tracker && event.attr.sample_period > 0 && !event.aux &&
           !event.is_software(PERF_COUNT_SW_DUMMY);
}

bool is_thinned(const Event& event) {
    return event.role == Event::Role::user && takes_samples(event);
}

// Works out an event's overflows from its count, piece by piece, since a budget changes its rate.
class OverflowTally {
public:
    uint64_t update(const Collector::Stream& stream, const Event& event) {
        const Samplers::Reading now = Samplers::read(*stream.fd, event.attr);
        const Samplers::Reading before = std::exchange(last_, now);
        const auto rate = static_cast<double>(event.attr.sample_period);
        const auto counted = static_cast<double>(now.value - before.value);
        const double unthinned =
            event.is_clock() ? counted / period_of_clock(event.attr)
            : event.attr.freq == 0
                ? counted / rate
                : static_cast<double>(now.time_running - before.time_running) / 1e9 * rate;
        overflows_ += unthinned / stream.thinning.value_or(1);
        return static_cast<uint64_t>(overflows_);
    }

private:
    Samplers::Reading last_;
    double overflows_ = 0;
};

}  // namespace

void check_budget(const EventList& list) {
    for (const Event& event : list.events) {
        const Attr& attr = event.attr;
        if (event.aux)
            throw UsageError(fmt::format("--max-cost cannot change the interval of {}", event.name),
                             "choose it with -c, and see what it costs in the last line");
        if (is_thinned(event) && !is_on_a_pmu(attr) && !event.is_clock() && attr.freq == 0)
            throw UsageError(fmt::format("--max-cost cannot thin {} while its period is fixed: its "
                                         "samples could not say what they stand for",
                                         event.name),
                             "give it a frequency, as in -F 10000");
    }
}

RecordCost::RecordCost(const RecordConfig& config, SamplingSetup& setup, Collector& collector,
                       const Target& target)
    : list_(setup.list),
      samplers_(*setup.samplers),
      collector_(collector),
      limit_(config.max_cost),
      meter_(metered(setup.handlers), target,
             [method = setup.method.get()] {
                 return method != nullptr ? method->hook_cost() : std::map<int, CostPart>();
             }),
      step_(first_step) {
    if (!limit_)
        return;
    std::vector<double> expected(samplers_.buffers().size());
    thinned_.resize(expected.size());
    for (size_t i = 0; Collector::Stream & stream : collector_.streams()) {
        const Event& event = list_.events[stream.event];
        if (is_thinned(event)) {
            const double rate = event.is_clock() ? 1 / period_of_clock(event.attr)
                                : event.attr.freq != 0
                                    ? static_cast<double>(event.attr.sample_freq) / 1e9
                                    : 0;
            expected[stream.buffer] += rate * meter_.cost_of_a_sample(i);
            thinned_[stream.buffer].push_back(&stream);
        }
        i++;
    }
    for (size_t buffer = 0; buffer < expected.size(); buffer++) {
        if (budgets_.emplace_back(*limit_, expected[buffer]).thinning() == 1)
            continue;
        for (Collector::Stream* stream : thinned_[buffer])
            set_rate(*stream);
    }
}

void RecordCost::set_rate(Collector::Stream& stream) {
    stream.thinning = budgets_[stream.buffer].thinning();
    stream.period = apply_rate(list_.events[stream.event], stream);
}

// In the order of the collector's streams.
std::vector<Metered> RecordCost::metered(const std::optional<HandlerChoice>& handlers) {
    std::vector<Metered> all;
    for (const Collector::Stream& stream : collector_.streams()) {
        const Event& event = list_.events[stream.event];
        const Attr& attr = event.attr;
        Metered& one = all.emplace_back(
            Metered{.fd = stream.fd, .cpu = samplers_.buffers()[stream.buffer].cpu, .attr = attr});
        // The calibration's stand-in would name no register, and one costs next to nothing.
        one.attr.sample_type &= ~uint64_t{PERF_SAMPLE_REGS_INTR};
        if (takes_samples(event))
            one.samples = [&stream, &event] {
                const Samplers::Reading reading = Samplers::read(*stream.fd, event.attr);
                const uint64_t taken = stream.samples + reading.lost;
                // A timer that lands where it may not sample has interrupted all the same.
                if (!event.is_clock() || event.attr.exclude_kernel == event.attr.exclude_user ||
                    stream.thinning)
                    return taken;
                return std::max(taken, static_cast<uint64_t>(static_cast<double>(reading.value) /
                                                             period_of_clock(event.attr)));
            };
        // An overflow that BPF drops has interrupted all the same.
        if (takes_samples(event) && event.role == Event::Role::user && handlers &&
            handlers->backend == IrqBackend::bpf)
            one.samples = [&stream, &event, tally = OverflowTally()]() mutable {
                return tally.update(stream, event);
            };
        if (event.role == Event::Role::user) {
            one.event = &event;
            one.count = [&stream, &attr] { return Samplers::read(*stream.fd, attr).value; };
            one.chains = &stream.chains;
        }
        one.follows = {stream.thread, stream.event};
        one.task_time = [&stream, &attr] { return Samplers::read(*stream.fd, attr).time_running; };
        if (attr.mmap != 0)
            one.side_band_records = [&stream] { return stream.side_band_records; };
    }
    return all;
}

void RecordCost::update(std::string& records) {
    const Clock::time_point now = Clock::now();
    if (next_step_ == Clock::time_point())
        next_step_ = now + step_;
    if (now < next_look_ || (!limit_ && now < next_step_))
        return;
    const uint64_t before = nanoseconds_now(CLOCK_THREAD_CPUTIME_ID);
    const Cost cost = meter_.read();
    if (now >= next_step_) {
        note_in_history(cost.totals);
        next_step_ = std::max(next_step_ + step_, now + step_ / 2);
    }
    // Until the first rates have been judged, it is worth looking often.
    const bool is_settling = limit_ && history_.empty();
    next_look_ = now + std::chrono::nanoseconds(nanoseconds_now(CLOCK_THREAD_CPUTIME_ID) - before) *
                           (is_settling ? 1 : rest_after_a_look);
    if (limit_)
        keep_budget(cost, records);
}

void RecordCost::note_in_history(const CostTotals& totals) {
    history_.push_back(totals);
    if (history_.size() < most_steps)
        return;
    for (size_t i = 0; i < most_steps / 2; i++)
        history_[i] = history_[2 * i + 1];
    history_.resize(most_steps / 2);
    step_ *= 2;
}

void RecordCost::keep_budget(const Cost& cost, std::string& records) {
    const auto each = [&](uint64_t time) { return static_cast<double>(time) / cost.cpu_count; };
    const Budget::Spent shared = {.time = each(cost.totals.cpu_time),
                                  .on_the_rest = each(cost.totals.tool)};
    for (size_t buffer = 0; buffer < budgets_.size(); buffer++) {
        const int cpu = samplers_.buffers()[buffer].cpu;
        Budget::Spent spent = shared;
        for (auto at = cost.parts.lower_bound({cpu, CostKind::samples});
             at != cost.parts.end() && at->first.first == cpu; ++at) {
            const bool is_of_samples = at->first.second == CostKind::samples;
            (is_of_samples ? spent.on_samples : spent.on_the_rest) +=
                static_cast<double>(at->second.total());
            spent.samples += is_of_samples ? at->second.count : 0;
        }
        if (budgets_[buffer].update(spent))
            thin(buffer, records);
    }
}

void RecordCost::thin(size_t buffer, std::string& records) {
    rate_changes_++;
    for (Collector::Stream* stream : thinned_[buffer]) {
        if (!list_.events[stream->event].is_clock()) {
            set_rate(*stream);
            continue;
        }
        // A clock's samples go on claiming its first period, so the collector mends them. Only
        // while it is stopped is it certain which of them came before the change.
        perf_control(*stream->fd, PERF_EVENT_IOC_DISABLE);
        collector_.collect_from(buffer, records);
        set_rate(*stream);
        if (samplers_.is_enabled())
            perf_control(*stream->fd, PERF_EVENT_IOC_ENABLE);
    }
}

std::optional<std::vector<uint64_t>> RecordCost::lost_samples() const {
    if (!meter_.is_measured())
        return std::nullopt;
    std::vector<uint64_t> lost(list_.events.size());
    for (const Collector::Stream& stream : collector_.streams()) {
        for (const perf_overhead_row& row : read_overhead(*stream.fd))
            lost[stream.event] += row.lost;
    }
    return lost;
}

Cost cost_since(const Cost& before, Cost now) {
    // An estimate can fall as it gets better.
    const auto lessen = [](uint64_t& value, uint64_t by) { value -= std::min(value, by); };
    const auto lessen_part = [&](CostPart& part, const CostPart& by) {
        lessen(part.count, by.count);
        lessen(part.measured, by.measured);
        lessen(part.estimated, by.estimated);
    };
    const auto lessen_totals = [&](CostTotals& totals) {
        lessen(totals.elapsed, before.totals.elapsed);
        lessen(totals.cpu_time, before.totals.cpu_time);
        lessen(totals.tool, before.totals.tool);
        lessen_part(totals.kernel, before.totals.kernel);
    };
    for (const auto& [key, part] : before.parts)
        lessen_part(now.parts[key], part);
    lessen_totals(now.totals);
    std::erase_if(now.history,
                  [&](const CostTotals& step) { return step.elapsed <= before.totals.elapsed; });
    std::ranges::for_each(now.history, lessen_totals);
    now.rate_changes -= before.rate_changes;
    return now;
}

Cost RecordCost::so_far() {
    Cost cost = meter_.read();
    cost.history = history_;
    if (!history_.empty() &&
        std::chrono::nanoseconds(cost.totals.elapsed - history_.back().elapsed) < step_ / 2)
        cost.history.pop_back();
    cost.history.push_back(cost.totals);
    cost.budget = static_cast<uint32_t>(std::lround(limit_.value_or(0) * 1e6));
    cost.rate_changes = rate_changes_;
    return cost;
}

}  // namespace perfx
