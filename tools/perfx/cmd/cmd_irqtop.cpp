// SPDX-License-Identifier: GPL-2.0
#include <bit>
#include <fmt/core.h>

#include "base/clock.h"
#include "cmd/commands.h"
#include "cmd/event_options.h"
#include "cmd/target_options.h"
#include "cmd/top.h"
#include "live/cost/cost_meter.h"
#include "live/events/hybrid.h"
#include "live/host/steal_time.h"
#include "live/host/sysfs.h"
#include "live/host/workload.h"
#include "live/irq/call_log.h"
#include "live/irq/handler_choice.h"
#include "output/views/irq_table.h"

namespace perfx {
namespace {

struct IrqTopOptions : TargetRequest {
    // The options refer to this object, and to `events`.
    std::vector<Option> table(EventOptions& events) {
        // clang-format off
        const std::vector<Option> own = {
            {'e', "event", events_value, "show these per call, in place of cycles, IPC and cache misses",
             [&](Text t) { events.add(t); has_own_events = true; }},
            {'C', "cpu", "CPUS", "watch these CPUs, as in 0-3,8",
             [&](Text t) { cpus = option_cpus(t); }},
            {'I', "irq", {"SOURCES", OptionValue::Kind::irqs}, "watch only these, as in stat",
             [&](Text t) { irqs.arguments.push_back({t, false}); }},
            slower_than_option("log each call that takes this long, as in 100us", slower_than),
            {0, "by-task", "", "show which task lost how much time to which handler",
             [&](Text) { by_task = true; }},
            backend_option("how to count in handlers: auto, kernel, bpf or tracepoint", irqs),
            {0, "mmap-pages", "PAGES", "each CPU's buffer for the log, or for the tracepoint method",
             [&](Text t) { ring_pages = std::bit_ceil(option_number("--mmap-pages", t, 1, 1 << 20)); }},
        };
        // clang-format on
        return joined({own, top.table()});
    }

    void finish(const Arguments& operands, EventOptions& events) {
        top.command = operands;
        all_cpus = !cpus;
        if (by_task && top.format == TopOptions::Format::open_metrics)
            throw UsageError("--by-task has no OpenMetrics, as each task would be a new series",
                             "use --format json or csv");
        if (!has_own_events && !events.pmus().cores().empty())
            events.add("cycles,instructions,cache-misses");
        list = events.finish();
        if (!has_own_events)
            merge_twins(list.events);
        for (const Event& event : list.events)
            check_irq_event(event);
    }

    TopOptions top;
    HandlerRequest irqs;
    EventList list;
    bool has_own_events = false;
    size_t ring_pages = 0;
    uint64_t slower_than = 0;
    bool by_task = false;
};

class IrqTop : public LiveSource {
public:
    explicit IrqTop(const IrqTopOptions& options)
        : options_(options), list_(options.list), target_(find_target(options)) {
        const Interrupts interrupts = Interrupts::now();
        for (const auto& [number, irq] : interrupts.irqs) {
            if (!irq.label.empty())
                labels_[number] = irq.label;
        }
        choice_ = select_handlers(options.irqs, interrupts, false);
        try {
            if (options.irqs.empty())
                choice_.selection = usual_sources(interrupts);
            notes_ = choose_irq_method(options.irqs, *target_.cpus.begin(), choice_);
            open(interrupts);
        } catch (const UsageError&) {
            throw;
        } catch (const Error& error) {
            if (options.irqs.backend || options.has_own_events || !options.irqs.empty() ||
                options.slower_than > 0 || options.by_task)
                throw;
            meter_.reset();
            unmarked_.reset();
            counters_ = open_proc_counters(target_, interrupts);
            method_ = "procfs";
            events_ = {list_.events[0]};
            notes_ = {as_note("Only calls can be shown", error)};
        }
    }

    void enable() override {
        is_running_ = true;
        counters_->enable();
        if (unmarked_)
            unmarked_->enable();
        steal_before_ = steal_time(target_.cpus);
        if (meter_)
            meter_->start();
    }

    void disable() override {
        is_running_ = false;
        if (meter_)
            meter_->stop();
        if (unmarked_)
            unmarked_->disable();
        counters_->disable();
    }

