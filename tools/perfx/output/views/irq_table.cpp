// SPDX-License-Identifier: GPL-2.0
#include "output/views/irq_table.h"

#include <cmath>
#include <fmt/format.h>

#include "base/text.h"
#include "model/irq_sources.h"
#include "output/views/histogram.h"
#include "output/views/slow_calls.h"
#include "table/number_text.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

struct IrqRow : HandlerDiagnosis {
    const HandlerRow* handler;
    const HandlerRow::Figure* time;

    bool has_irq() const { return handler->has_irq(); }
    int irq() const { return number_of(handler->source); }
};

const HandlerRow::Figure& figure_of(const HandlerRow& row, const Event& event) {
    static const HandlerRow::Figure none;
    const auto found = row.figures.find(event.row);
    return found != row.figures.end() ? found->second : none;
}

Number ratio(std::optional<double> a, std::optional<double> b) {
    return a && b && *b > 0 ? Number(*a / *b) : Number();
}

Number per_call(const HandlerRow::Figure& figure) {
    return ratio(figure.mean(), 1);
}

Number exactly(std::optional<uint64_t> value) {
    return value ? Number(*value) : Number();
}

// /proc counts these interrupts a second time, in another row.
std::string_view whole_of(const HandlerRow& row) {
    if (kind_of(row.source) != SourceKind::vector)
        return "";
    return row.name == "TLB" ? "part of CAL" : row.name == "PMI" ? "part of NMI" : "";
}

std::vector<IrqRow> rows_of(const IrqInterval& interval) {
    std::vector<IrqRow> rows;
    rows.reserve(interval.rows.size());
    for (const HandlerRow& handler : interval.rows)
        rows.push_back({interval.diagnoses.at(rows.size()), &handler,
                        &figure_of(handler, interval.events[0])});
    return rows;
}

std::string remarks_on(const IrqRow& row) {
    std::vector<std::string_view> remarks;
    if (row.is_unclaimed)
        remarks.emplace_back("unclaimed");
    if (row.is_remote)
        remarks.emplace_back("remote");
    if (row.handler->is_whole_thread)
        remarks.emplace_back("whole thread");
    if (row.time->is_too_short())
        remarks.emplace_back("too short");
    if (!whole_of(*row.handler).empty())
        remarks.push_back(whole_of(*row.handler));
    return fmt::format("{}", fmt::join(remarks, ", "));
}

const Event* find_hardware(const std::vector<Event>& events, perf_hw_id id) {
    const auto found = std::ranges::find_if(events, [&](const Event& event) {
        return event.attr.type == PERF_TYPE_HARDWARE &&
               (event.attr.config & PERF_HW_EVENT_MASK) == id;
    });
    return found != events.end() ? &*found : nullptr;
}

void move_column(Table& table, std::string_view name, std::string_view before) {
    const auto column = std::ranges::find(table.columns, name, &Column::name);
    std::rotate(std::ranges::find(table.columns, before, &Column::name), column, column + 1);
}

