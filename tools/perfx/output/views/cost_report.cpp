// SPDX-License-Identifier: GPL-2.0
#include "output/views/cost_report.h"

#include <fmt/format.h>

#include "base/percent.h"
#include "base/text.h"
#include "table/csv.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

struct CostRow {
    std::string name;
    // Nothing for the tool's own time, which is in `tool`.
    std::optional<uint64_t> count;
    CostPart kernel;
    uint64_t tool;
    uint64_t cpu_time;

    double percent() const { return percent_of(kernel.total() + tool, cpu_time); }
};

std::string name_of(CostKind kind) {
    switch (kind) {
    case CostKind::samples:
        return "samples";
    case CostKind::multiplexing:
        return "multiplexing";
    case CostKind::side_band:
        return "side-band";
    case CostKind::irq_hooks:
        return "irq-hooks";
    case CostKind::counted_hits:
        return "hits";
    }
    return fmt::format("kind-{}", static_cast<uint32_t>(kind));
}

// With two digits that are not 0, within reason.
std::string percent_text(uint64_t part, uint64_t whole) {
    const double percent = percent_of(part, whole);
    return fmt::format("{:.{}f}%", percent,
                       part == 0 || percent >= 0.995 ? 1
                       : percent >= 0.0995           ? 2
                                                     : 3);
}

std::vector<CostRow> by_kind(const Cost& cost, std::initializer_list<CostKind> always,
                             const char* tool) {
    std::map<CostKind, CostPart> kinds;
    for (const CostKind kind : always)
        kinds[kind];
    for (const auto& [key, part] : cost.parts)
        kinds[key.second] += part;
    std::vector<CostRow> rows;
    rows.reserve(kinds.size() + 1);
    for (const auto& [kind, part] : kinds)
        rows.push_back({name_of(kind), part.count, part, 0, cost.totals.cpu_time});
    rows.push_back({tool, std::nullopt, {}, cost.totals.tool, cost.totals.cpu_time});
    return rows;
}

std::vector<CostRow> by_cpu(const Cost& cost) {
    std::vector<CostRow> rows;
    for (const auto& [key, part] : cost.parts) {
        const std::string name = key.first < 0 ? "any" : std::to_string(key.first);
        if (rows.empty() || rows.back().name != name)
            rows.push_back({name, 0, {}, 0, cost.totals.cpu_time / std::max(cost.cpu_count, 1U)});
        rows.back().kernel += part;
        rows.back().count =
            rows.back().count.value_or(0) + (key.second == CostKind::samples ? part.count : 0);
    }
    return rows;
}

std::vector<CostRow> by_time(const Cost& cost) {
    // The estimate can fall a little, when lost records turn out not to have been samples.
    const auto since = [](uint64_t before, uint64_t now) { return now - std::min(before, now); };
    std::vector<CostRow> rows;
    rows.reserve(cost.history.size());
    for (CostTotals last; const CostTotals& next : cost.history) {
        rows.push_back({fmt::format("{:.3f}-{:.3f}", static_cast<double>(last.elapsed) / 1e9,
                                    static_cast<double>(next.elapsed) / 1e9),
                        since(last.kernel.count, next.kernel.count),
                        {0, since(last.kernel.measured, next.kernel.measured),
                         since(last.kernel.estimated, next.kernel.estimated)},
                        since(last.tool, next.tool),
                        since(last.cpu_time, next.cpu_time)});
        last = next;
    }
    return rows;
}

Table cost_table(const std::string& name, const std::vector<CostRow>& rows, const Cost& cost,
                 const std::string& heading) {
    TableBuilder<CostRow> builder(name, rows);
    const auto in_kernel = [](const CostRow& row, uint64_t time) {
        return row.count ? Number(time) : Number();
    };
    builder.numbers("share", "Share", Kind::percent, &CostRow::percent);
    builder.numbers("count", name == "kind" ? "Count" : "Samples", Kind::count,
                    [](const CostRow& row) { return row.count ? Number(*row.count) : Number(); });
    builder
        .numbers("measured_ns", "Measured ns", Kind::count,
                 [&](const CostRow& row) {
                     return cost.is_measured ? in_kernel(row, row.kernel.measured) : Number();
                 })
        .in_text = cost.is_measured;
    builder.numbers("estimated_ns", "Estimated ns", Kind::count,
                    [&](const CostRow& row) { return in_kernel(row, row.kernel.estimated); });
    builder
        .numbers("tool_ns", "Recorder ns", Kind::count,
                 [&](const CostRow& row) { return name == "cpu" ? Number() : Number(row.tool); })
        .in_text = name != "cpu";
    builder.names("name", heading, &CostRow::name);
    Table table = builder.finish();
    table.caption = {"Cost by " + (name == "cpu" ? heading : name)};
    return table;
}

std::string throttling_in_words(const Throttling& throttling, const std::optional<Cost>& cost) {
    const std::string share =
        cost && cost->totals.cpu_time > 0
            ? fmt::format(" ({} of CPU time)", percent_text(throttling.time, cost->totals.cpu_time))
            : "";
    return fmt::format("{:.3f} s{}", static_cast<double>(throttling.time) / 1e9, share);
}

}  // namespace

double share_of(const CostTotals& totals) {
    return percent_of(totals.kernel.total() + totals.tool, totals.cpu_time) / 100;
}

