// SPDX-License-Identifier: GPL-2.0
#include <algorithm>
#include <cstring>
#include <fmt/format.h>
#include <memory>
#include <unistd.h>
#include <utility>

#include "base/text.h"
#include "cmd/stat_target.h"
#include "live/cost/cost_meter.h"
#include "live/counting/plain_counters.h"
#include "live/counting/run.h"
#include "live/host/attach.h"
#include "live/host/processes.h"
#include "live/host/steal_time.h"
#include "live/stat/call_gate.h"
#include "live/stat/metrics.h"
#include "output/views/cost_report.h"
#include "output/views/histogram.h"

namespace perfx {
namespace {

using std::chrono::nanoseconds;

double seconds(nanoseconds time) {
    return std::chrono::duration<double>(time).count();
}

// Counters, with their cost.
class MeteredCounters : public Measurement {
public:
    MeteredCounters(CounterSet& counters, const EventList& list, const Target& target)
        : counters_(counters),
          meter_(counters.metered(list), target, [&counters] { return counters.hook_cost(); }) {}

    void enable() override {
        counters_.enable();
        meter_.start();
    }
    void disable() override {
        meter_.stop();
        counters_.disable();
    }
    std::vector<int> wakeup_fds() const override { return counters_.wakeup_fds(); }
    void drain() override { counters_.drain(); }

    // Of several runs, the cost is their sum.
    void add_to(std::optional<Cost>& sum) {
        const Cost cost = meter_.read();
        if (!sum)
            sum.emplace().is_measured = cost.is_measured;
        for (const auto& [key, part] : cost.parts)
            sum->parts[key] += part;
        sum->left_out = cost.left_out;
        sum->totals.kernel += cost.totals.kernel;
        sum->totals.cpu_time += cost.totals.cpu_time;
        sum->totals.tool += cost.totals.tool;
    }

private:
    CounterSet& counters_;
    CostMeter meter_;
};

class Stat {
public:
    explicit Stat(StatOptions options) : options_(std::move(options)), printer_(options_) {
        report_.subject = describe_target(options_);
        report_.repeated = options_.repeat > 1;
        layout_ = {.places = Places(options_.places),
                   .scale = options_.scale,
                   .irq_bound = !options_.irqs.empty(),
                   .per_irq = options_.per_irq};
        for (const Event& event : options_.list.events)
            log(fmt::format("{}:\n{}", printable(event.name), describe(event.attr)));
        for (const std::string& note : options_.notes)
            printer_.note(note);
        if (layout_.irq_bound) {
            interrupts_ = Interrupts::now();
            report_.irq = find_irqs(options_, find_target(options_), interrupts_, printer_);
            layout_.listed_irqs = report_.irq->selection.numbers;
        }
    }

    int run() {
        int status = 0;
        Run run;
        for (size_t i = 0; (i < options_.repeat || options_.repeat == 0) && run.stopped_by == 0;
             i++) {
            run_beside("--pre", options_.before);
            run = run_once();
            status = status != 0 ? status : run.exit_status();
            if (options_.repeat == 0)
                print_result(run);
            try {
                run_beside("--post", options_.after);
            } catch (const Error&) {
                if (options_.repeat != 0)
                    print_result(run);
                throw;
            }
        }
        if (options_.repeat != 0)
            print_result(run);
        const bool passed = conclude_comparison();

        run.die_if_interrupted();
        return status != 0 || passed ? status : 1;
    }

private:
    void run_beside(std::string_view option, const std::string& command) {
        struct Nothing : Measurement {
            void enable() override {}
            void disable() override {}
        } nothing;
        if (command.empty())
            return;
        Workload shell({"/bin/sh", "-c", command});
        const Run run = run_measured({}, {}, nothing, &shell, signals_, {});
        run.die_if_interrupted();
        if (run.exit_status() != 0)
            throw Error(fmt::format("the command of {} ended with the status {}", option,
                                    run.exit_status()),
                        "add `|| true` to it if that is no failure");
    }

    // Each thread of the machine takes the place of its CPUs.
    bool counts_all_threads() const {
        return options_.places == Places::Kind::thread && options_.all_cpus;
    }

    Target find_own_target() const {
        if (!counts_all_threads())
            return find_target(options_);
        Target target;
        for (const int pid : all_processes())
            std::ranges::copy(threads_of(pid), std::back_inserter(target.threads));
        return target;
    }

    // As in perf, a core's or a socket's events stand together, and of all threads only those
    // that have a count are shown.
    void arrange(std::vector<StatRow>& rows) const {
        if (layout_.places.joins_cpus())
            std::ranges::stable_sort(
                rows, {}, [](const StatRow& row) { return std::pair(row.irq, row.place); });
        if (!counts_all_threads())
            return;
        std::erase_if(rows, [](const StatRow& row) { return row.value == 0; });
        std::ranges::stable_sort(
            rows, {}, [](const StatRow& row) { return std::pair(row.event, -row.value); });
    }

