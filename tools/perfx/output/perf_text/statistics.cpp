// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/statistics.h"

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
    std::vector<std::pair<std::string, std::vector<std::vector<Value>>>> tables(1);
    for (const auto& [name, count] : by_type(recording))
        tables[0].second.push_back({name, count});
    for (const EventProfile& event : profile.events)
        tables.push_back({event.event, {{"SAMPLE", event.totals.samples}}});
    Document document = list_document({"type", "records"}, tables);
    document.losses = profile.losses;
    return document;
}

}  // namespace perfx
