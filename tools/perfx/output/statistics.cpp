// SPDX-License-Identifier: GPL-2.0
#include "output/statistics.h"

#include <fmt/core.h>

#include "base/text.h"

namespace perfx {
namespace {

using Tally = std::vector<std::pair<std::string, uint64_t>>;

Tally by_type(const Recording& recording) {
    Tally tally;
    for (const auto& [type, count] : recording.scan.record_counts) {
        const RecordShape* shape = shape_of(type);
        tally.emplace_back(
            shape != nullptr ? std::string(shape->name) : fmt::format("UNKNOWN_{}", type), count);
    }
    return tally;
}

Table table_of(const std::string& event, const Tally& tally) {
    Table table;
    table.event = event;
    table.row_count = tally.size();
    table.columns.resize(2);
    Column &types = table.columns[0], &counts = table.columns[1];
    types.name = "type";
    counts.name = "records";
    counts.kind = Column::Kind::count;
    for (const auto& [name, count] : tally) {
        types.cells.of_row.push_back(static_cast<uint32_t>(types.cells.distinct.size()));
        types.cells.distinct.push_back({name, name});
        counts.numbers.emplace_back(count);
    }
    return table;
}

}  // namespace

std::string statistics_text(const Recording& recording, const Profile& profile) {
    const Tally tally = by_type(recording);
    uint64_t total = 0;
    for (const auto& [name, count] : tally)
        total += count;
    std::string text = fmt::format("\nAggregated stats:\n{:>20} events: {:10}\n", "TOTAL", total);
    for (const auto& [name, count] : tally)
        text += fmt::format("{:>20} events: {:10}  ({:4.1f}%)\n", name, count,
                            percent_of(count, total));
    for (const EventProfile& event : profile.events)
        text += fmt::format("{} stats:\n{:>20} events: {:10}\n", printable(event.event), "SAMPLE",
                            event.totals.samples);
    return text;
}

Document statistics_document(const Recording& recording, const Profile& profile) {
    Document document;
    document.column_names = {"type", "records"};
    document.losses = profile.losses;
    document.tables.push_back(table_of("", by_type(recording)));
    for (const EventProfile& event : profile.events)
        document.tables.push_back(table_of(event.event, {{"SAMPLE", event.totals.samples}}));
    return document;
}

}  // namespace perfx