    Run run_once() {
        counters_.reset();
        if (options_.sync)
            sync();
        Target target = find_own_target();
        first_cpu_ = target.cpus.empty() ? -1 : *target.cpus.begin();
        std::optional<Workload> workload;
        if (!options_.command.empty()) {
            workload.emplace(options_.command);
            if (options_.watches_workload()) {
                target.threads = {workload->pid()};
                target.start_on_exec = !options_.timing.delay;
            }
        }
        if (options_.cost)
            prepare_calibration();
        if (const auto doubt = attach(options_, target, [&] {
                counters_.reset();
                counters_ = open_counters(target);
            }))
            printer_.note(*doubt);

        layout_.places.learn(target);
        report_.places = layout_.places;
        previous_counts_.clear();
        previous_end_ = {};
        previous_lost_ = 0;
        cpus_ = target.cpus;
        take_steal_time();
        std::optional<MeteredCounters> metered;
        if (options_.cost)
            metered.emplace(*counters_, options_.list, target);
        Measurement& measurement = metered ? static_cast<Measurement&>(*metered) : *counters_;
        const Run run = run_measured(
            options_, options_.timing, measurement, workload ? &*workload : nullptr, signals_,
            [&](nanoseconds now) { print_interval(read({.elapsed = now, .workload = {}}), now); });

        const std::vector<CounterValue> counts = read(run);
        note_troubles(target, run, counts);
        if (options_.histogram)
            std::ranges::move(counters_->handlers(), std::back_inserter(handlers_));
        if (metered)
            metered->add_to(cost_);
        if (options_.timing.interval) {
            print_interval(counts, run.elapsed);
        } else if (run.stopped_by != 0 && report_.elapsed_seconds.size() > 0) {
            printer_.note("the interrupted run is left out of the mean");
        } else {
            average_.add(make_rows(counts, options_.list.events, layout_));
            report_.elapsed_seconds.add(seconds(run.elapsed));
            if (options_.lists_runs)
                report_.seconds_of_runs.push_back(seconds(run.elapsed));
            if (report_.irq) {
                report_.irq->lost_records += counters_->lost_records();
                report_.irq->steal_time += take_steal_time();
            }
        }
        return run;
    }

    std::unique_ptr<CounterSet> open_counters(const Target& target) {
        Opener opener(options_.list);
        std::unique_ptr<CounterSet> counters;
        if (!report_.irq)
            counters = std::make_unique<PlainCounters>(opener, target);
        else
            counters = open_irq_counters(*report_.irq, opener, target, interrupts_,
                                         {.ring_pages = options_.ring_pages,
                                          .detail = options_.histogram,
                                          .all_histograms = options_.histogram});
        if (report_.irq && !report_.irq->why_not_bpf.empty())
            printer_.note("tracepoints serve, which cost far more than BPF: " +
                          report_.irq->why_not_bpf);

        report_.events = options_.list.events;
        note_unsupported(opener.unsupported());
        return counters;
    }

    void note_unsupported(std::map<size_t, Error> unsupported) {
        const auto& events = options_.list.events;
        for (size_t i = 0; i < events.size() && !options_.watches_workload(); i++) {
            if (events[i].tool == ToolEvent::user_time || events[i].tool == ToolEvent::system_time)
                unsupported.emplace(
                    i, Error(events[i].name + " is only known for a command's own process",
                             "drop -a, -C, -p and -t, or use task-clock"));
        }
        // A script that wraps its command in `stat` needs it to run, as it does under perf.
        if (!unsupported.empty() && unsupported.size() == events.size() &&
            (options_.command.empty() || report_.irq))
            throw Error(unsupported.begin()->second);

        // One cause is told once, however many events it costs.
        std::set<std::string> hints;
        for (const auto& [event, error] : unsupported) {
            layout_.unsupported_events.insert(event);
            if (hints.insert(error.hint()).second)
                printer_.note(fmt::format("{} (hint: {})", error.what(), error.hint()));
        }
    }

    // The counters' totals, and those of the events that need no counter.
    std::vector<CounterValue> read(const Run& run) {
        std::vector<CounterValue> counts = counters_->read();
        const auto& events = options_.list.events;
        for (size_t i = 0; i < events.size(); i++) {
            const ToolEvent tool = events[i].tool;
            if (tool == ToolEvent::none || layout_.unsupported_events.contains(i) ||
                (tool != ToolEvent::duration && !run.workload))
                continue;
            const nanoseconds time = tool == ToolEvent::duration    ? run.elapsed
                                     : tool == ToolEvent::user_time ? run.workload->user_time
                                                                    : run.workload->system_time;
            const auto elapsed = static_cast<uint64_t>(run.elapsed.count());
            counts.push_back({.event = i,
                              .cpu = first_cpu_,
                              .value = static_cast<uint64_t>(time.count()),
                              .enabled = elapsed,
                              .running = elapsed});
        }

        for (size_t i = 0; options_.verbose && i < counts.size(); i++) {
            const CounterValue& c = counts[i];
            const std::string what =
                c.irq ? fmt::format("IRQ {}, {} calls, {} missed", spelling_of(*c.irq), c.calls,
                                    c.missed)
                      : fmt::format("enabled {} ns, running {} ns", c.enabled, c.running);
            log(fmt::format("{}: {} {}: {} ({})\n", printable(events[c.event].name),
                            c.thread < 0 ? "CPU" : "thread", std::max(c.cpu, c.thread), c.value,
                            what));
        }
        return counts;
    }

