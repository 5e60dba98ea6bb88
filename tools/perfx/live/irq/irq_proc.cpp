// SPDX-License-Identifier: GPL-2.0
// The calls alone, from procfs.
#include <fmt/format.h>

#include "live/host/sysfs.h"
#include "live/irq/irq_counters.h"

namespace perfx {
namespace {

class ProcCounters : public CounterSet {
public:
    ProcCounters(std::set<int> cpus, const Interrupts& interrupts) : cpus_(std::move(cpus)) {
        for (const auto& [number, irq] : interrupts.irqs) {
            if (!irq.label.empty())
                sources_by_label_[irq.label] = number;
        }
    }

    void enable() override {
        update(false);
        is_enabled_ = true;
    }
    void disable() override {
        update(true);
        is_enabled_ = false;
    }
    std::vector<CounterValue> read() override { return {}; }
    std::vector<Metered> metered(const EventList& /*list*/) override { return {}; }

    std::vector<HandlerCount> handlers() override {
        if (is_enabled_)
            update(true);
        std::vector<HandlerCount> counts;
        counts.reserve(totals_.size());
        for (const auto& [key, total] : totals_)
            counts.push_back(total);
        return counts;
    }

private:
    void update(bool is_counted) {
        const Interrupts now = Interrupts::counts_now();
        const auto last = std::exchange(last_, {});
        const auto add = [&](int source, const std::string& name, const auto& counts) {
            for (const auto& [cpu, count] : counts) {
                const auto before = last.find({source, cpu});
                const uint64_t calls =
                    calls_between(before != last.end() ? before->second : 0, count);
                last_[{source, cpu}] = count;
                if (!is_counted || calls == 0 || !cpus_.contains(cpu))
                    continue;
                HandlerCount& total = totals_[{source, cpu}];
                if (total.calls == 0)
                    total = {.cpu = cpu, .source = source, .name = name};
                total.missed = total.calls += calls;
            }
        };
        for (const auto* sources : {&now.irqs, &now.fixed}) {
            for (const auto& [source, row] : *sources)
                add(source, fmt::format("{}", fmt::join(row.handlers, ", ")), row.counts);
        }
        for (const auto& [label, row] : now.others) {
            const int next = first_unmarked_vector + static_cast<int>(sources_by_label_.size());
            add(sources_by_label_.try_emplace(label, source_of(SourceKind::vector, next))
                    .first->second,
                label, row.counts);
        }
        // A CPU that is offline has no column, and comes back with its old counts.
        const std::set<int> online = online_cpus();
        for (const auto& [key, count] : last) {
            if (!online.contains(key.second))
                last_.try_emplace(key, count);
        }
    }

    const std::set<int> cpus_;
    // Of the rows that have no number in /proc. Some have one in sysfs, as arm64's IPIs do.
    std::map<std::string, int> sources_by_label_;
    bool is_enabled_ = false;
    // By source and CPU.
    std::map<std::pair<int, int>, uint64_t> last_;
    std::map<std::pair<int, int>, HandlerCount> totals_;
};

}  // namespace

std::unique_ptr<CounterSet> open_proc_counters(const Target& target, const Interrupts& interrupts) {
    return std::make_unique<ProcCounters>(target.cpus, interrupts);
}

}  // namespace perfx
