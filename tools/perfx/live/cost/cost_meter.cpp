// SPDX-License-Identifier: GPL-2.0
#include "live/cost/cost_meter.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ctime>

#include "base/clock.h"
#include "base/text.h"
#include "live/events/chain_depths.h"
#include "live/events/perf_fd.h"
#include "live/events/pmu.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

uint64_t times(double count, double each) {
    return static_cast<uint64_t>(std::llround(count * std::max(each, 0.0)));
}

double entries(const perf_overhead_total& total) {
    return static_cast<double>(total.shares) / PERF_OVERHEAD_WHOLE;
}

// The cost of a sample whose chain is as deep as these are on average.
double at_depth(const SampleCost& cost, const ChainDepths* depths) {
    if (depths == nullptr || depths->chains == 0)
        return cost.whole;
    const auto mean = [&](uint64_t frames) {
        return static_cast<double>(frames) / static_cast<double>(depths->chains);
    };
    return cost.whole + (mean(depths->kernel_frames) - cost.kernel_frames) * cost.per_kernel_frame +
           (mean(depths->user_frames) - cost.user_frames) * cost.per_user_frame;
}

bool follows_a_thread(const Metered& event) {
    return event.follows.first >= 0;
}

// An event may have missed some CPUs, or waited for the PMU, so each thread's best one counts.
uint64_t time_of_tasks(const std::vector<Metered>& events) {
    std::map<std::pair<int, size_t>, uint64_t> by_event;
    for (const Metered& event : events)
        by_event[event.follows] += follows_a_thread(event) ? event.task_time() : 0;
    std::map<int, uint64_t> by_thread;
    for (const auto& [key, time] : by_event)
        by_thread[key.first] = std::max(by_thread[key.first], time);
    uint64_t sum = 0;
    for (const auto& [thread, time] : by_thread)
        sum += time;
    return sum;
}

// Such as anybody may open.
Attr software_event(perf_sw_ids id) {
    Attr attr{};
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = id;
    attr.exclude_kernel = attr.exclude_hv = 1;
    return attr;
}

double rotation_interval() {
    constexpr uint64_t usual_ms = 4;
    const Pmus pmus;
    const auto cores = pmus.cores();
    const auto text =
        cores.empty() ? std::nullopt : read_text(cores[0]->path + "/perf_event_mux_interval_ms");
    return 1e6 * static_cast<double>(
                     std::max<uint64_t>(parse_unsigned(text.value_or("")).value_or(usual_ms), 1));
}

uint64_t nanoseconds_since(std::chrono::steady_clock::time_point start) {
    return static_cast<uint64_t>((std::chrono::steady_clock::now() - start) /
                                 std::chrono::nanoseconds(1));
}

}  // namespace

uint64_t own_cpu_time() {
    return nanoseconds_now(CLOCK_PROCESS_CPUTIME_ID);
}

CostMeter::CostMeter(std::vector<Metered> events, const Target& target, HookCost hook_cost)
    : events_(std::move(events)),
      hook_cost_(std::move(hook_cost)),
      cpu_count_(target.threads.empty() ? static_cast<uint32_t>(target.cpus.size()) : 0) {
    for (const Metered& event : events_)
        is_measured_ = is_measured_ && ask_for_overhead(*event.fd);
    for (const Metered& event : events_) {
        sample_costs_.push_back(calibrated(event));
        note_what_is_left_out(event);
    }
    if (!is_measured_ && std::ranges::any_of(events_, [](const Metered& event) {
            return static_cast<bool>(event.side_band_records);
        }))
        calibrated(software_event(PERF_COUNT_SW_PAGE_FAULTS), {});
    // No event follows the threads, so there is only the CPUs' time to go by.
    if (cpu_count_ == 0 && std::ranges::none_of(events_, follows_a_thread))
        cpu_count_ = static_cast<uint32_t>(online_cpus().size());
}