    void note_troubles(const Target& target, const Run& run, std::vector<CounterValue> counts) {
        if (run.workload_was_killed())
            printer_.note(
                fmt::format("{}: {}", options_.command[0], strsignal(run.workload->signal)));
        // The tool's own figures run on whatever happens to a CPU, and a cgroup's time stands
        // still.
        std::erase_if(counts, [&](const CounterValue& count) {
            const Event& event = options_.list.events[count.event];
            return event.tool != ToolEvent::none || !event.cgroup.empty();
        });
        note_cpu_changes(target, counts, static_cast<double>(run.elapsed.count()), printer_);
        if (!report_.irq)
            return;
        note_irq_changes(*report_.irq, printer_);
        if (counters_->lost_records() > 0)
            printer_.note(fmt::format(
                "records were lost, so the counts are estimates from the calls that were seen{}",
                counters_->has_filled_a_buffer() ? " (hint: a buffer was full; raise --mmap-pages)"
                                                 : ""));
    }

    void print_interval(const std::vector<CounterValue>& counts, nanoseconds end) {
        const auto& events = options_.list.events;
        report_.rows = make_rows(counts_since(previous_counts_, counts, events), events, layout_);
        report_.interval_end = seconds(end);
        if (report_.irq) {
            report_.irq->lost_records = counters_->lost_records() - previous_lost_;
            report_.irq->steal_time = take_steal_time();
            if (std::ranges::any_of(report_.rows, [&](const StatRow& row) {
                    return row.irq && fixed_name_of(*row.irq).empty() &&
                           !report_.irq->handlers.contains(number_of(*row.irq));
                }))
                note_irq_changes(*report_.irq, printer_);
        }
        add_metrics(report_.rows, events, static_cast<double>((end - previous_end_).count()));
        arrange(report_.rows);
        printer_.report(report_);
        previous_counts_ = counts;
        previous_end_ = end;
        previous_lost_ = counters_->lost_records();
    }

    // Of the runs since the last time.
    void print_result(const Run& last) {
        if (!options_.timing.interval)
            print_mean(last);
        if (options_.histogram)
            printer_.append(format_histograms(
                make_handler_rows(std::exchange(handlers_, {}), options_.list.events),
                options_.list.events, options_.format));
        if (const auto cost = std::exchange(cost_, std::nullopt))
            printer_.append(format_cost(*cost, options_.format));
    }

    void print_mean(const Run& last) {
        report_.rows = std::exchange(average_, {}).rows();
        report_.runs = report_.elapsed_seconds.size();
        if (!report_.repeated && last.workload && options_.watches_workload()) {
            report_.user_seconds = seconds(last.workload->user_time);
            report_.system_seconds = seconds(last.workload->system_time);
        }
        add_metrics(report_.rows, options_.list.events, report_.elapsed_seconds.value() * 1e9);
        arrange(report_.rows);
        if (options_.baseline) {
            report_.changes = compare_calls(*options_.baseline, call_figures(report_));
            report_.changes->limit = options_.fail_above;
        }
        printer_.report(report_);
        report_.elapsed_seconds = {};
        if (report_.irq)
            report_.irq->lost_records = report_.irq->steal_time = 0;
    }

    // Prints the last words on the baseline, and returns false if --fail-above fails.
    bool conclude_comparison() {
        if (!report_.changes)
            return true;
        for (const std::string& remark : remarks_on(*report_.changes))
            printer_.note(remark);
        const std::optional<std::string> failure = gate_failure(*report_.changes);
        if (failure)
            printer_.note(*failure);
        return !failure;
    }

    // Since the last time.
    uint64_t take_steal_time() {
        const uint64_t now = report_.irq ? steal_time(cpus_) : 0;
        return now - std::min(now, std::exchange(previous_steal_, now));
    }

    void log(std::string_view text) const {
        if (options_.verbose)
            write_all(STDERR_FILENO, text);
    }

    StatOptions options_;
    StatPrinter printer_;
    Signals signals_;
    Interrupts interrupts_;
    RowLayout layout_;
    StatReport report_;
    RunAverage average_;
    std::vector<HandlerCount> handlers_;
    std::optional<Cost> cost_;
    std::unique_ptr<CounterSet> counters_;
    // The tool's own events are shown on it.
    int first_cpu_ = -1;
    std::set<int> cpus_;

    // As of the last interval.
    std::vector<CounterValue> previous_counts_;
    nanoseconds previous_end_{};
    uint64_t previous_lost_ = 0;
    uint64_t previous_steal_ = 0;
};

}  // namespace

int run_stat(StatOptions options) {
    return Stat(std::move(options)).run();
}

}  // namespace perfx
