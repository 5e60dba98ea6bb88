// SPDX-License-Identifier: GPL-2.0
// The method for those who may not count: the calls alone, from procfs.
#include <fmt/format.h>

#include "live/irq/irq_counters.h"

namespace perfx {
namespace {

class ProcCounters : public CounterSet {
public:
    explicit ProcCounters(std::set<int> cpus) : cpus_(std::move(cpus)) {}

    void enable() override { last_ = Interrupts::counts_now(); }
    void disable() override {}
    std::vector<CounterValue> read() override { return {}; }
    std::vector<Metered> metered(const EventList& /*list*/) override { return {}; }

    std::vector<HandlerCount> handlers() override {
        Interrupts now = Interrupts::counts_now();
        for (const auto* sources : {&now.irqs, &now.fixed}) {
            for (const auto& [source, interrupt] : *sources) {
                for (const auto& [cpu, count] : interrupt.counts)
                    add(now, source, cpu, interrupt);
            }
        }
        last_ = std::move(now);

        std::vector<HandlerCount> counts;
        counts.reserve(totals_.size());
        for (const auto& [key, total] : totals_)
            counts.push_back(total);
        return counts;
    }

private:
    void add(const Interrupts& now, int source, int cpu, const Interrupt& interrupt) {
        const int32_t calls = now.calls_since(last_, source, cpu);
        if (calls <= 0 || !cpus_.contains(cpu))
            return;
        HandlerCount& total = totals_[{source, cpu}];
        if (total.calls == 0)
            total = {.cpu = cpu,
                     .source = source,
                     .name = fmt::format("{}", fmt::join(interrupt.handlers, ", "))};
        total.missed = total.calls += static_cast<uint64_t>(calls);
    }

    const std::set<int> cpus_;
    Interrupts last_;
    std::map<std::pair<int, int>, HandlerCount> totals_;
};

}  // namespace

std::unique_ptr<CounterSet> open_proc_counters(const Target& target) {
    return std::make_unique<ProcCounters>(target.cpus);
}

}  // namespace perfx