SampleCost CostMeter::calibrated(const Metered& event) {
    const Attr& attr = event.attr;
    if (event.event != nullptr && attr.type == PERF_TYPE_TRACEPOINT) {
        const std::string& name = event.event->tracepoint;
        const std::pair kind(
            tracepoint_like(name) + (name.starts_with("raw_syscalls:") ? " itself" : ""),
            event.samples ? attr.sample_type : 0);
        const auto [known, is_new] = tracepoints_.try_emplace(kind);
        if (is_new)
            known->second = calibrate_tracepoint(name, attr);
        if (const std::optional<SampleCost>& cost = known->second)
            return *cost;
        left_out_.insert("reaching the tracepoints");
    }
    if (event.event != nullptr && attr.type == PERF_TYPE_BREAKPOINT && !event.samples)
        return {.hit = calibrated(attr, {}).whole};
    return event.samples ? calibrated(attr, event.members) : SampleCost();
}

void CostMeter::note_what_is_left_out(const Metered& event) {
    if (event.event == nullptr)
        return;
    const Event& own = *event.event;
    const std::string system = own.tracepoint.substr(0, own.tracepoint.find(':'));
    if (!own.filter.empty())
        left_out_.insert("the hits that a filter rejects");
    if (system == "syscalls")
        left_out_.insert("the slower entry of other system calls");
    if (system.find("probe") != std::string::npos || system.starts_with("sdt_") ||
        own.name.starts_with("kprobe/") || own.name.starts_with("uprobe/"))
        left_out_.insert("the traps of probes");
    if (own.aux)
        left_out_.insert(is_measured_ ? "the hardware's own work" : "the trace");
}

SampleCost CostMeter::calibrated(const Attr& attr, const std::vector<Attr>& members) {
    const Attr stand_in = stand_in_for(attr);
    for (const auto& [known, cost] : calibrations_) {
        if (known.type == stand_in.type && known.config == stand_in.config &&
            known.sample_type == stand_in.sample_type)
            return cost;
    }
    std::optional<SampleCost> cost = calibrate_samples(stand_in, members);
    // All the counters or debug registers may be taken. A timer's interrupt is the next best.
    if (!cost && stand_in.type != PERF_TYPE_SOFTWARE) {
        Attr timer = attr;
        timer.type = PERF_TYPE_SOFTWARE;
        timer.config = PERF_COUNT_SW_CPU_CLOCK;
        cost = calibrate_samples(stand_in_for(timer), {});
    }
    has_gaps_ |= !cost;
    return calibrations_.emplace_back(stand_in, cost.value_or(SampleCost())).second;
}

// Where the kernel cannot measure, this takes in a bare sample as well.
double CostMeter::unmeasured_timer() {
    const SampleCost timer = calibrated(software_event(PERF_COUNT_SW_CPU_CLOCK), {});
    return timer.whole - timer.measured;
}

void CostMeter::start() {
    if (started_)
        return;
    started_ = {Clock::now(), own_cpu_time()};
    first_start_ = first_start_.value_or(started_->first);
}

void CostMeter::stop() {
    if (!started_)
        return;
    running_ += nanoseconds_since(started_->first);
    tool_ += own_cpu_time() - started_->second;
    elapsed_ = nanoseconds_since(first_start_.value_or(started_->first));
    started_.reset();
}

Cost CostMeter::read() {
    Cost cost;
    cost.is_measured = is_measured_;
    cost.cpu_count = cpu_count_;
    CostTotals& totals = cost.totals;
    totals.elapsed = started_ && first_start_ ? nanoseconds_since(*first_start_) : elapsed_;
    totals.tool = tool_ + (started_ ? own_cpu_time() - started_->second : 0);
    totals.cpu_time = cpu_count_ * (running_ + (started_ ? nanoseconds_since(started_->first) : 0));
    totals.cpu_time += cpu_count_ == 0 ? time_of_tasks(events_) + totals.tool : 0;

    for (size_t i = 0; i < events_.size(); i++) {
        if (is_measured_)
            add_measured(i, cost);
        else
            add_estimated(i, cost);
    }
    if (!is_measured_)
        add_estimated_rotations(cost);
    for (const auto& [cpu, part] : hook_cost_ ? hook_cost_() : std::map<int, CostPart>())
        cost.parts[{cpu, CostKind::irq_hooks}] += part;
    if (has_gaps_)
        left_out_.insert("what could not be calibrated");
    cost.left_out.assign(left_out_.begin(), left_out_.end());

    std::erase_if(cost.parts, [](const auto& entry) {
        return entry.second.count == 0 && entry.second.total() == 0;
    });
    for (const auto& [key, part] : cost.parts)
        totals.kernel +=
            {key.second == CostKind::samples ? part.count : 0, part.measured, part.estimated};
    return cost;
}

