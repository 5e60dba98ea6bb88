// SPDX-License-Identifier: GPL-2.0
#include "output/c2c_baseline.h"

#include <fmt/core.h>

#include "output/baseline.h"
#include "output/c2c_fields.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

struct DataHits {
    uint64_t hits = 0;
    uint64_t weight = 0;
    SharingEvidence evidence;
};

using HitsByName = std::map<std::string, DataHits>;

HitsByName hits_by_name(const ContentionReport& report) {
    HitsByName all;
    for (const DetailedLine& line : report.lines) {
        for (const LineAccesses run : line.by_offset()) {
            const uint8_t offset = run[0].offset;
            const DataName& name = *line.names.at(offset);
            const AccessSums sums(run, report.measure);
            DataHits& data = all[name.owner().empty() ? place_text(name, offset) : name.owner()];
            data.hits += sums.hits;
            data.weight += sums.hit_weight;
            data.evidence.add(line.verdict.of_offset.at(offset));
        }
    }
    std::erase_if(all, [](const auto& entry) { return entry.second.hits == 0; });
    return all;
}

void add_cell(Column& column, Cell cell) {
    column.cells.of_row.push_back(static_cast<uint32_t>(column.cells.distinct.size()));
    column.cells.distinct.push_back(std::move(cell));
}

Document side_of(const ContentionReport& report, const HitsByName& names) {
    Document document;
    Table& table = document.tables.emplace_back();
    table.event = "contention";
    table.whole = report.hits();
    const auto& counts = report.totals.counts.of;
    table.totals = {{"hits", report.hits()},
                    {"loads", counts[tally::loads]},
                    {"stores", counts[tally::stores]}};
    table.columns = {{"hits", std::string(report.measure.heading), Kind::count, 0, true, {}, {}},
                     {"hit_cycles", "Cycles", Kind::count, 0, true, {}, {}},
                     {"data", "Data", Kind::key, 0, true, {}, {}}};
    table.row_count = names.size();
    for (const auto& [name, data] : names) {
        table.columns[0].numbers.emplace_back(data.hits);
        table.columns[1].numbers.emplace_back(data.weight);
        add_cell(table.columns[2], {name, name});
    }
    return document;
}

// It is no key, as the point of a change is often to change it.
void add_sharing(Table& table, const HitsByName& names, std::string name, std::string heading) {
    Column column = {std::move(name), std::move(heading), Kind::key, 0, true, {}, {}};
    for (size_t row = 0; row < table.row_count; row++) {
        const auto found = names.find(table.columns.back().cells[row].text);
        const std::string verdict(found != names.end() ? found->second.evidence.verdict() : "");
        add_cell(column, verdict.empty() ? Cell{"-", {}} : Cell{verdict, verdict});
    }
    table.columns.insert(table.columns.end() - 1, std::move(column));
}

std::string change_text(std::string_view what, uint64_t before, uint64_t now) {
    return fmt::format("{}: {} in the baseline, {} now{}", what, before, now,
                       before > 0 ? fmt::format(" ({:+.1f}%)", percent_of(now, before) - 100) : "");
}

}  // namespace

Document compare_contention(const ContentionReport& baseline, const ContentionReport& current,
                            double percent_limit) {
    const HitsByName before = hits_by_name(baseline), now = hits_by_name(current);
    Document both = compare(side_of(baseline, before), side_of(current, now),
                            side_of(current, {}).tables[0], {"hits", percent_limit});
    Table& table = both.tables[0];
    table.event = current.measure.name;
    add_sharing(table, before, "baseline_sharing", "Base Sharing");
    add_sharing(table, now, "sharing", "Sharing");
    both.column_names.clear();
    for (const Column& column : table.columns)
        both.column_names.push_back(column.name);

    const auto total = [&](std::string_view what, tally::Kind kind) {
        return change_text(what, baseline.totals.counts.of[kind], current.totals.counts.of[kind]);
    };
    table.caption = {total("Loads", tally::loads), total("Stores", tally::stores),
                     change_text(current.measure.heading, baseline.hits(), current.hits())};
    if (baseline.measure.kinds != current.measure.kinds)
        table.caption.push_back(fmt::format("The baseline's figures are {}, and the others {}.",
                                            baseline.measure.words, current.measure.words));
    return both;
}

}  // namespace perfx
