// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_pairing.h"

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
            line.handlers[line.current].running[i] += edge.values[i] - previous_values_[i];
        }
    }
    previous_values_.assign(edge.values.begin(), edge.values.end());

    switch (edge.kind) {
    case HandlerEdge::Kind::entry:
        return enter(edge);
    case HandlerEdge::Kind::exit:
        return leave(edge);
    case HandlerEdge::Kind::unpaired:
        enter(edge);
        spoil(lines_[edge.source]);
        return open_.pop_back();
    case HandlerEdge::Kind::raise:
        lines_[edge.source].raised = lines_[edge.source].raised.value_or(edge.time);
        return;
    case HandlerEdge::Kind::task_switch:
        if (!open_.empty())
            parked_[edge.task] = std::exchange(open_, {});
        if (auto next = parked_.extract(edge.source))
            open_ = std::move(next.mapped());
    }
}

void IrqPairing::leave(const HandlerEdge& edge) {
    // A call has no exit, or no entry, if the events were off the PMU at that moment.
    while (!open_.empty() && open_.back() != edge.source) {
        spoil(lines_[open_.back()]);
        open_.pop_back();
    }
    if (open_.empty())
        return;
    open_.pop_back();

    Line& line = lines_[edge.source];
    if (line.spoilt)
        return;
    Handler& handler = line.handlers[line.current];
    handler.finished++;
    handler.claimed += edge.is_claimed ? 1 : 0;
    for (size_t i = 0; i < handler.running.size(); i++) {
        handler.values[i] += handler.running[i];
        handler.histograms[i].add(handler.running[i]);
    }
}

void IrqPairing::enter(const HandlerEdge& edge) {
    Line& line = lines_[edge.source];
    line.totals.values.resize(edge.values.size());

    // A handler does not interrupt itself, so the earlier call's exit went unseen.
    if (const auto earlier = std::ranges::find(open_, edge.source); earlier != open_.end()) {
        std::for_each(earlier, open_.end(), [&](int irq) { spoil(lines_[irq]); });
        open_.erase(earlier, open_.end());
    }

    // The records do not say where an interrupt begins: it is when a handler's turn comes again.
    const auto known = interrupts_.irqs.find(edge.source);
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
    begin_call(line, edge);
    line.called.emplace_back(edge.handler);
    open_.push_back(edge.source);
}

void IrqPairing::begin_call(Line& line, const HandlerEdge& edge) {
    const auto instance = static_cast<uint32_t>(std::ranges::count(line.called, edge.handler));
    auto handler = std::ranges::find_if(line.handlers, [&](const Handler& known) {
        return known.instance == instance && known.name == edge.handler;
    });
    if (handler == line.handlers.end())
        handler = line.handlers.insert(handler, {std::string(edge.handler), instance});
    line.current = static_cast<size_t>(handler - line.handlers.begin());
    handler->calls++;
    handler->running.assign(edge.values.size(), 0);
    handler->values.resize(edge.values.size());
    handler->histograms.resize(edge.values.size());
    if (const auto raised = std::exchange(line.raised, std::nullopt);
        raised && *raised <= edge.time) {
        Waits& waits = handler->waits;
        waits = {waits.count + 1, waits.total + edge.time - *raised,
                 std::max(waits.max, edge.time - *raised)};
    }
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
    for (const auto& [task, sources] : std::exchange(parked_, {})) {
        for (const int source : sources)
            spoil(lines_[source]);
    }
    for (auto& [irq, line] : lines_) {
        line.in_step = false;
        line.raised.reset();
    }
}

std::map<int, IrqTotals> IrqPairing::totals() const {
    std::map<int, IrqTotals> totals;
    for (const auto& [irq, line] : lines_) {
        if (line.totals.calls > 0)
            totals.emplace(irq, line.totals);
    }
    return totals;
}

std::vector<HandlerCount> IrqPairing::take_handlers() {
    std::vector<HandlerCount> counts;
    for (auto& [source, line] : lines_) {
        const bool is_open = std::ranges::count(open_, source) > 0;
        for (Handler& handler : line.handlers) {
            // One that is running will be counted when it is done.
            const uint64_t calls =
                handler.calls - (is_open && &handler == &line.handlers[line.current] ? 1 : 0);
            for (size_t i = 0; i < handler.values.size(); i++) {
                counts.push_back({i, -1, source, handler.instance, handler.name, calls,
                                  calls - handler.finished, handler.claimed, handler.values[i],
                                  handler.histograms[i], handler.waits});
                handler.histograms[i].max = 0;
            }
            handler.waits.max = 0;
        }
    }
    return counts;
}

}  // namespace perfx