Table table_of(const std::vector<IrqRow>& rows, const IrqInterval& interval) {
    TableBuilder<IrqRow> builder("sources", rows);
    const auto name = [&](const char* id, const char* heading, int importance,
                          const std::function<std::string(const IrqRow&)>& text) -> Column& {
        Column& column = builder.cells(id, heading, [&](const IrqRow& row) {
            const std::string whole = text(row);
            return Cell{whole, whole.empty() ? Value() : Value(whole)};
        });
        column.importance = importance;
        return column;
    };
    const auto add = [&](const std::string& id, const std::string& heading, Kind kind,
                         int importance, const std::function<Number(const IrqRow&)>& number) {
        Column& column = builder.numbers(id, heading, kind, number);
        column.importance = importance;
        column.in_text = !heading.empty();
    };
    const auto whole = [](std::optional<double> value) {
        return value ? Number(static_cast<uint64_t>(std::llround(*value))) : Number();
    };

    name("name", "NAME", 9, [](const IrqRow& row) { return name_of(*row.handler); }).least_width =
        16;
    name("kind", "KIND", 8,
         [](const IrqRow& row) { return std::string(name_of(kind_of(row.handler->source))); });
    builder
        .cells("irq", "IRQ",
               [](const IrqRow& row) {
                   return row.has_irq() ? Cell{std::to_string(row.irq()), int64_t{row.irq()}}
                                        : Cell{"", {}};
               })
        .importance = 6;
    add("calls", "", Kind::count, 0, [](const IrqRow& row) { return row.handler->calls; });
    add("time_ns", "", Kind::count, 0, [&](const IrqRow& row) { return whole(row.time->total); });
    add("calls_per_s", "CALLS/s", Kind::count, 9, [&](const IrqRow& row) {
        return static_cast<double>(row.handler->calls) / interval.seconds;
    });
    add("cpu_percent", "CPU", Kind::percent, 9,
        [&](const IrqRow& row) { return ratio(row.time->total, interval.seconds * 1e7); });
    add("mean_ns", "MEAN", Kind::duration, 8,
        [](const IrqRow& row) { return per_call(*row.time); });
    add("p99_ns", "P99", Kind::duration, 7,
        [](const IrqRow& row) { return exactly(row.time->histogram.percentile(0.99)); });
    add("max_ns", "MAX", Kind::duration, 7,
        [](const IrqRow& row) { return exactly(row.time->histogram.max()); });
    add("mean_wait_ns", "WAIT", Kind::duration, 2, [](const IrqRow& row) {
        const Waits& waits = row.handler->waits;
        return ratio(static_cast<double>(waits.total), static_cast<double>(waits.count));
    });
    add("claimed_percent", "CLAIMED", Kind::percent, 1, [](const IrqRow& row) {
        return row.has_irq() ? ratio(row.handler->claimed_share, 0.01) : Number();
    });
    add("unmeasured_calls", "", Kind::count, 0, [](const IrqRow& row) { return row.time->missed; });

    const Event* cycles = find_hardware(interval.events, PERF_COUNT_HW_CPU_CYCLES);
    const Event* instructions = find_hardware(interval.events, PERF_COUNT_HW_INSTRUCTIONS);
    for (const Event& event : std::span(interval.events).subspan(1)) {
        add(event.name + "_per_call", event.name, event.is_clock() ? Kind::duration : Kind::count,
            &event == instructions && cycles != nullptr ? 3 : 5,
            [&](const IrqRow& row) { return per_call(figure_of(*row.handler, event)); });
        if (&event == instructions && cycles != nullptr)
            add("ipc", "IPC", Kind::mean, 4, [&](const IrqRow& row) {
                return ratio(figure_of(*row.handler, event).total,
                             figure_of(*row.handler, *cycles).total);
            });
    }
    Column& remarks = name("remarks", "REMARKS", 7, remarks_on);
    remarks.in_text =
        std::ranges::any_of(remarks.cells, [](const Cell& cell) { return !cell.text.empty(); });

    // Programs may count CSV's columns, so these come last there.
    add("min_ns", "MIN", Kind::duration, 0,
        [](const IrqRow& row) { return exactly(row.time->histogram.min()); });
    add("p999_ns", "P99.9", Kind::duration, 1,
        [](const IrqRow& row) { return exactly(row.time->histogram.percentile(0.999)); });
    add("fixed_ns", "FIXED", Kind::duration, 2,
        [](const IrqRow& row) { return row.time->mean() ? Number(row.time->fixed) : Number(); });
    add("fixed_error_ns", "+-", Kind::duration, 0, [](const IrqRow& row) {
        return row.time->mean() ? Number(row.time->fixed_error) : Number();
    });
    add("raw_time_ns", "", Kind::count, 0,
        [&](const IrqRow& row) { return row.time->total ? whole(row.time->raw_total) : Number(); });
    add("stolen_ns", "", Kind::count, 0, [](const IrqRow& row) { return row.time->stolen; });
    Table table = builder.finish();
    if (interval.is_for_people) {
        move_column(table, "min_ns", "mean_ns");
        move_column(table, "p999_ns", "max_ns");
        move_column(table, "fixed_ns", "mean_wait_ns");
        move_column(table, "fixed_error_ns", "mean_wait_ns");
    }
    return table;
}

