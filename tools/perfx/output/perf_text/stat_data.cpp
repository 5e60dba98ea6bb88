// SPDX-License-Identifier: GPL-2.0
// The counts for programs, as `perf stat -x` and `perf stat -j` write them.
#include <cmath>
#include <fmt/format.h>

#include "base/text.h"
#include "output/perf_text/stat_text.h"
#include "table/csv.h"
#include "table/json.h"

namespace perfx {
namespace {

// One of the fields that follow perf's. The names and their order are an interface.
struct IrqField {
    std::string_view name;
    std::string value;
    bool is_text;
};

std::vector<IrqField> irq_fields(const StatReport& report, const StatRow& row) {
    if (!report.irq)
        return {};
    const IrqReport& irq = *report.irq;
    const bool has_mean = row.state == StatRow::State::counted && row.calls > 0;
    const bool has_calls = row.state != StatRow::State::not_supported;
    const auto per_call = [&](double total) {
        return has_mean ? fmt::format("{:.2f}", total / row.calls) : "";
    };
    const double scale = report.events[row.event].scale;
    const bool is_counted = row.state == StatRow::State::counted;
    // '+' joins, as it is nobody's field separator.
    return {
        {"irq", irq.numbers(row.irq, "+"), true},
        {"handler", fmt::format("{}", fmt::join(irq.names(row.irq), "+")), true},
        {"calls", has_calls ? fmt::format("{:.0f}", row.calls) : "", false},
        {"backend", std::string(name_of(irq.backend)), true},
        {"per-call", per_call(row.value), false},
        {"scope", irq.scope(row.irq), true},
        {"lost", std::to_string(irq.lost_records), false},
        {"raw-value",
         is_counted
             ? fmt::format("{:.{}f}", row.raw_value * scale, std::floor(scale) == scale ? 0 : 6)
             : "",
         false},
        {"fixed", per_call(row.fixed), false},
        {"fixed-error", per_call(row.fixed_error), false},
    };
}

// With --baseline, these end the line of a row of `report`.
std::vector<IrqField> change_fields(const StatReport& report, const StatRow& row) {
    if (!report.changes)
        return {};
    const CallChange& change = report.changes->rows.at(&row - report.rows.data());
    const CallFigure before = change.before.value_or(CallFigure());
    const std::optional<double> limit = report.changes->limit;
    const auto number = [](std::optional<double> value) {
        return value ? fmt::format("{:.2f}", *value) : "";
    };
    const bool is_gated = limit && change.is_compared();
    return {
        {"baseline-per-call", number(before.per_call), false},
        {"change", number(change.percent), false},
        {"change-error", number(change.error), false},
        {"verdict", std::string(name_of(change.verdict)), true},
        {"baseline-backend", before.backend, !before.backend.empty()},
        {"gate",
         !is_gated              ? ""
         : change.fails(*limit) ? "fail"
                                : "pass",
         is_gated},
    };
}

void add_csv_fields(CsvWriter& csv, const std::vector<IrqField>& ours) {
    for (const IrqField& field : ours)
        field.is_text ? csv.text(field.value) : csv.encoded(field.value);
}

void add_json_fields(JsonWriter& json, const std::vector<IrqField>& ours) {
    for (const IrqField& field : ours) {
        json.name(field.name);
        if (field.is_text || field.value.empty())
            json.value(json_if(field.is_text, field.value));
        else
            json.encoded_value(field.value);
    }
}

// CSV lacks these too.
JsonMembers certainty_members(const StatReport& report, const StatRow& row) {
    if (!report.irq)
        return {};
    return {{"too-short", row.is_too_short()},
            {"stolen-ns", std::llround(row.stolen)},
            {"steal-ns", report.irq->steal_time}};
}

// CSV lacks these, since they would move the fields that follow them.
JsonMembers per_call_error_members(const StatReport& report, const StatRow& row) {
    if (!report.irq || !report.repeated || report.interval_end)
        return {};
    return {{"per-call-variance", json_if(row.runs_with_calls > 1, Decimal{row.per_call_error, 4})},
            {"per-call-runs", row.runs_with_calls}};
}

}  // namespace

std::string format_count(const StatReport& report, const StatRow& row,
                         std::optional<int> decimals) {
    if (row.state == StatRow::State::not_supported)
        return "<not supported>";
    if (row.state == StatRow::State::not_counted)
        return "<not counted>";
    const double scale = report.events[row.event].scale;
    // A handler's time would vanish in perf's two decimals of a millisecond.
    const int usual = std::floor(scale) == scale ? 0 : report.irq ? 6 : 2;
    return fmt::format("{:.{}f}", row.value * scale, decimals.value_or(usual));
}

std::string format_csv(const StatReport& report, std::string_view separator) {
    std::string out;
    CsvWriter csv(out, separator);
    const bool has_cgroups = report.has_cgroups();
    for (const StatRow& row : report.rows) {
        const Event& event = report.events[row.event];
        if (report.interval_end)
            csv.encoded(fmt::format("{:.9f}", *report.interval_end));
        if (row.place)
            csv.text(report.places.label(*row.place));
        if (row.place && report.places.joins_cpus())
            csv.value(uint64_t{report.places.cpu_count(*row.place)});
        csv.encoded(format_count(report, row)).text(event.unit).text(event.name);
        if (has_cgroups)
            csv.text(event.cgroup);
        if (report.repeated)
            csv.encoded(fmt::format("{:.2f}%", row.standard_error));
        csv.value(row.running_ns).encoded(fmt::format("{:.2f}", 100 * row.share));
        const auto& metric = row.metric;
        csv.encoded(metric ? fmt::format("{:.{}f}", metric->value, metric->decimals) : "");
        csv.encoded(metric ? metric->unit : "");
        add_csv_fields(csv, irq_fields(report, row));
        add_csv_fields(csv, change_fields(report, row));
        csv.end_line();
    }
    return out;
}

std::string format_json(const StatReport& report) {
    std::string out;
    const Places& places = report.places;
    const bool has_cgroups = report.has_cgroups();
    for (const StatRow& row : report.rows) {
        const Event& event = report.events[row.event];
        JsonWriter json(out, perf_stat_json);
        json.open_object();
        if (report.interval_end)
            json.name("interval").value(Decimal{*report.interval_end, 9});
        if (row.place)
            json.name(places.noun())
                .value(places.kind() == Places::Kind::cpu ? std::to_string(*row.place)
                                                          : places.label(*row.place));
        if (row.place && places.joins_cpus())
            json.name("aggregate-number").value(places.cpu_count(*row.place));
        json.members({{"counter-value", format_count(report, row, 6)},
                      {"unit", event.unit},
                      {"event", event.name}});
        if (has_cgroups)
            json.name("cgroup").value(event.cgroup);
        if (report.repeated)
            json.name("variance").value(Decimal{row.standard_error, 2});
        json.members({{"event-runtime", row.running_ns},
                      {"pcnt-running", Decimal{100 * row.share, 2}},
                      {"metric-value", fmt::format("{:f}", row.metric ? row.metric->value : 0)},
                      {"metric-unit", row.metric ? row.metric->unit : ""}});
        add_json_fields(json, irq_fields(report, row));
        json.members(per_call_error_members(report, row));
        json.members(certainty_members(report, row));
        add_json_fields(json, change_fields(report, row));
        json.close();
        out += '\n';
    }
    return out;
}

std::string format_note(StatFormat::Kind kind, std::string_view note) {
    switch (kind) {
    case StatFormat::Kind::csv:
        return fmt::format("# {}\n", printable(note));
    case StatFormat::Kind::json:
        return json_text(json_object({{"note", note}}), perf_stat_json) + "\n";
    default:
        return fmt::format("perfx: {}\n", printable(note));
    }
}

}  // namespace perfx