    std::vector<int> wakeup_fds() const override { return counters_->wakeup_fds(); }
    void drain() override { counters_->drain(); }
    LiveTable empty_table() override { return table_of(describe(1)); }

    LiveTable next_table(double seconds) override {
        IrqInterval interval = describe(seconds);
        std::vector<HandlerCount> counts = read_handlers();
        interval.calls = counters_->take_calls();
        const uint64_t steal = steal_time(target_.cpus);
        interval.steal_time = steal - std::min(steal, std::exchange(steal_before_, steal));
        interval.rows = make_handler_rows(handlers_since(before_, counts), list_.events);
        before_ = std::move(counts);
        // The kernel forgets the slowest calls when the counters are opened anew.
        for (HandlerRow& row : interval.rows) {
            auto& slowest = slowest_[{row.source, row.instance, row.name}];
            keep_slowest(slowest, row.slowest);
            row.slowest = slowest;
        }
        interval.lost_records =
            counters_->lost_records() - std::exchange(lost_before_, counters_->lost_records());
        if (meter_)
            interval.cost = cost_since_last_time();
        locate(interval);

        // The methods' own limits on rows lie below this.
        constexpr size_t most_room = 64;
        const bool is_full = !interval.rows.empty() && interval.rows.back().source == other_irqs;
        const bool grows = is_full && room_ < most_room;
        if (is_full)
            interval.notes.push_back(fmt::format(
                "The kernel's table was full, so some sources share the row \"other\".{}",
                grows ? " It grows now." : ""));
        const bool has_other_cpus = options_.all_cpus && online_cpus() != target_.cpus;
        if (has_other_cpus)
            interval.notes.emplace_back(
                "A CPU came or went, and was seen for a part of the interval.");
        if (is_running_ && (grows || has_other_cpus))
            reopen(grows);
        return table_of(std::move(interval));
    }

private:
    LiveTable table_of(IrqInterval interval) const {
        return options_.by_task ? irq_task_table(std::move(interval))
                                : irq_table(std::move(interval));
    }

    // What the method has never seen gets its calls from /proc. That is read first, or a source's
    // first call could pass for unseen.
    std::vector<HandlerCount> read_handlers() {
        std::vector<HandlerCount> from_proc =
            unmarked_ ? unmarked_->handlers() : decltype(from_proc)();
        std::vector<HandlerCount> counts = counters_->handlers();
        std::set<int> seen;
        for (const HandlerCount& count : counts)
            seen.insert(count.source);
        for (HandlerCount& count : from_proc) {
            const bool may_be_in_other =
                seen.contains(other_irqs) && kind_of(count.source) == SourceKind::irq;
            if (!seen.contains(count.source) && !may_be_in_other)
                counts.push_back(std::move(count));
        }
        return counts;
    }

    static IrqSelection usual_sources(const Interrupts& interrupts) {
        IrqSelection selection{.all = true, .numbers = {}, .all_threads = true};
        for (const auto& [source, counts] : interrupts.fixed) {
            if (kind_of(source) == SourceKind::softirq || !counts.counts.empty() ||
                vectors()[static_cast<size_t>(number_of(source))].is_usual)
                selection.numbers.insert(source);
        }
        return selection;
    }

    void open(const Interrupts& interrupts) {
        Opener opener(list_);
        counters_ = open_irq_counters(choice_, opener, target_, interrupts,
                                      {.ring_pages = options_.ring_pages,
                                       .detail = true,
                                       .room = room_,
                                       .slower_than = options_.slower_than,
                                       .by_task = options_.by_task});
        method_ = name_of(choice_.backend);
        if (options_.irqs.empty())
            unmarked_ = open_proc_counters(target_, interrupts);
        const std::map<size_t, Error> unsupported = opener.unsupported();
        if (!unsupported.empty() && (options_.has_own_events || unsupported.contains(0)))
            throw Error(unsupported.begin()->second);
        events_.clear();
        for (size_t i = 0; i < list_.events.size(); i++) {
            if (!unsupported.contains(i) &&
                std::ranges::count(events_, list_.events[i].row, &Event::row) == 0)
                events_.push_back(list_.events[i]);
        }
        meter_.emplace(counters_->metered(list_), target_,
                       [this] { return counters_->hook_cost(); });
    }

