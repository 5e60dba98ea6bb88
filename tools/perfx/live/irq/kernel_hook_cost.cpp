// SPDX-License-Identifier: GPL-2.0
#include "live/irq/kernel_hook_cost.h"

#include <algorithm>
#include <sys/ioctl.h>

#include "live/events/irq_binding.h"
#include "live/events/perf_fd.h"
#include "live/host/own_cpus.h"

namespace perfx {
namespace {

std::optional<perf_irq_cost> ask_for_cost(const Fd& event, size_t kind, uint32_t flags) {
    perf_irq_cost cost{};
    cost.size = sizeof(cost);
    cost.flags = flags;
    cost.kind = static_cast<uint32_t>(kind);
    if (ioctl(event.get(), PERF_EVENT_IOC_IRQ_COST, &cost) != 0)
        return std::nullopt;
    return cost;
}

}  // namespace

KernelHookCost::KernelHookCost(std::vector<Bound> events, const IrqSelection& selection)
    : events_(std::move(events)),
      kinds_in_use_(selection.has(SourceKind::softirq) || selection.has(SourceKind::thread) ||
                            selection.has(SourceKind::vector)
                        ? kinds
                        : 1) {
    std::set<int> watched;
    for (const Bound& bound : events_)
        watched.insert(bound.cpu);
    const int cpu = calibration_cpu(watched);
    const CpuBinding binding({cpu});

    std::map<std::pair<const Event*, uint32_t>, Prices> known;
    for (const Bound& bound : events_) {
        const auto [entry, is_new] = known.try_emplace({bound.event, bound.flags});
        if (is_new)
            entry->second = time_hooks(bound, selection, cpu);
        prices_.push_back(entry->second);
    }
    // One that cannot run on that CPU is much like the others.
    const auto timed = std::ranges::find_if(prices_, [](auto& one) { return one[0].chosen > 0; });
    for (Prices& prices : prices_)
        prices = prices[0].chosen > 0 || timed == prices_.end() ? prices : *timed;
}

KernelHookCost::Prices KernelHookCost::time_hooks(const Bound& like, const IrqSelection& selection,
                                                  int cpu) const {
    Attr attr{};
    attr.type = like.event->attr.type;
    attr.config = like.event->attr.config;
    attr.config1 = like.event->attr.config1;
    attr.config2 = like.event->attr.config2;
    attr.bp_type = like.event->attr.bp_type;
    // It goes before the events of others that take turns on the PMU.
    attr.pinned = 1;
    const auto source = sources_of(selection).at(0);
    const Fd event = perf_open(attr, static_cast<int>(source), cpu, -1, PERF_FLAG_PID_IRQ);
    Prices prices{};
    if (!event)
        return prices;
    select_sources(event, {source}, 1, like.flags);

    for (size_t kind = 0; kind < kinds_in_use_; kind++) {
        // A hypervisor may stop the CPU during any one try.
        std::vector<perf_irq_cost> tries;
        for (int i = 0; i < 3; i++) {
            if (const auto cost = ask_for_cost(event, kind, 0))
                tries.push_back(*cost);
        }
        if (tries.empty())
            break;
        std::ranges::sort(tries, {}, [](auto& cost) { return cost.hook_ns + cost.event_ns; });
        const perf_irq_cost& cost = tries[tries.size() / 2];
        const auto each = [&](uint64_t time) {
            return static_cast<double>(time) / static_cast<double>(cost.calls);
        };
        prices.at(kind) = {each(cost.hook_ns), each(cost.passed_ns), each(cost.event_ns)};
    }
    return prices;
}

KernelHookCost::Passed KernelHookCost::passed() const {
    Passed all;
    for (const Bound& bound : events_) {
        const auto [entry, is_new] = all.try_emplace(bound.cpu);
        for (size_t kind = 0; is_new && kind < kinds_in_use_; kind++) {
            const auto cost = ask_for_cost(*bound.fd, kind, PERF_IRQ_COST_COUNT_ONLY);
            entry->second.at(kind) = cost ? cost->seen : 0;
            entry->second.back() = cost && kinds_in_use_ > 1 ? cost->switches : 0;
        }
    }
    return all;
}

void KernelHookCost::start() {
    at_start_ = passed();
    at_end_.reset();
}

std::map<int, CostPart> KernelHookCost::read() const {
    Passed seen = at_end_ ? *at_end_ : passed();
    for (const auto& [cpu, before] : at_start_)
        std::ranges::transform(seen[cpu], before, seen[cpu].begin(), std::minus());

    std::map<int, CostPart> costs;
    std::vector<perf_irq_row> room(16);
    for (size_t i = 0; i < events_.size(); i++) {
        const Prices& prices = prices_[i];
        const auto& calls = seen[events_[i].cpu];
        // The first event of each CPU pays for what all of them share.
        const auto [entry, is_first] = costs.try_emplace(events_[i].cpu);
        // The probe on a context switch has about the length of a hook with no event.
        double time = is_first ? static_cast<double>(calls.back()) * prices[0].hook : 0;
        for (size_t kind = 0; kind < kinds; kind++) {
            const Price& price = prices.at(kind);
            time += static_cast<double>(calls.at(kind)) *
                    (price.unchosen + (is_first ? price.hook : 0));
            entry->second.count += is_first ? calls.at(kind) : 0;
        }
        for (const perf_irq_row& row : read_irq_rows(*events_[i].fd, room)) {
            const Price& price =
                prices.at(static_cast<size_t>(kind_of(static_cast<int>(row.source))));
            time += static_cast<double>(row.calls) * std::max(price.chosen - price.unchosen, 0.0);
        }
        entry->second.estimated += static_cast<uint64_t>(time);
    }
    return costs;
}

}  // namespace perfx
