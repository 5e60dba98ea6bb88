// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_threads.h"

#include <fmt/core.h>

#include "base/proc_pids.h"
#include "base/ranges.h"
#include "base/text.h"
#include "live/counting/plain_counters.h"
#include "live/events/perf_fd.h"
#include "live/host/processes.h"

namespace perfx {
namespace {

class ThreadCounters : public CounterSet {
public:
    ThreadCounters(EventList list, const Target& target, IrqSelection selection,
                   const Interrupts& interrupts, const IrqCounting& how)
        : list_(std::move(list)),
          selection_(std::move(selection)),
          cpus_(how.by_cpu || !target.all_cpus ? target.cpus : std::set{-1}) {
        for (const auto& [number, irq] : interrupts.irqs)
            names_[number] = irq.handlers;
        open_new_threads();
    }

    void enable() override { control(PERF_EVENT_IOC_ENABLE); }
    void disable() override { control(PERF_EVENT_IOC_DISABLE); }
    std::vector<Metered> metered(const EventList& /*list*/) override { return {}; }

    std::vector<CounterValue> read() override {
        std::vector<CounterValue> counts;
        // They are there, even if no thread runs.
        for (size_t event = 0; event < list_.events.size(); event++) {
            for (const int cpu : cpus_)
                counts.push_back({.event = event, .cpu = cpu, .enabled = 1, .running = 1});
        }
        for (const HandlerCount& count : totals())
            counts.push_back({.event = count.event,
                              .cpu = count.cpu,
                              .irq = count.source,
                              .value = count.value,
                              .calls = count.calls,
                              .missed = count.missed});
        return counts;
    }

    std::vector<HandlerCount> handlers() override {
        if (selection_.all_threads)
            open_new_threads();
        return totals();
    }

private:
    struct Watched {
        IrqThread thread;
        int cpu;
        // It leaves the CPU once for each time that it runs.
        Fd switches;
        std::vector<OpenGroup> groups;
    };

    void open_new_threads() {
        Opener opener(list_);
        for (IrqThread& thread : find_irq_threads(seen_)) {
            if (!selection_.contains(source_of(SourceKind::thread, thread.irq)))
                continue;
            const auto& names = names_[thread.irq];
            const auto whole = std::ranges::find_if(
                names, [&](const std::string& name) { return name.starts_with(thread.handler); });
            thread.handler = whole != names.end() ? *whole : thread.handler;
            for (const int cpu : cpus_)
                open(opener, thread, cpu);
        }
    }

    void open(Opener& opener, const IrqThread& thread, int cpu) {
        Event switches;
        switches.name = "context-switches";
        switches.levels_chosen = true;
        switches.attr.type = PERF_TYPE_SOFTWARE;
        switches.attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
        const CounterScope scope{.thread = thread.tid, .cpu = cpu};
        Watched watched{thread, cpu, {}, {}};
        try {
            watched.switches = opener.open_helper(switches, scope, -1);
        } catch (const Error&) {
            if (status_of(thread.tid))
                throw;
            return;
        }
        for (const EventGroup& group : list_.groups)
            std::ranges::move(opener.open(group, scope, {}), std::back_inserter(watched.groups));
        control(watched_.emplace_back(std::move(watched)), request_);
    }

    static void control(const Watched& watched, unsigned long request) {
        perf_control(watched.switches, request);
        for (const OpenGroup& group : watched.groups)
            perf_control(group.fds[0], request);
    }

    void control(unsigned long request) {
        request_ = request;
        for (const Watched& watched : watched_)
            control(watched, request);
    }

    std::vector<HandlerCount> totals() const {
        std::vector<HandlerCount> counts;
        for (const Watched& watched : watched_) {
            const GroupReading runs = read_group(watched.switches, 1);
            for (const OpenGroup& group : watched.groups) {
                for (const CounterValue& count : read_counts(group)) {
                    // Multiplexing left out a part of its time on this CPU.
                    const double scale = count.running > 0 ? static_cast<double>(runs.running) /
                                                                 static_cast<double>(count.running)
                                                           : 1;
                    counts.push_back({.event = count.event,
                                      .cpu = watched.cpu,
                                      .source = source_of(SourceKind::thread, watched.thread.irq),
                                      .instance = static_cast<uint32_t>(watched.thread.tid),
                                      .name = watched.thread.handler,
                                      .calls = runs.values.at(0),
                                      .missed = count.running > 0 ? 0 : runs.values.at(0),
                                      .value = scale > 1.01
                                                   ? static_cast<uint64_t>(
                                                         static_cast<double>(count.value) * scale)
                                                   : count.value,
                                      .is_whole_thread = true});
                }
            }
        }
        return counts;
    }

    EventList list_;
    const IrqSelection selection_;
    const std::set<int> cpus_;
    std::map<int, std::vector<std::string>> names_;
    std::set<int> seen_;
    std::vector<Watched> watched_;
    unsigned long request_ = PERF_EVENT_IOC_DISABLE;
};

}  // namespace

std::vector<IrqThread> find_irq_threads(std::set<int>& seen) {
    constexpr int kthreadd = 2;
    constexpr std::string_view prefix = "irq/";
    const std::vector<int> pids = all_processes();
    const std::set<int> old = std::exchange(seen, {pids.begin(), pids.end()});
    std::vector<IrqThread> found;
    for (const int pid : pids) {
        // Such a thread is called "irq/NUMBER-HANDLER".
        const std::string name =
            old.contains(pid) ? "" : read_text(proc_directory(pid) + "/comm").value_or("");
        const size_t dash = name.find('-');
        if (!name.starts_with(prefix) || dash == std::string::npos)
            continue;
        const auto irq = parse_unsigned(name.substr(prefix.size(), dash - prefix.size()));
        const auto status = status_of(pid);
        if (irq && *irq <= max_range_value && status && status->parent == kthreadd)
            found.push_back({pid, static_cast<int>(*irq), name.substr(dash + 1)});
    }
    return found;
}

std::vector<IrqThread> find_irq_threads() {
    std::set<int> seen;
    return find_irq_threads(seen);
}

std::set<int> threaded_irqs() {
    std::set<int> irqs;
    for (const IrqThread& thread : find_irq_threads())
        irqs.insert(thread.irq);
    return irqs;
}

std::unique_ptr<CounterSet> open_thread_counters(EventList list, const Target& target,
                                                 const IrqSelection& selection,
                                                 const Interrupts& interrupts,
                                                 const IrqCounting& how) {
    return std::make_unique<ThreadCounters>(std::move(list), target, selection, interrupts, how);
}

}  // namespace perfx