    void reopen(bool with_more_room) {
        room_ *= with_more_room ? 4 : 1;
        const bool has_only_calls = !meter_;
        meter_.reset();
        counters_.reset();
        before_.clear();
        cost_before_ = {};
        lost_before_ = 0;
        target_ = find_target(options_);
        if (has_only_calls)
            counters_ = open_proc_counters(target_, Interrupts::now());
        else
            open(Interrupts::now());
        enable();
    }

    CostTotals cost_since_last_time() {
        CostTotals cost = meter_ ? meter_->read().totals : CostTotals();
        const CostTotals before = std::exchange(cost_before_, cost);
        cost.tool -= std::min(cost.tool, before.tool);
        cost.kernel.measured -= std::min(cost.kernel.measured, before.kernel.measured);
        cost.kernel.estimated -= std::min(cost.kernel.estimated, before.kernel.estimated);
        return cost;
    }

    template <typename Named>
    void relabel(Named& named) const {
        if (const auto label = labels_.find(named.source); label != labels_.end())
            named.name = label->second;
    }

    // The devices are looked for again only when an IRQ is new.
    void locate(IrqInterval& interval) {
        bool has_news = false;
        for (HandlerRow& row : interval.rows) {
            has_news |=
                kind_of(row.source) == SourceKind::irq && located_.insert(row.source).second;
            relabel(row);
        }
        for (HandlerCall& call : interval.calls.slow)
            relabel(call);
        for (TaskLoss& loss : interval.calls.tasks)
            relabel(loss.longest);
        if (has_news) {
            devices_ = devices_of_irqs();
            nodes_ = nodes_of_cpus();
        }
        interval.diagnoses = diagnose_handlers(interval.rows, devices_, nodes_);
        interval.nodes = nodes_;
    }

    IrqInterval describe(double seconds) const {
        IrqInterval interval;
        interval.seconds = seconds;
        interval.cpu_count = target_.cpus.size();
        interval.method = method_;
        interval.is_for_people = options_.top.format == TopOptions::Format::text;
        interval.events = events_;
        interval.all_events = list_.events;
        interval.slower_than = options_.slower_than;
        interval.boot_time = nanoseconds_now(CLOCK_REALTIME) - nanoseconds_now(CLOCK_MONOTONIC);
        interval.affinity = affinity_of;
        interval.notes = notes_;
        if (meter_ && !choice_.why_not_bpf.empty())
            interval.notes.push_back(fmt::format(
                "Tracepoints serve, which cost far more than BPF: {}.", choice_.why_not_bpf));
        return interval;
    }

    const IrqTopOptions& options_;
    EventList list_;
    Target target_;
    HandlerChoice choice_;
    std::string method_;
    std::vector<Event> events_;
    std::vector<std::string> notes_;
    size_t room_ = 1;
    std::unique_ptr<CounterSet> counters_;
    // For the rows of /proc/interrupts that the method cannot see.
    std::unique_ptr<CounterSet> unmarked_;
    std::optional<CostMeter> meter_;
    bool is_running_ = false;

    // As of the last interval.
    std::vector<HandlerCount> before_;
    CostTotals cost_before_;
    uint64_t lost_before_ = 0;
    uint64_t steal_before_ = 0;
    std::map<std::tuple<int, uint32_t, std::string>, std::vector<HandlerCall>> slowest_;

    std::map<int, std::string> labels_;
    std::set<int> located_;
    std::map<int, IrqDevice> devices_;
    std::map<int, int> nodes_;
};

class IrqTopCommand : public Command {
public:
    IrqTopCommand() { events_.add("cpu-clock"); }

    Usage usage() const override { return {"irqtop", "[--] [COMMAND [ARGUMENT]...]", true}; }
    std::vector<Option> options() override { return options_.table(events_); }

    int run(const Arguments& operands) override {
        options_.finish(operands, events_);
        raise_descriptor_limit();
        IrqTop source(options_);
        return run_top(options_.top, source);
    }

private:
    IrqTopOptions options_;
    EventOptions events_;
};

}  // namespace

std::unique_ptr<Command> make_irqtop() {
    return std::make_unique<IrqTopCommand>();
}

}  // namespace perfx
