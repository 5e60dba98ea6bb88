// SPDX-License-Identifier: GPL-2.0
#include <bit>
#include <fmt/core.h>

#include "cmd/commands.h"
#include "cmd/event_options.h"
#include "cmd/target_options.h"
#include "cmd/top.h"
#include "live/cost/cost_meter.h"
#include "live/host/sysfs.h"
#include "live/host/workload.h"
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
            backend_option("how to count in handlers: auto, kernel or tracepoint", irqs),
            {0, "mmap-pages", "PAGES", "the tracepoint method's buffer on each CPU",
             [&](Text t) { ring_pages = std::bit_ceil(option_number("--mmap-pages", t, 1, 1 << 20)); }},
        };
        // clang-format on
        return joined({own, top.table()});
    }

    void finish(const Arguments& operands, EventOptions& events) {
        top.command = operands;
        all_cpus = !cpus;
        if (!has_own_events && !events.pmus().cores().empty())
            events.add("cycles,instructions,cache-misses");
        list = events.finish();
        for (const Event& event : list.events)
            check_irq_event(event);
    }

    TopOptions top;
    HandlerRequest irqs;
    EventList list;
    bool has_own_events = false;
    size_t ring_pages = 0;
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
            method_ = name_of(choice_.backend);
            open(interrupts);
        } catch (const UsageError&) {
            throw;
        } catch (const Error& error) {
            if (options.irqs.backend || options.has_own_events || !options.irqs.empty())
                throw;
            meter_.reset();
            counters_ = open_proc_counters(target_);
            method_ = "procfs";
            events_ = {list_.events[0]};
            notes_ = {as_note("Only calls can be shown", error)};
        }
    }

    void enable() override {
        is_running_ = true;
        counters_->enable();
        if (meter_)
            meter_->start();
    }

    void disable() override {
        is_running_ = false;
        if (meter_)
            meter_->stop();
        counters_->disable();
    }

    std::vector<int> wakeup_fds() const override { return counters_->wakeup_fds(); }
    void drain() override { counters_->drain(); }
    LiveTable empty_table() override { return irq_table(describe(1)); }

    LiveTable next_table(double seconds) override {
        IrqInterval interval = describe(seconds);
        std::vector<HandlerCount> counts = counters_->handlers();
        interval.rows = make_handler_rows(handlers_since(before_, counts), list_.events);
        before_ = std::move(counts);
        interval.lost_records =
            counters_->lost_records() - std::exchange(lost_before_, counters_->lost_records());
        if (meter_)
            interval.cost = cost_since_last_time();
        locate(interval);

        const bool is_full = !interval.rows.empty() && interval.rows.back().source == other_irqs;
        if (is_full)
            interval.notes.emplace_back(
                "The kernel's table was full, so some sources share the row \"other\". It grows "
                "now.");
        const bool has_other_cpus = options_.all_cpus && online_cpus() != target_.cpus;
        if (has_other_cpus)
            interval.notes.emplace_back(
                "A CPU came or went, and was seen for a part of the interval.");
        if (is_running_ && meter_ && (is_full || has_other_cpus))
            reopen(is_full);
        return irq_table(std::move(interval));
    }

private:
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
        counters_ =
            open_irq_counters(choice_.backend, opener, target_, choice_.selection, interrupts,
                              {.ring_pages = options_.ring_pages, .detail = true, .room = room_});
        const std::map<size_t, Error> unsupported = opener.unsupported();
        if (!unsupported.empty() && (options_.has_own_events || unsupported.contains(0)))
            throw Error(unsupported.begin()->second);
        events_.clear();
        for (size_t i = 0; i < list_.events.size(); i++) {
            if (!unsupported.contains(i) &&
                std::ranges::count(events_, list_.events[i].row, &Event::row) == 0)
                events_.push_back(list_.events[i]);
        }
        meter_.emplace(counters_->metered(list_), target_);
    }

    void reopen(bool with_more_room) {
        room_ *= with_more_room ? 4 : 1;
        meter_.reset();
        counters_.reset();
        before_.clear();
        cost_before_ = {};
        lost_before_ = 0;
        target_ = find_target(options_);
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

    // The devices are looked for again only when an IRQ is new.
    void locate(IrqInterval& interval) {
        bool has_news = false;
        for (HandlerRow& row : interval.rows) {
            has_news |=
                kind_of(row.source) == SourceKind::irq && located_.insert(row.source).second;
            if (const auto label = labels_.find(row.source); label != labels_.end())
                row.name = label->second;
        }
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
        interval.events = events_;
        interval.affinity = affinity_of;
        interval.notes = notes_;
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
    std::optional<CostMeter> meter_;
    bool is_running_ = false;

    // As of the last interval.
    std::vector<HandlerCount> before_;
    CostTotals cost_before_;
    uint64_t lost_before_ = 0;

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