// A sample's cost includes that of its own hit.
void CostMeter::add_hits(size_t index, uint64_t samples, Cost& cost) const {
    const Metered& event = events_[index];
    const double each = sample_costs_[index].hit;
    const uint64_t hits = each > 0 ? event.count() : 0;
    if (hits > samples)
        cost.parts[{event.cpu, CostKind::counted_hits}] +=
            {hits - samples, 0, times(static_cast<double>(hits - samples), each)};
}

void CostMeter::add_measured(size_t index, Cost& cost) {
    const SampleCost& sample = sample_costs_[index];
    uint64_t samples = 0;
    for (const perf_overhead_row& row : read_overhead(*events_[index].fd)) {
        const auto add = [&](CostKind kind, const perf_overhead_total& total, double unmeasured) {
            cost.parts[{static_cast<int>(row.cpu), kind}] +=
                {total.count, total.time, times(entries(total), unmeasured)};
        };
        const perf_overhead_total& turns = row.totals[PERF_OVERHEAD_MUX];
        add(CostKind::samples, row.totals[PERF_OVERHEAD_SAMPLE], sample.whole - sample.measured);
        // A calibration would disturb the run, and can wait for its end.
        add(CostKind::multiplexing, turns, turns.count > 0 && !started_ ? unmeasured_timer() : 0);
        add(CostKind::side_band, row.totals[PERF_OVERHEAD_SIDEBAND], 0);
        samples += row.totals[PERF_OVERHEAD_SAMPLE].count;
    }
    add_hits(index, samples, cost);
}

void CostMeter::add_estimated(size_t index, Cost& cost) {
    const Metered& event = events_[index];
    const uint64_t samples = event.samples ? event.samples() : 0;
    if (event.samples)
        cost.parts[{event.cpu, CostKind::samples}] +=
            {samples, 0,
             times(static_cast<double>(samples), at_depth(sample_costs_[index], event.chains))};
    add_hits(index, samples, cost);
    if (event.side_band_records) {
        // Like a software event's sample, it is written where it happens, with no interrupt.
        const uint64_t count = event.side_band_records();
        const double each = calibrated(software_event(PERF_COUNT_SW_PAGE_FAULTS), {}).whole;
        cost.parts[{event.cpu, CostKind::side_band}] +=
            {count, 0, times(static_cast<double>(count), each)};
    }
}

// While some group waits for the PMU, there is a rotation at each interval.
void CostMeter::add_estimated_rotations(Cost& cost) {
    struct Rotations {
        uint64_t waiting = 0;
        uint64_t running = 0;
    };
    // A thread's groups are enabled for the same time, but have no CPU to tell them by.
    std::map<std::pair<int, uint64_t>, Rotations> by_context;
    std::vector<Attr> attrs;
    for (const Metered& event : events_) {
        if (started_ || event.group_size == 0 || !is_on_a_pmu(event.attr))
            continue;
        const GroupReading reading = read_group(*event.fd, event.group_size);
        if (reading.running >= reading.enabled)
            continue;
        Rotations& context = by_context[{event.cpu, event.cpu < 0 ? reading.enabled >> 20 : 0}];
        context.waiting = std::max(context.waiting, reading.enabled);
        context.running += reading.running;
        if (by_context.size() == 1)
            attrs.push_back(event.attr);
    }
    if (by_context.empty())
        return;
    if (!rotation_) {
        const std::optional<double> rotation = calibrate_rotation(attrs);
        has_gaps_ |= !rotation;
        rotation_ = rotation.value_or(0) + unmeasured_timer();
    }
    const double interval = rotation_interval();
    for (const auto& [key, context] : by_context)
        cost.parts[{key.first, CostKind::multiplexing}] +=
            {times(static_cast<double>(context.running), 1 / interval), 0,
             times(static_cast<double>(context.waiting) / interval, *rotation_)};
}

}  // namespace perfx