std::vector<std::string> details_of(const IrqRow& row, const IrqInterval& interval) {
    const HandlerRow& handler = *row.handler;
    std::vector<std::string> lines;
    if (row.has_irq()) {
        const std::string affinity = interval.affinity(row.irq());
        lines.push_back("Affinity: " + (affinity.empty() ? "unknown" : affinity));
        lines.push_back(!row.device ? "Device: not on PCI, so its node is unknown"
                                    : fmt::format("Device: {}, on {}", row.device->address,
                                                  row.device->node
                                                      ? fmt::format("node {}", *row.device->node)
                                                      : "no node in particular"));
    }
    if (handler.waits.count > 0)
        lines.push_back("Longest wait since its raise: " +
                        brief_time(static_cast<double>(handler.waits.max)));
    if (row.time->missed > 0)
        lines.push_back(
            fmt::format("{} of {} calls were not timed.", row.time->missed, handler.calls));
    if (row.time->stolen > 0)
        lines.push_back(fmt::format("Left out: {} that the hypervisor stole during its calls.",
                                    brief_time(static_cast<double>(row.time->stolen))));

    if (!handler.slowest.empty()) {
        lines.emplace_back();
        lines.emplace_back("The slowest calls since the start:");
    }
    const CallWriter writer(interval.all_events, interval.boot_time);
    for (const HandlerCall& call : handler.slowest)
        lines.push_back("  " + writer.line(call, false));

    lines.emplace_back();
    const std::vector<std::string> histogram = histogram_lines(row.time->histogram, true);
    lines.emplace_back(histogram.empty() ? "Single calls were not timed." : "Calls by their time:");
    lines.insert(lines.end(), histogram.begin(), histogram.end());

    std::vector<std::pair<int, HandlerRow::OnCpu>> cpus(handler.cpus.begin(), handler.cpus.end());
    std::ranges::stable_sort(cpus, std::greater(),
                             [](const auto& cpu) { return cpu.second.value; });
    lines.emplace_back();
    lines.push_back(fmt::format("{:>5} {:>5} {:>10} {:>8}", "CPU", "NODE", "CALLS", "TIME"));
    for (const auto& [cpu, there] : cpus) {
        const auto node = interval.nodes.find(cpu);
        lines.push_back(
            fmt::format("{:>5} {:>5} {:>10} {:>8}", cpu < 0 ? "any" : std::to_string(cpu),
                        node != interval.nodes.end() ? std::to_string(node->second) : "-",
                        there.calls, row.time->total ? brief_time(there.value) : "n/a"));
    }
    return lines;
}

// By event, for all but the clock: the mean call as it was read, and the measuring's part of that.
Json measuring_json(const IrqRow& row, const IrqInterval& interval) {
    JsonMembers events;
    for (const Event& event : std::span(interval.events).subspan(1)) {
        const HandlerRow::Figure& figure = figure_of(*row.handler, event);
        if (figure.mean())
            events.push_back(
                {event.name,
                 json_object({{"raw_per_call",
                               Decimal{figure.raw_total / static_cast<double>(figure.calls), 2}},
                              {"fixed", Decimal{figure.fixed, 2}},
                              {"fixed_error", Decimal{figure.fixed_error, 2}}})});
    }
    return json_object(std::move(events));
}

JsonMembers more_of(const IrqRow& row, const IrqInterval& interval) {
    std::vector<Json> cpus;
    for (const auto& [cpu, there] : row.handler->cpus)
        cpus.push_back(json_object(
            {{"cpu", json_if(cpu >= 0, cpu)},
             {"calls", there.calls},
             {"time_ns", json_if(row.time->total.has_value(), std::llround(there.value))}}));
    const Waits& waits = row.handler->waits;
    return {{"max_wait_ns", json_if(waits.count > 0, waits.max)},
            {"device", row.device ? Json(row.device->address) : Json()},
            {"node", row.device ? Json(row.device->node) : Json()},
            {"cpus", cpus},
            {"histogram", histogram_json(row.time->histogram)},
            {"events", measuring_json(row, interval)},
            {"slowest_calls",
             CallWriter(interval.all_events, interval.boot_time).json(row.handler->slowest)}};
}

