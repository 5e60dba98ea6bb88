// SPDX-License-Identifier: GPL-2.0
#include "live/irq/irq_pairing.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "live/irq/call_log.h"

namespace perfx {

void IrqPairing::add(const HandlerEdge& edge) {
    caught_up(edge.sequence - 1);
    sequence_ = edge.sequence;

    // Whatever was counted since the last edge belongs to the innermost handler alone.
    if (!open_.empty() && !lines_[open_.back()].spoilt) {
        Line& line = lines_[open_.back()];
        line.latest_stretches++;
        line.totals.stretches++;
        line.handlers[line.current].running_stretches++;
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
        switch_tasks(edge);
    }
}

void IrqPairing::switch_tasks(const HandlerEdge& edge) {
    const bool was_thread = !open_.empty() && kind_of(open_[0]) == SourceKind::thread;
    const auto preempted = open_.begin() + (was_thread ? 1 : 0);
    if (preempted != open_.end())
        parked_[edge.task].assign(preempted, open_.end());
    open_.erase(preempted, open_.end());

    HandlerEdge of_thread = edge;
    if (was_thread) {
        of_thread.source = open_[0];
        leave(of_thread);
    }
    if (edge.thread) {
        of_thread.source = *edge.thread;
        enter(of_thread);
    }
    if (auto next = parked_.extract(edge.source))
        std::ranges::copy(next.mapped(), std::back_inserter(open_));
}

NotOwn IrqPairing::fixed_part(size_t index, uint64_t stretches) const {
    // The stand-in's payload is not a handler's, and a rare interrupt finds colder caches.
    constexpr double uncertainty = 0.1;
    const double fixed =
        index < sample_cost_.size() ? sample_cost_[index] * static_cast<double>(stretches) : 0;
    return {static_cast<uint64_t>(std::llround(fixed)),
            static_cast<uint64_t>(std::llround(fixed * uncertainty)), 0};
}

uint64_t IrqPairing::own_count(const Handler& handler, size_t index) const {
    const uint64_t raw = handler.running[index];
    return raw - std::min(raw, fixed_part(index, handler.running_stretches).fixed);
}

void IrqPairing::report(const HandlerEdge& edge, Handler& handler) {
    const uint64_t time = own_count(handler, 0);
    const bool is_among_slowest =
        handler.slowest.size() < slowest_calls_kept || time > handler.slowest.back().duration;
    if (!is_among_slowest && (threshold_ == 0 || time < threshold_))
        return;
    HandlerCall call{.source = edge.source,
                     .name = handler.name,
                     .start = handler.start,
                     .end = edge.time,
                     .duration = time,
                     .tid = edge.task};
    for (size_t i = 0; i < handler.running.size(); i++)
        call.counts[i] = own_count(handler, i);
    on_call_(call);
    keep_slowest(handler.slowest, {&call, 1});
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
        handler.histograms[i].add(own_count(handler, i));
    }
    handler.stretches += handler.running_stretches;
    if (on_call_)
        report(edge, handler);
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
    if (line.called.empty() || kind_of(edge.source) != SourceKind::irq ||
        std::ranges::count(line.called, edge.handler) >= turns ||
        (!line.in_step && !handlers.empty() && handlers[0] == edge.handler)) {
        line.totals.calls++;
        line.called.clear();
        line.latest.assign(edge.values.size(), 0);
        line.latest_stretches = 0;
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
    handler->start = edge.time;
    handler->running_stretches = 0;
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
    line.totals.stretches -= line.latest_stretches;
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
        const bool is_thread = kind_of(source) == SourceKind::thread;
        const bool is_open = std::ranges::count(open_, source) > 0;
        for (Handler& handler : line.handlers) {
            // One that is running will be counted when it is done.
            const uint64_t calls =
                handler.calls - (is_open && &handler == &line.handlers[line.current] ? 1 : 0);
            for (size_t i = 0; i < handler.values.size(); i++) {
                counts.push_back({.event = i,
                                  .source = source,
                                  .instance = handler.instance,
                                  .name = handler.name,
                                  .calls = calls,
                                  .missed = calls - handler.finished,
                                  .answered = is_thread ? 0 : handler.finished,
                                  .claimed = handler.claimed,
                                  .value = handler.values[i],
                                  .not_own = fixed_part(i, handler.stretches),
                                  .histogram = handler.histograms[i],
                                  .waits = handler.waits,
                                  .slowest = i == 0 ? handler.slowest : std::vector<HandlerCall>(),
                                  .is_whole_thread = is_thread});
                handler.histograms[i].forget_extremes();
            }
            handler.waits.max = 0;
        }
    }
    return counts;
}

}  // namespace perfx
