// SPDX-License-Identifier: GPL-2.0
// The BPF method as a CounterSet: the user's events become the lanes that the hooks read.
#include <algorithm>
#include <atomic>

#include "live/events/hybrid.h"
#include "live/events/perf_fd.h"
#include "live/irq/bpf_hooks.h"
#include "live/irq/row_counters.h"

namespace perfx {
namespace {

bool is_hardware(const Event& event, perf_hw_id id) {
    return event.attr.type == PERF_TYPE_HARDWARE && (event.attr.config & PERF_HW_EVENT_MASK) == id;
}

// Any code makes it grow, so it stands still only while it is off the PMU.
bool never_rests(const Event& event) {
    return is_hardware(event, PERF_COUNT_HW_CPU_CYCLES) ||
           is_hardware(event, PERF_COUNT_HW_INSTRUCTIONS) ||
           is_hardware(event, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
}

Event software_helper(const char* name, perf_sw_ids id) {
    Event event;
    event.name = name;
    event.attr.type = PERF_TYPE_SOFTWARE;
    event.attr.config = id;
    return event;
}

uint64_t take_extreme(__u64& extreme, bool reset) {
    return reset ? std::atomic_ref(extreme).exchange(0) : std::atomic_ref(extreme).load();
}

// The hooks go on while a row is read. This copies it to `words`, and again if a call has ended
// meanwhile, so that its figures are of the same calls.
BpfHooks::Row snapshot_of(const BpfHooks::Row& live, bool reset_extremes,
                          std::vector<uint64_t>& words) {
    const auto* first = reinterpret_cast<const uint64_t*>(live.totals);
    words.assign(static_cast<size_t>(std::to_address(live.buckets.end()) - first), 0);
    BpfHooks::Row copy = live;
    copy.totals = reinterpret_cast<irq_row*>(words.data());
    copy.figures = {reinterpret_cast<irq_figure*>(copy.totals + 1), live.figures.size()};
    copy.buckets = std::span(words).last(live.buckets.size());

    // An extreme that an earlier attempt has reset is only in the copy.
    std::vector<std::pair<__u64*, __u64>> extremes = {{&live.totals->max_wait_ns, 0}};
    for (irq_figure& figure : live.figures)
        extremes.insert(extremes.end(), {{&figure.inverted_min, 0}, {&figure.max, 0}});
    const std::atomic_ref calls(live.totals->calls);
    constexpr int most_attempts = 8;
    for (int attempt = 0; attempt < most_attempts; attempt++) {
        const uint64_t before = calls.load();
        for (auto& [place, taken] : extremes)
            taken = std::max<__u64>(taken, take_extreme(*place, reset_extremes));
        std::memcpy(words.data(), first, words.size() * sizeof(uint64_t));
        if (calls.load() == before)
            break;
    }
    for (const auto& [place, taken] : extremes)
        std::memcpy(words.data() + (reinterpret_cast<const uint64_t*>(place) - first), &taken,
                    sizeof(taken));
    return copy;
}

class BpfIrqCounters : public RowCounters {
public:
    BpfIrqCounters(Opener& opener, const Target& target, const HandlerChoice& choice,
                   const Interrupts& interrupts, const IrqCounting& how)
        // The kernel adds up the tasks' times, so the log has only the slow calls.
        : RowCounters(target.cpus, {.slower_than = how.slower_than}),
          selection_(choice.selection),
          names_(choice.handlers),
          checks_calls_(selection_.has(SourceKind::irq)) {
        BpfPlan plan{.selection = selection_,
                     .cpus = cpus_,
                     .spare_cpu = calibration_cpu(cpus_),
                     .how = how};
        const int spare = plan.spare_cpu;
        std::set<int> cpus = cpus_;
        cpus.insert(spare);
        groups_ = open_on_cpus(opener, cpus, {});
        plan_lanes(opener, plan);

        control_on(spare, PERF_EVENT_IOC_ENABLE);
        hooks_.emplace(std::move(plan), interrupts);
        control_on(spare, PERF_EVENT_IOC_DISABLE);
        std::erase_if(groups_, [&](auto& group) { return !cpus_.contains(group.scope.cpu); });
        for (const OpenGroup& group : groups_) {
            for (const size_t event : group.events)
                events_on_[group.scope.cpu].push_back(event);
        }
        if (how.slower_than > 0)
            open_logs(opener, how.ring_pages);
    }

    bool has_whole_threads() const { return hooks_->config().whole_threads != 0; }

    void enable() override {
        RowCounters::enable();
        hooks_->turn(true);
        if (checks_calls_)
            at_start_ = Interrupts::counts_now();
    }
    void disable() override {
        if (checks_calls_)
            at_end_ = Interrupts::counts_now();
        hooks_->turn(false);
        RowCounters::disable();
    }
    std::map<int, CostPart> hook_cost() override { return hooks_->cost(); }

    // Some kernels now and then skip a tracepoint's programs. /proc still has those interrupts, and
    // as it is read while the hooks are on, it has no others.
    std::vector<CounterValue> read() override {
        const Interrupts now =
            at_end_ || !checks_calls_ ? at_end_.value_or(Interrupts()) : Interrupts::counts_now();
        std::vector<CounterValue> counts = RowCounters::read();
        // An IRQ's calls may be in that row.
        if (std::ranges::count(counts, other_irqs, &CounterValue::irq) > 0)
            return counts;
        for (CounterValue& count : counts) {
            if (!count.irq || kind_of(*count.irq) != SourceKind::irq ||
                !now.irqs.contains(*count.irq))
                continue;
            const uint64_t calls = now.calls_since(at_start_, *count.irq, count.cpu);
            // One may be under way while the run goes on.
            const uint64_t sure = calls - std::min<uint64_t>(calls, at_end_ ? 0 : 1);
            uint64_t& skipped = skipped_[{*count.irq, count.cpu}];
            skipped = std::max(skipped, sure - std::min(sure, count.calls));
            count.calls += skipped;
            count.missed += skipped;
        }
        return counts;
    }

    CallNews take_calls() override {
        if (hooks_->config().by_task == 0)
            return RowCounters::take_calls();
        for (const auto& [index, time] : hooks_->take_tasks()) {
            const BpfHooks::Row row = hooks_->row(index);
            log_.add(TaskLoss{time.calls, time.time_ns,
                              call_from(time.longest, row.source, name_in(row), row.cpu)});
        }
        CallNews news = RowCounters::take_calls();
        const uint64_t dropped = hooks_->dropped_task_calls();
        news.lost += dropped - std::exchange(dropped_, dropped);
        return news;
    }

private:
    void control_on(int cpu, unsigned long request) const {
        for (const OpenGroup& group : groups_) {
            if (group.scope.cpu == cpu)
                perf_control(group.fds[0], request);
        }
    }

    void plan_lanes(const Opener& opener, BpfPlan& plan) {
        const std::vector<Event>& events = opener.list().events;
        for (const OpenGroup& group : groups_) {
            for (size_t i = 0; i < group.events.size(); i++) {
                const Event& event = events[group.events[i]];
                size_t& lane = lanes_[group.events[i]];
                if (event.is_clock())
                    continue;
                if (lane == 0) {
                    plan.lanes.push_back(
                        {.events = {},
                         .counts_instructions = is_hardware(event, PERF_COUNT_HW_INSTRUCTIONS),
                         .figure = events[first_twin(events, group.events[i])].row});
                    lane = plan.lanes.size();
                }
                plan.lanes[lane - 1].events[group.scope.cpu] = &group.fds[i];
            }
        }
        plan.reads_clock = std::ranges::any_of(lanes_, [](auto& one) { return one.second == 0; });

        // The helper that reads a counter does not tell whether it is on the PMU. An event that
        // may rightly count nothing gets a clock into its group, which stops when it does.
        for (const OpenGroup& group : groups_) {
            for (const size_t event : group.events) {
                const size_t lane = lanes_[event];
                if (events[event].hardware.empty())
                    continue;
                if (never_rests(events[event])) {
                    plan.lanes[lane - 1].witness = static_cast<uint8_t>(lane);
                    continue;
                }
                if (plan.lanes[lane - 1].witness == 0) {
                    plan.lanes.emplace_back();
                    plan.lanes[lane - 1].witness =
                        static_cast<uint8_t>(std::min<size_t>(plan.lanes.size(), IRQ_LANES));
                    plan.lanes.back().witness = plan.lanes[lane - 1].witness;
                }
                plan.lanes[plan.lanes[lane - 1].witness - 1].events[group.scope.cpu] =
                    &helpers_.emplace_back(
                        opener.open_helper(software_helper("cpu-clock", PERF_COUNT_SW_CPU_CLOCK),
                                           group.scope, group.fds[0].get()));
            }
        }
    }

    void open_logs(const Opener& opener, size_t pages) {
        Event output = software_helper("bpf-output", PERF_COUNT_SW_BPF_OUTPUT);
        output.attr.sample_type = PERF_SAMPLE_RAW;
        output.attr.sample_period = 1;
        std::map<int, const Fd*> logs;
        for (const int cpu : cpus_)
            logs[cpu] = &helpers_.emplace_back(opener.open_helper(output, {.cpu = cpu}, -1));
        map_logs(logs, pages);
        for (const auto& [cpu, fd] : logs) {
            hooks_->log_to(cpu, *fd);
            perf_control(*fd, PERF_EVENT_IOC_ENABLE);
        }
    }

    std::string name_in(const BpfHooks::Row& row) const {
        const auto known = names_.find(number_of(row.source));
        if (!row.name().empty() || !fixed_name_of(row.source).empty() || known == names_.end() ||
            row.totals->place >= known->second.size())
            return std::string(row.name());
        return known->second[row.totals->place];
    }

    std::vector<HandlerCount> rows(bool reset_extremes) override {
        // A driver that is loaded again gets new rows under the same names.
        std::map<std::tuple<int, int, uint32_t, std::string, size_t>, HandlerCount> merged;
        logged_ = 0;
        std::vector<uint64_t> words;
        for (const BpfHooks::Row& live : hooks_->rows()) {
            if (live.totals->is_wanted == 0)
                continue;
            const BpfHooks::Row row = snapshot_of(live, reset_extremes, words);
            logged_ += row.totals->logged;
            const HandlerCount common = count_of(row);
            std::map<size_t, HandlerCount> by_lane;
            for (const size_t event : events_on_[row.cpu]) {
                const size_t lane = lanes_.at(event);
                if (!by_lane.contains(lane))
                    by_lane[lane] = with_lane(common, row, lane);
                by_lane[lane].event = event;
                const auto [entry, is_new] = merged.try_emplace(
                    {row.cpu, row.source, common.instance, common.name, event}, by_lane[lane]);
                if (!is_new)
                    add_count(entry->second, by_lane[lane]);
            }
        }
        std::vector<HandlerCount> counts;
        counts.reserve(merged.size());
        for (auto& [key, count] : merged)
            counts.push_back(std::move(count));
        return counts;
    }

    // What is the same for all events.
    HandlerCount count_of(const BpfHooks::Row& row) const {
        const irq_row& totals = *row.totals;
        const SourceKind kind = kind_of(row.source);
        const uint64_t calls = totals.calls;
        const bool is_whole = kind == SourceKind::thread && has_whole_threads();
        const bool has_result = kind == SourceKind::irq || kind == SourceKind::thread;
        return {.cpu = row.cpu,
                .source = row.source,
                .instance = totals.place,
                .name = name_in(row),
                .calls = calls,
                .followers = std::min<uint64_t>(totals.followers, calls),
                .answered = is_whole ? 0 : calls,
                .claimed = has_result ? totals.claimed : calls,
                .waits = {totals.waits, totals.wait_ns, totals.max_wait_ns},
                .is_whole_thread = is_whole};
    }

    HandlerCount with_lane(HandlerCount count, const BpfHooks::Row& row, size_t lane) const {
        const irq_figure& figure = row.figures[lane];
        count.missed = std::min<uint64_t>(figure.missed, count.calls);
        count.value = figure.raw;
        count.not_own = hooks_->not_own(row, lane);
        if (lane < hooks_->config().histograms)
            count.histogram = {
                row.buckets.subspan(lane * PERF_IRQ_FINE_BUCKETS, PERF_IRQ_FINE_BUCKETS),
                ~figure.inverted_min, figure.max};
        if (lane == 0)
            count.slowest = slowest_from(row.totals->slowest, count);
        return count;
    }

    static void add_count(HandlerCount& sum, const HandlerCount& more) {
        sum.calls += more.calls;
        sum.missed += more.missed;
        sum.followers += more.followers;
        sum.answered += more.answered;
        sum.claimed += more.claimed;
        sum.value += more.value;
        sum.not_own += more.not_own;
        sum.histogram += more.histogram;
        keep_slowest(sum.slowest, more.slowest);
    }

    std::optional<HandlerCall> call_in(uint32_t type, Bytes body, int cpu) override {
        if (type != PERF_RECORD_SAMPLE)
            return std::nullopt;
        ByteReader reader(body);
        const Bytes raw = reader.take(reader.read<uint32_t>());
        irq_call_record record{};
        std::memcpy(&record, raw.data(), std::min(raw.size(), sizeof(record)));

        const BpfHooks::Row row = hooks_->row(record.row);
        HandlerCall call = call_from(record.call, row.source, name_in(row), cpu);
        call.start = record.start_ns;
        if (hooks_->config().rq_offset != 0)
            call.stolen = record.stolen_ns;
        for (const size_t event : events_on_[cpu]) {
            const size_t lane = lanes_.at(event);
            if (lane == 0 || record.counts[lane] != UINT64_MAX)
                call.counts[event] = lane == 0 ? call.duration : record.counts[lane];
        }
        return call;
    }

    const IrqSelection selection_;
    const std::map<int, std::vector<std::string>> names_;
    const bool checks_calls_;
    Interrupts at_start_;
    std::optional<Interrupts> at_end_;
    // By IRQ and CPU.
    std::map<std::pair<int, int>, uint64_t> skipped_;
    // By event. Every clock is lane 0.
    std::map<size_t, size_t> lanes_;
    // By CPU, the events that count there.
    std::map<int, std::vector<size_t>> events_on_;
    std::deque<Fd> helpers_;
    std::optional<BpfHooks> hooks_;
    uint64_t dropped_ = 0;
};

}  // namespace

std::unique_ptr<CounterSet> open_bpf_irq_counters(Opener& opener, const Target& target,
                                                  HandlerChoice& choice,
                                                  const Interrupts& interrupts,
                                                  const IrqCounting& how) {
    auto counters = std::make_unique<BpfIrqCounters>(opener, target, choice, interrupts, how);
    choice.has_whole_threads = counters->has_whole_threads();
    return counters;
}

}  // namespace perfx