// One note for each kind of trouble, however many rows have it.
void point_out(const std::vector<IrqRow>& rows, bool IrqRow::*trouble, std::string_view what,
               std::vector<std::string>& notes) {
    constexpr size_t most_named = 3;
    std::set<int> irqs;
    std::vector<std::string> names;
    for (const IrqRow& row : rows) {
        if (row.*trouble && irqs.insert(row.irq()).second && names.size() < most_named)
            names.push_back(fmt::format("{} ({})", row.irq(), name_of(*row.handler)));
    }
    if (irqs.size() > names.size())
        names.push_back(fmt::format("{} more", irqs.size() - names.size()));
    if (!irqs.empty())
        notes.push_back(fmt::format("{}: IRQ {}.", what, join_with(names, "and")));
}

std::vector<std::string> caption_of(const std::vector<IrqRow>& rows, const IrqInterval& interval) {
    std::map<SourceKind, double> times;
    double all = 0, calls = 0;
    for (const IrqRow& row : rows) {
        calls += whole_of(*row.handler).empty() ? static_cast<double>(row.handler->calls) : 0;
        if (row.time->total) {
            times[kind_of(row.handler->source)] += *row.time->total;
            all += *row.time->total;
        }
    }
    const auto percent = [&](double time) {
        return fmt::format("{:.2f}%",
                           time / interval.seconds / 1e7 / static_cast<double>(interval.cpu_count));
    };
    std::vector<std::string> parts;
    parts.reserve(times.size());
    for (const auto& [kind, time] : times)
        parts.push_back(fmt::format("{} {}", name_of(kind), percent(time)));
    std::vector<std::string> lines = {
        fmt::format("perfx irqtop: {} sources on {} CPU{}, {} calls/s; method: {}", rows.size(),
                    interval.cpu_count, interval.cpu_count == 1 ? "" : "s",
                    brief_number(calls / interval.seconds), interval.method)};
    if (!times.empty())
        lines.push_back(fmt::format(
            "Of all CPU time: {} ({}){}", percent(all), fmt::join(parts, ", "),
            interval.steal_time > 0 ? "; steal " + percent(static_cast<double>(interval.steal_time))
                                    : ""));
    if (const auto& cost = interval.cost)
        lines.push_back(fmt::format("Own cost: {} ({} in the kernel's hooks, partly estimated)",
                                    percent(static_cast<double>(cost->kernel.total() + cost->tool)),
                                    percent(static_cast<double>(cost->kernel.total()))));
    return lines;
}

std::vector<LiveMetric> metrics_of(const IrqInterval& interval) {
    const auto& cost = interval.cost;
    // clang-format off
    std::vector<LiveMetric> metrics = {
        {"perfx_irq_calls_total", "Calls since irqtop started.", "calls"},
        {"perfx_irq_seconds_total", "Time in the handler since irqtop started.", "time_ns", 1e9},
        {"perfx_irq_unmeasured_calls_total", "Calls that were not timed.", "unmeasured_calls"},
        {"perfx_irq_calls_per_second", "Calls in the last interval.", "calls_per_s"},
        {"perfx_irq_cpu_ratio", "The share of one CPU in the last interval.", "cpu_percent", 100},
        {"perfx_irq_call_mean_seconds", "The mean call of the last interval.", "mean_ns", 1e9},
        {"perfx_irq_call_p99_seconds", "The 99th percentile of the last interval's calls.", "p99_ns", 1e9},
        {"perfx_irq_call_p999_seconds", "The 99.9th percentile of the last interval's calls.", "p999_ns", 1e9},
        {"perfx_irq_call_min_seconds", "The shortest call of the last interval.", "min_ns", 1e9},
        {"perfx_irq_call_fixed_seconds", "The measuring's part, which was taken out of each call.", "fixed_ns", 1e9},
        {"perfx_irq_call_max_seconds", "The longest call of the last interval.", "max_ns", 1e9},
        {"perfx_irq_wait_mean_seconds", "From a softirq's raise to its start, in the last interval.", "mean_wait_ns", 1e9},
        {"perfx_irq_claimed_ratio", "The share of the last interval's calls that the handler claimed.", "claimed_percent", 100},
        {"perfx_irq_interval_seconds", "The length of the last interval.", "", 1, interval.seconds, {"method", interval.method}},
        {"perfx_irq_steal_seconds_total", "Time for which the hypervisor stopped the CPUs.", "", 1e9, interval.steal_time},
        {"perfx_irq_lost_records_total", "Records that did not fit in a buffer.", "", 1, interval.lost_records},
        {"perfx_irq_own_cost_seconds_total", "CPU time that measuring took, partly estimated.", "", 1e9},
    };
    if (cost)
        metrics.back().value = cost->kernel.total() + cost->tool;
    for (const Event& event : std::span(interval.events).subspan(1))
        metrics.push_back({"perfx_irq_events_per_call", "What an event counted in the mean call of the last interval.",
                           event.name + "_per_call", 1, {}, {"event", event.name}});
    // clang-format on
    return metrics;
}