std::string cost_in_words(const Cost& cost) {
    const CostTotals& totals = cost.totals;
    const auto percent = [&](uint64_t time) { return percent_text(time, totals.cpu_time); };
    const std::string whole = percent(totals.kernel.total() + totals.tool);
    const bool is_all = cost.left_out.empty();
    const std::string rest =
        is_all ? ""
               : printable(fmt::format("; not estimated: {}", join_with(cost.left_out, "and")));
    if (cost.is_measured)
        return fmt::format(
            "{}{} of CPU time ({} measured, {} estimated{})", is_all ? "" : "at least ", whole,
            percent(totals.kernel.measured + totals.tool), percent(totals.kernel.estimated), rest);
    return fmt::format("{} {} of CPU time ({} estimated by calibration alone, {} in perfx{})",
                       is_all ? "about" : "at least", whole, percent(totals.kernel.estimated),
                       percent(totals.tool), rest);
}

Document cost_document(const std::optional<Cost>& cost, const Losses& losses,
                       const Throttling& throttling) {
    Document document;
    document.losses = losses;
    document.column_names = {"share", "count", "measured_ns", "estimated_ns", "tool_ns", "name"};
    const Cost known = cost.value_or(Cost());
    const CostTotals& totals = known.totals;
    const bool has_cost = cost.has_value();
    const Json summary = json_object(
        {{"method", json_if(has_cost, known.is_measured ? "kernel" : "calibration")},
         {"measured_ns", json_if(known.is_measured, totals.kernel.measured)},
         {"estimated_total_ns", json_if(has_cost, totals.kernel.total())},
         {"tool_ns", json_if(has_cost, totals.tool)},
         {"samples", json_if(has_cost, totals.kernel.count)},
         {"cpu_time_ns", json_if(has_cost, totals.cpu_time)},
         {"elapsed_ns", json_if(has_cost, totals.elapsed)},
         {"lost_samples", losses.count(Loss::lost_samples)},
         {"throttles", throttling.count},
         {"throttled_ns", throttling.time},
         {"budget_ppm", json_if(known.budget > 0, known.budget)},
         {"rate_changes", json_if(known.budget > 0, known.rate_changes)},
         {"not_estimated", json_if(!known.left_out.empty(), join_with(known.left_out, "and"))}});
    document.summaries.push_back({"cost", summary});

    std::vector<std::string>& notes = document.notes;
    if (!cost)
        notes.emplace_back(
            "This recording does not say what it cost. Only one that perfx finished does, and "
            "not with --no-cost.");
    else
        notes.push_back(fmt::format("Profiling cost {}.", cost_in_words(known)));
    if (cost && !known.is_measured)
        notes.emplace_back("The kernel could not measure: that takes CONFIG_PERF_OVERHEAD.");
    if (known.budget > 0)
        notes.push_back(fmt::format("The budget was {:g}%, and a CPU's rate was changed {} times.",
                                    known.budget / 1e4, known.rate_changes));
    notes.push_back(fmt::format("Lost samples: {}. Throttled: {} times, for {}.",
                                losses.count(Loss::lost_samples), throttling.count,
                                throttling_in_words(throttling, cost)));
    if (!cost)
        return document;

    const auto kinds = by_kind(
        known, {CostKind::samples, CostKind::multiplexing, CostKind::side_band}, "recorder");
    document.tables = {cost_table("kind", kinds, known, "Kind"),
                       cost_table("cpu", by_cpu(known), known, "CPU"),
                       cost_table("time", by_time(known), known, "Seconds")};
    return document;
}

std::string format_cost(const Cost& cost, const StatFormat& format) {
    std::string out;
    if (format.kind == StatFormat::Kind::text)
        out = fmt::format(" Counting cost {}:\n\n", cost_in_words(cost));
    for (const CostRow& row : by_kind(cost, {CostKind::multiplexing}, "perfx")) {
        const bool is_timed =
            cost.is_measured && (row.kernel.measured > 0 || row.kernel.estimated == 0);
        const bool is_measured = is_timed || !row.count;
        const uint64_t measured = row.kernel.measured + row.tool;
        const uint64_t count = row.count.value_or(0);
        if (format.kind == StatFormat::Kind::json)
            out += json_text(json_object({{"cost", row.name},
                                          {"count", row.count},
                                          {"measured-ns", json_if(is_measured, measured)},
                                          {"estimated-ns", row.kernel.estimated},
                                          {"pcnt-cpu-time", Decimal{row.percent(), 4}}}),
                             perf_stat_json) +
                   "\n";
        else if (format.kind == StatFormat::Kind::csv)
            CsvWriter(out, format.separator)
                .encoded("# cost")
                .encoded(row.name)
                .value(row.count ? Value(count) : Value())
                .value(is_measured ? Value(measured) : Value())
                .value(row.kernel.estimated)
                .encoded(fmt::format("{:.4f}", row.percent()))
                .end_line();
        else
            out += fmt::format("{:>18} ns   {:<14}# {:>7}{}{}\n", row.kernel.total() + row.tool,
                               row.name, percent_text(row.kernel.total() + row.tool, row.cpu_time),
                               row.count ? fmt::format(", {} times", count) : "",
                               row.kernel.estimated == 0 ? ""
                               : is_timed
                                   ? fmt::format(", {} ns of it estimated", row.kernel.estimated)
                                   : ", estimated");
    }
    if (!cost.left_out.empty() && format.kind != StatFormat::Kind::text) {
        const std::string note = "the cost does not include " + join_with(cost.left_out, "or");
        out += format.kind == StatFormat::Kind::csv
                   ? fmt::format("# {}\n", note)
                   : json_text(json_object({{"note", note}}), perf_stat_json) + "\n";
    }
    return out + (format.kind == StatFormat::Kind::text ? "\n" : "");
}

}  // namespace perfx
