// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/c2c_baseline.h"

#include <cmath>
#include <fmt/core.h>

#include "analysis/baseline/baseline.h"
#include "analysis/c2c/access_periods.h"
#include "analysis/c2c/c2c_notes.h"
#include "analysis/query/code_cells.h"
#include "analysis/query/common_names.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

// Each hit counts with its period.
struct DataHits {
    uint64_t period = 0;
    uint64_t weight = 0;
    double squares = 0;
    SharingEvidence evidence;
};

using HitsByName = std::map<std::string, DataHits>;

// The mappings that have a type from --type-of.
std::set<std::string> typed_mappings(const ContentionReport& report) {
    std::set<std::string> mappings;
    for (const DetailedLine& line : report.lines) {
        for (const auto& [offset, name] : line.names) {
            if (name->variable.empty() && !name->type.empty() && !name->is_typed_by_code)
                mappings.insert(name->short_mapping);
        }
    }
    return mappings;
}

// Gives data the name that it has in both recordings.
struct RowNamer {
    std::string name_of(const LineAccess& access, const DataName& name) const {
        if (common) {
            if (const Location data = common->fold_data(access.data_location());
                data.symbol_address == rest_of_binary && data.binary != nullptr)
                return comparable_name(*data.binary);
        }
        if (name.variable.empty() && whole_mappings.contains(name.short_mapping))
            return name.short_mapping;
        if (!name.lasting_name.empty())
            return name.lasting_name;
        return name.owner().empty() || name.is_typed_by_code ? mapping_text(name, access.offset)
                                                             : name.owner();
    }

    std::shared_ptr<const CommonNames> common;
    const std::set<std::string>& whole_mappings;
};

HitsByName hits_by_name(const ContentionReport& report, const RowNamer& namer) {
    HitsByName all;
    for (const DetailedLine& line : report.lines) {
        for (const LineAccesses run : line.by_offset()) {
            const uint8_t offset = run[0].offset;
            DataHits& data = all[namer.name_of(run[0], *line.names.at(offset))];
            data.evidence.add(line.verdict.of_offset.at(offset));
            for (const LineAccess& access : run) {
                if (!access.is(report.measure.kinds))
                    continue;
                if (report.evidence() != LineEvidence::data_sources) {
                    const auto weight = static_cast<double>(access.weight);
                    data.period += access.weight;
                    data.squares += weight * weight / static_cast<double>(access.samples);
                    continue;
                }
                const uint64_t period = access.samples * access.period;
                data.period += period;
                data.weight += access.weight * access.period;
                data.squares += static_cast<double>(period) * access.period;
            }
        }
    }
    std::erase_if(all, [](const auto& entry) { return entry.second.period == 0; });
    return all;
}

// The name of the column that is compared.
std::string compared_column(const ContentionReport& report) {
    return is_timed(report.evidence()) ? "time" : "hits";
}

Table side_of(const ContentionReport& report, const HitsByName& names, uint64_t whole) {
    Table table;
    table.whole = whole;
    const std::string_view heading =
        is_timed(report.evidence()) ? shown_time_unit(report.evidence()) : report.measure.heading;
    StoredColumns columns = {{compared_column(report), std::string(heading), Column::Kind::count},
                             {"hit_cycles", "Cycles", Column::Kind::count},
                             {std::string(squares_column), "", Column::Kind::mean},
                             {"data", "Data", Column::Kind::key}};
    for (const auto& [name, data] : names) {
        columns[0].add(data.period);
        columns[1].add(data.weight);
        columns[2].add(data.squares);
        columns[3].add(Cell{name, name});
    }
    if (report.evidence() != LineEvidence::data_sources)
        columns.erase(columns.begin() + 1);
    store_columns(table, std::move(columns));
    return table;
}

// Adds the verdicts before the column of the data's names. The verdict is no key of the join, as
// the point of a change is often to change it.
void add_sharing(StoredColumns& columns, const HitsByName& names, StoredColumn sharing) {
    const auto data = std::ranges::find(columns, "data", &Column::name);
    for (const uint32_t cell : data->values.cells) {
        const auto found = names.find(data->cells[cell].text);
        const std::string verdict(found != names.end() ? found->second.evidence.verdict() : "");
        sharing.add(verdict.empty() ? Cell{"-", {}} : Cell{verdict, verdict});
    }
    columns.insert(data, std::move(sharing));
}

// The rate of the first event that has data sources.
EventRate rate_of_accesses(const CommonView& view, size_t side) {
    for (const ComparedEvent& event : view.events) {
        if (event.events[side] != nullptr && event.events[side]->has(PERF_SAMPLE_DATA_SRC))
            return event.rates[side];
    }
    return {};
}

