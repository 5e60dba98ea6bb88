// SPDX-License-Identifier: GPL-2.0
#include "sys/irq_pairing.h"

#include <algorithm>
#include <utility>

namespace perfx {

void IrqPairing::add(const HandlerEdge& edge) {
    caught_up(edge.sequence - 1);
    sequence_ = edge.sequence;

    // Whatever was counted since the last edge belongs to the innermost handler alone.
    if (!open_.empty() && !lines_[open_.back()].spoilt) {
        Line& line = lines_[open_.back()];
        for (size_t i = 0; i < edge.values.size(); i++) {
            line.latest[i] += edge.values[i] - previous_values_[i];
            line.totals.values[i] += edge.values[i] - previous_values_[i];
        }
    }
    previous_values_.assign(edge.values.begin(), edge.values.end());

    if (edge.entry) {
        enter(edge);
        return;
    }
    // A call has no exit, or no entry, if the events were off the PMU at that moment.
    while (!open_.empty() && open_.back() != edge.irq) {
        spoil(lines_[open_.back()]);
        open_.pop_back();
    }
    if (!open_.empty())
        open_.pop_back();
}

void IrqPairing::enter(const HandlerEdge& edge) {
    Line& line = lines_[edge.irq];
    line.totals.values.resize(edge.values.size());

    // A handler does not interrupt itself, so the earlier call's exit went unseen.
    if (const auto earlier = std::ranges::find(open_, edge.irq); earlier != open_.end()) {
        std::for_each(earlier, open_.end(), [&](int irq) { spoil(lines_[irq]); });
        open_.erase(earlier, open_.end());
    }

    // The records do not say where an interrupt begins: it is when a handler's turn comes again.
    const auto known = interrupts_.irqs.find(edge.irq);
    const auto handlers =
        known == interrupts_.irqs.end() ? std::span<const std::string>() : known->second.handlers;
    const auto turns = std::max<long>(std::ranges::count(handlers, edge.handler), 1);
    if (line.called.empty() || std::ranges::count(line.called, edge.handler) >= turns ||
        (!line.in_step && !handlers.empty() && handlers[0] == edge.handler)) {
        line.totals.calls++;
        line.called.clear();
        line.latest.assign(edge.values.size(), 0);
        line.spoilt = false;
        line.in_step = true;
    }
    line.called.emplace_back(edge.handler);
    open_.push_back(edge.irq);
}

// Takes the latest interrupt out of the values, as a part of it is unknown.
void IrqPairing::spoil(Line& line) {
    if (std::exchange(line.spoilt, true))
        return;
    line.totals.missed++;
    for (size_t i = 0; i < line.latest.size(); i++)
        line.totals.values[i] -= line.latest[i];
}

void IrqPairing::caught_up(uint64_t sequence) {
    if (sequence <= sequence_)
        return;
    lost_ += sequence - std::exchange(sequence_, sequence);
    for (const int irq : open_)
        spoil(lines_[irq]);
    open_.clear();
    for (auto& [irq, line] : lines_)
        line.in_step = false;
}

std::map<int, IrqTotals> IrqPairing::totals() const {
    std::map<int, IrqTotals> totals;
    for (const auto& [irq, line] : lines_)
        totals.emplace(irq, line.totals);
    return totals;
}

}  // namespace perfx