void add_notes(const std::vector<IrqRow>& rows, const IrqInterval& interval,
               std::vector<std::string>& notes) {
    point_out(rows, &IrqRow::is_unclaimed, "Most calls go unclaimed", notes);
    point_out(rows, &IrqRow::is_remote, "Served away from the device's node", notes);
    if (std::ranges::any_of(interval.rows, &HandlerRow::is_whole_thread))
        notes.emplace_back(
            "A thread's figures are of the whole thread, and its calls the times that it ran.");
    if (interval.lost_records > 0)
        notes.push_back(fmt::format(
            "Warning: {} records were lost. Calls are from /proc, and times are scaled up to them.",
            interval.lost_records));
    if (interval.calls.lost > 0)
        notes.push_back(fmt::format("Warning: a buffer was full, so {} missing from the {}.",
                                    interval.calls.lost == 1
                                        ? "1 call is"
                                        : fmt::format("{} calls are", interval.calls.lost),
                                    interval.slower_than > 0 ? "log" : "tasks' times"));
    if (interval.steal_time > 0 && !interval.calls.slow.empty() && !interval.calls.slow[0].stolen)
        notes.emplace_back(
            "The hypervisor stole time, and this method cannot tell whether from these calls.");
    notes.insert(notes.end(), interval.notes.begin(), interval.notes.end());
}

}  // namespace

LiveTable irq_table(IrqInterval given) {
    const auto interval = std::make_shared<const IrqInterval>(std::move(given));
    const auto rows = std::make_shared<const std::vector<IrqRow>>(rows_of(*interval));
    LiveTable live;
    live.set_table(table_of(*rows, *interval));
    live.table.caption = caption_of(*rows, *interval);
    const bool has_times =
        std::ranges::any_of(*rows, [](const IrqRow& row) { return row.time->total.has_value(); });
    live.usual_order = has_times || rows->empty() ? "cpu_percent" : "calls_per_s";

    std::map<std::string, int> seen;
    for (const IrqRow& row : *rows) {
        const HandlerRow& handler = *row.handler;
        const std::string identity =
            kind_of(handler.source) == SourceKind::vector
                ? name_of(handler)
                : fmt::format("{}{}{}", kind_of(handler.source) == SourceKind::irq ? "IRQ " : "",
                              spelling_of(handler.source),
                              handler.name.empty() ? "" : " (" + handler.name + ")");
        const int count = ++seen[identity];
        live.identities.push_back(count > 1 ? fmt::format("{} #{}", identity, count) : identity);
    }

    add_notes(*rows, *interval, live.notes);
    const CallWriter writer(interval->all_events, interval->boot_time);
    for (const HandlerCall& call : interval->calls.slow)
        live.log.push_back("Slow: " + writer.line(call, true));

    Json cost;
    if (interval->cost)
        cost = json_object({{"estimated_total_ns", interval->cost->kernel.total()},
                            {"tool_ns", interval->cost->tool}});
    live.summary = {{"method", interval->method},
                    {"cpu_count", interval->cpu_count},
                    {"lost_records", interval->lost_records},
                    {"cost", cost},
                    {"steal_ns", interval->steal_time},
                    {"slow_calls", writer.json(interval->calls.slow)},
                    {"lost_calls", interval->calls.lost}};
    live.metrics = metrics_of(*interval);
    live.label_columns = {"kind", "irq", "name"};
    // The rows point into the interval.
    live.is_lower_bound = [interval, rows](const Column& column, size_t row) {
        return column.name == "max_ns" && (*rows)[row].time->missed > 0;
    };
    live.details = [interval, rows](size_t row) { return details_of((*rows)[row], *interval); };
    live.more_of_row = [interval, rows](size_t row) { return more_of((*rows)[row], *interval); };
    return live;
}

}  // namespace perfx