// One unit is a sample of the current recording, of the kind that `sums` are of.
Both<ComparedSide> sides_at_rate_of(const Both<PeriodSum>& sums, const CommonView& view) {
    const Both<EventRate> rates = {rate_of_accesses(view, 0), rate_of_accesses(view, 1)};
    Both<ComparedSide> sides;
    for (const size_t side : {0U, 1U}) {
        // With no such samples, the two rates are taken to differ as those of the events do.
        const size_t known = sums[side].samples > 0 ? side : 1 - side;
        EventRate rate = rates[side];
        rate.is_exact = false;
        if (sums[known].samples > 0)
            rate.mean_period *= static_cast<double>(sums[known].period) /
                                static_cast<double>(sums[known].samples) / rates[known].mean_period;
        sides[side].model = rate.model();
    }
    for (const size_t side : {0U, 1U})
        sides[side].scale = rates[side].interval / sides[1].model.period;
    return sides;
}

// Whether the other recording has an event with data sources that this one lacks.
bool lacks_an_event(const CommonView& view, size_t side) {
    return std::ranges::any_of(view.events, [&](const ComparedEvent& event) {
        return event.events[side] == nullptr && event.events[1 - side]->has(PERF_SAMPLE_DATA_SRC);
    });
}

// A run that could not have shown contention must not pass for one that has none.
bool could_show_hits(const ContentionReport& report, const CommonView& view, size_t side) {
    const AccessCounts& counts = report.totals.counts;
    if (counts.of[tally::with_snoop] > 0)
        return true;
    if (const auto& trace = report.session.spe())
        return trace->knows_its_cores();
    return counts.of[tally::loads] == 0 && !lacks_an_event(view, side);
}

void add_totals(Table& table, const Both<AccessPeriods>& periods,
                const Both<ComparedSide>& by_loads, CommonView& view,
                std::string_view hit_heading) {
    const auto change_in = [&](PeriodSum AccessPeriods::*part, const Both<ComparedSide>& sides,
                               bool is_comparable) {
        const PeriodSum &before = periods[0].*part, &now = periods[1].*part;
        return TotalChange({before.period, now.period}, {before.squares, now.squares}, sides,
                           is_comparable);
    };
    bool has_stores = true;
    for (const size_t side : {0U, 1U}) {
        if (periods[side].stores.samples == 0 && periods[1 - side].stores.samples > 0 &&
            lacks_an_event(view, side)) {
            has_stores = false;
            view.left_out.push_back(
                {"event", fmt::format("Stores are not compared, as {} has no event for them.",
                                      recording_called(side))});
        }
    }
    const TotalChange hits = change_in(&AccessPeriods::hits, by_loads, view.is_comparable),
                      loads = change_in(&AccessPeriods::loads, by_loads, view.is_comparable),
                      stores =
                          change_in(&AccessPeriods::stores,
                                    sides_at_rate_of({periods[0].stores, periods[1].stores}, view),
                                    view.is_comparable && has_stores);
    for (const size_t side : {0U, 1U}) {
        const std::string prefix = side == 0 ? "baseline_" : "";
        table.totals.insert(table.totals.end(), {{prefix + "hits", hits.counts()[side]},
                                                 {prefix + "loads", loads.counts()[side]},
                                                 {prefix + "stores", stores.counts()[side]}});
    }
    table.summary = hits.json();
    table.caption.insert(table.caption.begin(),
                         {loads.text("Loads"), stores.text("Stores"), hits.text(hit_heading)});
}

Table compare_sides(Both<const ContentionReport*> reports, const Both<HitsByName>& names,
                    const Both<ComparedSide>& sides, const CommonView& view, double percent_limit) {
    Table table =
        compare_tables(sides, {compared_column(*reports[1]), percent_limit, view.is_comparable});
    table.event = reports[1]->measure.name;
    StoredColumns columns = stored_columns(table);
    add_sharing(columns, names[0], {"baseline_sharing", "Base Sharing", Column::Kind::key});
    add_sharing(columns, names[1], {"sharing", "Sharing", Column::Kind::key});
    store_columns(table, std::move(columns));
    return table;
}

