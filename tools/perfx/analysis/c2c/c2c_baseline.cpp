// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/c2c_baseline.h"

#include <fmt/core.h>

#include "analysis/query/baseline.h"
#include "base/percent.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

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
            DataHits& data = all[name.owner().empty() ? mapping_text(name, offset) : name.owner()];
            data.hits += sums.hits;
            data.weight += sums.hit_weight;
            data.evidence.add(line.verdict.of_offset.at(offset));
        }
    }
    std::erase_if(all, [](const auto& entry) { return entry.second.hits == 0; });
    return all;
}

Table side_of(const ContentionReport& report, const HitsByName& names) {
    Table table;
    table.event = "contention";
    table.whole = report.hits();
    const auto& counts = report.totals.counts.of;
    table.totals = {{"hits", report.hits()},
                    {"loads", counts[tally::loads]},
                    {"stores", counts[tally::stores]}};
    StoredColumns columns = {{"hits", std::string(report.measure.heading), Column::Kind::count},
                             {"hit_cycles", "Cycles", Column::Kind::count},
                             {"data", "Data", Column::Kind::key}};
    for (const auto& [name, data] : names) {
        columns[0].add(data.hits);
        columns[1].add(data.weight);
        columns[2].add(Cell{name, name});
    }
    store_columns(table, std::move(columns));
    return table;
}

// Adds the verdicts before the last column, which has the data's names. The verdict is no key of
// the join, as the point of a change is often to change it.
void add_sharing(StoredColumns& columns, const HitsByName& names, StoredColumn sharing) {
    const StoredColumn& data = columns.back();
    for (const uint32_t cell : data.values.cells) {
        const auto found = names.find(data.cells[cell].text);
        const std::string verdict(found != names.end() ? found->second.evidence.verdict() : "");
        sharing.add(verdict.empty() ? Cell{"-", {}} : Cell{verdict, verdict});
    }
    columns.insert(columns.end() - 1, std::move(sharing));
}

std::string change_text(std::string_view what, uint64_t before, uint64_t now) {
    return fmt::format("{}: {} in the baseline, {} now{}", what, before, now,
                       before > 0 ? fmt::format(" ({:+.1f}%)", percent_of(now, before) - 100) : "");
}

}  // namespace

Table compare_contention(const ContentionReport& baseline, const ContentionReport& current,
                         double percent_limit) {
    const HitsByName before = hits_by_name(baseline), now = hits_by_name(current);
    Table table =
        compare_tables(side_of(baseline, before), side_of(current, now), {"hits", percent_limit});
    table.event = current.measure.name;
    StoredColumns columns = stored_columns(table);
    add_sharing(columns, before, {"baseline_sharing", "Base Sharing", Column::Kind::key});
    add_sharing(columns, now, {"sharing", "Sharing", Column::Kind::key});
    store_columns(table, std::move(columns));

    const auto total = [&](std::string_view what, tally::Kind kind) {
        return change_text(what, baseline.totals.counts.of[kind], current.totals.counts.of[kind]);
    };
    table.caption = {total("Loads", tally::loads), total("Stores", tally::stores),
                     change_text(current.measure.heading, baseline.hits(), current.hits())};
    if (baseline.measure.kinds != current.measure.kinds)
        table.caption.push_back(fmt::format("The baseline's figures are {}, and the others {}.",
                                            baseline.measure.words, current.measure.words));
    return table;
}

}  // namespace perfx
