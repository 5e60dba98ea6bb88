// SPDX-License-Identifier: GPL-2.0
#include "live/irq/handler_edges.h"

#include <fmt/core.h>
#include <linux/perf_irq.h>

#include "base/ranges.h"
#include "live/irq/irq_threads.h"

namespace perfx {
namespace {

using Kind = HandlerEdge::Kind;

std::string filter_for(const std::set<int>& irqs) {
    constexpr size_t max_length = 4000;
    std::string filter;
    for (const auto& [first, last] : runs_of(irqs)) {
        filter += filter.empty() ? "" : " || ";
        filter += first == last ? fmt::format("irq == {}", first)
                                : fmt::format("(irq >= {} && irq <= {})", first, last);
    }
    return filter.size() > max_length ? "" : filter;
}

}  // namespace

HandlerEdges::HandlerEdges(const Tracefs& tracefs, const IrqSelection& selection,
                           const EdgeNeeds& needs) {
    const bool has_softirqs =
        selection.has(SourceKind::softirq) || selection.has(SourceKind::thread);
    const bool has_all = has_softirqs && needs.interrupters;
    if (has_all || selection.has(SourceKind::irq)) {
        const std::string filter =
            has_all || selection.all ? "" : filter_for(selection.numbers_of(SourceKind::irq));
        filters_irqs_ = !filter.empty();
        add(tracefs, "irq:irq_handler_entry", Kind::entry, 0, "irq", filter);
        add(tracefs, "irq:irq_handler_exit", Kind::exit, 0, "irq", filter);
    }
    if (has_softirqs) {
        const int first = source_of(SourceKind::softirq, 0);
        add(tracefs, "irq:softirq_entry", Kind::entry, first, "vec");
        add(tracefs, "irq:softirq_exit", Kind::exit, first, "vec");
        if (needs.raises)
            add(tracefs, "irq:softirq_raise", Kind::raise, first, "vec");
        if (needs.switches && (is_real_time_kernel() || selection.has(SourceKind::thread)))
            add(tracefs, "sched:sched_switch", Kind::task_switch, 0, "next_pid",
                is_real_time_kernel() ? "" : R"(prev_comm ~ "irq/*" || next_comm ~ "irq/*")");
    }
    for (int number = 0; number < std::ssize(vectors()); number++) {
        const bool is_selected = selection.contains(source_of(SourceKind::vector, number));
        if (is_selected || (has_all && vectors()[static_cast<size_t>(number)].is_usual))
            add_vector(tracefs, number, is_selected);
    }
}

void HandlerEdges::add_vector(const Tracefs& tracefs, int number, bool is_selected) {
    const Vector& vector = vectors()[static_cast<size_t>(number)];
    const int source = source_of(SourceKind::vector, number);
    const size_t before = events_.size();
    for (const std::string_view name : vector.tracepoints) {
        if (name.empty() || tracefs.matching("irq_vectors", fmt::format("{}_entry", name)).empty())
            continue;
        // A sample of that one's exit would raise the next, so the kernel refuses it.
        const bool has_exit = number != PERF_IRQ_VECTOR_WORK;
        if (has_exit || is_selected)
            add(tracefs, fmt::format("irq_vectors:{}_entry", name),
                has_exit ? Kind::entry : Kind::unpaired, source, nullptr);
        if (has_exit)
            add(tracefs, fmt::format("irq_vectors:{}_exit", name), Kind::exit, source, nullptr);
    }
    if (!is_selected || events_.size() > before)
        return;
    // Every kernel with tracepoints has this one, so this throws if they are only out of reach.
    tracefs.id("irq:irq_handler_entry");
    throw Error(fmt::format("this kernel has no tracepoint for {}", vector.label), "leave it out");
}

void HandlerEdges::add(const Tracefs& tracefs, const std::string& name, Kind kind, int source,
                       const char* number, const std::string& filter) {
    const TraceFormat format(tracefs, name);
    Event& event = events_.emplace_back();
    event.name = name;
    event.role = Event::Role::handler_edge;
    event.filter = filter;
    event.attr.type = PERF_TYPE_TRACEPOINT;
    event.attr.config = format.id();
    tracepoints_.push_back({format.id(), kind, source,
                            number != nullptr ? std::optional(format[number]) : std::nullopt,
                            format.find(kind == Kind::task_switch ? "next_comm" : "name"),
                            format.find("ret")});
    flags_ = format["common_flags"];
    task_ = format["common_pid"];
}

bool HandlerEdges::can_be_overtaken(size_t index) const {
    const Tracepoint& point = tracepoints_[index];
    return kind_of(point.source) == SourceKind::softirq && point.kind != Kind::raise;
}

size_t HandlerEdges::decode(Bytes payload, HandlerEdge& edge) const {
    const auto point =
        std::ranges::find(tracepoints_, TraceFormat::id_in(payload), &Tracepoint::id);
    if (point == tracepoints_.end())
        throw Error("a sample is of a tracepoint that was not asked for");
    edge.kind = point->kind;
    edge.source =
        point->source + (point->number ? static_cast<int>(point->number->number(payload)) : 0);
    edge.task = static_cast<int>(task_.number(payload));
    // A task's name lies in the record itself.
    edge.handler =
        !point->name ? ""
        : point->name->size == sizeof(uint32_t)
            ? point->name->text(payload)
            : text_before_nul(
                  ByteReader(payload.subspan(point->name->offset)).take(point->name->size));
    edge.is_claimed = !point->result || point->result->number(payload) != 0;
    return static_cast<size_t>(point - tracepoints_.begin());
}

bool HandlerEdges::is_in_nmi(Bytes payload) const {
    constexpr uint64_t trace_flag_nmi = 0x40;
    return (flags_.number(payload) & trace_flag_nmi) != 0;
}

}  // namespace perfx