// Time and the counts of watchpoints are absolute, so neither is scaled to the other's rate.
Table compare_overlaps(Both<const ContentionReport*> reports, const Both<HitsByName>& names,
                       CommonView& view, double percent_limit, bool for_people) {
    const LineEvidence evidence = reports[1]->evidence();
    Both<ComparedSide> sides;
    for (const size_t side : {0U, 1U}) {
        const OverlapTotals& totals = reports[side]->totals.overlap;
        sides[side].table = side_of(*reports[side], names[side], totals.hits.period);
        sides[side].scale = is_timed(evidence) && for_people ? shown_time_scale : 1;
        for (const ComparedEvent& event : view.events) {
            const RecordedEvent* own = event.events[side];
            if (own != nullptr &&
                (is_timed(evidence) ? own->times_accesses() : is_watchpoint(*own)))
                sides[side].model = event.rates[side].model();
        }
        // A run that could not have shown contention must not pass for one that has none.
        const bool ran_in_turn = is_timed(evidence) && totals.parallel_time == 0 &&
                                 reports[side]->hits() == 0 && reports[1 - side]->hits() > 0;
        if (const double share = reports[side]->share_of_time(totals.unresolved.period);
            share >= notable_unresolved_percent)
            view.remarks.push_back(
                fmt::format("{:.0f}% of the time in {} has no known address, and any contention "
                            "there is unseen.",
                            share, recording_called(side)));
        if (ran_in_turn)
            view.remarks.push_back(
                fmt::format("No two threads ran at once in {}, so it could have no contention.",
                            recording_called(side)));
    }
    Table table = compare_sides(reports, names, sides, view, percent_limit);
    const auto add_total = [&](PeriodSum OverlapTotals::*part, const std::string& name,
                               const std::string& heading) {
        const PeriodSum &before = reports[0]->totals.overlap.*part,
                        &now = reports[1]->totals.overlap.*part;
        const TotalChange change({before.period, now.period}, {before.squares, now.squares}, sides,
                                 view.is_comparable);
        table.totals.insert(table.totals.end(),
                            {{"baseline_" + name, change.counts()[0]}, {name, change.counts()[1]}});
        table.caption.insert(table.caption.begin(), change.text(heading));
        return change.json();
    };
    if (!is_timed(evidence)) {
        table.summary = add_total(&OverlapTotals::hits, "hits", "Hits under contention");
        add_total(&OverlapTotals::all, "accesses", "Watched accesses");
        return table;
    }
    const std::string_view unit = shown_time_unit(evidence);
    table.summary =
        add_total(&OverlapTotals::hits, "time", fmt::format("At contended lines, in {}", unit));
    // The accesses take some time even with no contention, so this is the true gain.
    for (auto [name, value] :
         add_total(&OverlapTotals::all, "cpu_time", fmt::format("All CPU time, in {}", unit)))
        table.summary.push_back({"cpu_time_" + name, std::move(value)});
    return table;
}

}  // namespace

Table compare_contention(Both<const ContentionReport*> reports, CommonView& view,
                         double percent_limit, bool lacks_types, bool for_people) {
    const HitMeasure &earlier_measure = reports[0]->measure, &measure = reports[1]->measure;
    std::set<std::string> whole_mappings;
    if (lacks_types)
        std::ranges::set_difference(typed_mappings(*reports[1]), typed_mappings(*reports[0]),
                                    std::inserter(whole_mappings, whole_mappings.end()));
    for (const std::string& mapping : whole_mappings)
        view.left_out.push_back(
            {"symbols",
             fmt::format("{} is compared as a whole, as the baseline has no type for it.",
                         mapping)});
    const auto common_names = find_common_names(view, {.data = true});

    Both<HitsByName> names;
    for (const size_t side : {0U, 1U})
        names[side] = hits_by_name(*reports[side], {common_names[side], whole_mappings});
    if (reports[1]->evidence() != LineEvidence::data_sources)
        return compare_overlaps(reports, names, view, percent_limit, for_people);

    Both<AccessPeriods> periods;
    for (const size_t side : {0U, 1U}) {
        const ContentionReport& report = *reports[side];
        periods[side] = sum_access_periods(report.session, view.selections[side], report.measure);
        if (!could_show_hits(report, view, side) && reports[1 - side]->hits() > 0) {
            view.is_comparable = false;
            view.left_out.push_back(
                {"hits", fmt::format("No figure is compared: no load in {} says whether another "
                                     "core had the data.",
                                     recording_called(side))});
        }
    }
    Both<ComparedSide> sides = sides_at_rate_of({periods[0].loads, periods[1].loads}, view);
    for (const size_t side : {0U, 1U})
        sides[side].table = side_of(*reports[side], names[side], periods[side].hits.period);
    const double before = sides[0].model.period, now = sides[1].model.period;
    if (std::abs(before - now) > std::max(before, now) / 100)
        view.remarks.push_back(
            fmt::format("The mean period is {:.0f} in the baseline and {:.0f} now, so the baseline "
                        "is scaled to this recording's rate.",
                        before, now));

    Table table = compare_sides(reports, names, sides, view, percent_limit);
    add_totals(table, periods, sides, view, measure.heading);
    if (earlier_measure.kinds != measure.kinds)
        table.caption.push_back(fmt::format("The baseline's figures are {}, and the others {}.",
                                            earlier_measure.words, measure.words));
    return table;
}

}  // namespace perfx
