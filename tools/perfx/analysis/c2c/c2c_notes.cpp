// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/c2c_notes.h"

#include <fmt/core.h>

namespace perfx {

Advice why_nothing_ranks(const ContentionReport& report, const Selection& selection) {
    const AccessCounts& counts = report.totals.counts;
    const std::string& name = report.session.recording().name;
    const std::string_view picked = selection.filters() ? " that the filters pick" : "";
    if (report.hits() > 0)
        return {fmt::format("none of the {} in {} has an address", report.measure.words, name),
                "record with `perfx c2c record`"};
    if (const HitMeasure* other = measure_that_suits(counts))
        return {fmt::format("{} has no {}{}, but it has {} {}", name, report.measure.words, picked,
                            counts.sum(other->kinds), other->words),
                fmt::format("leave out -d, or give -d {}", other->name)};
    if (counts.sum(tally::accesses) == 0)
        return {fmt::format("{} has no loads or stores{}", name, picked),
                "they come from PEBS, IBS or Arm SPE, with `perfx c2c record`; page faults and "
                "watchpoints do not say where data was"};
    if (counts.of[tally::loads] == 0)
        return {fmt::format("{} has no loads{}, and only loads show contention", name, picked),
                "`perfx c2c record` samples both loads and stores"};
    if (counts.of[tally::with_snoop] == 0)
        return {fmt::format("lines cannot be ranked: none of the {} loads in {} says whether "
                            "another core had the data",
                            counts.of[tally::loads], name),
                "either none did, or the core reports neither HITM nor peer hits, or its data "
                "sources are unknown; `perfx mem report -s phys_line,tid` ranks lines by latency"};
    return {fmt::format("no contention was sampled: none of the {} loads in {}{} is a HITM or a "
                        "peer hit",
                        counts.of[tally::loads], name, picked),
            "if you expected some, record for longer, or with a lower --ldlat"};
}

std::vector<std::string> contention_notes(const ContentionReport& report,
                                          const Selection& selection,
                                          std::optional<double> percent_limit) {
    std::vector<std::string> notes;
    if (report.totals.with_physical == 0)
        notes.emplace_back(
            "There are no physical addresses, so lines are told apart by mapping and offset.");
    if (report.totals.counts.sum(tally::writes) == 0)
        notes.emplace_back("No store was sampled, so false sharing cannot be told from true.");
    if (selection.filters())
        notes.emplace_back("Sharing is judged only by the samples that the filters pick.");
    if (report.lines.empty() && percent_limit)
        notes.push_back(fmt::format("No line has {}% of the {}. --show-all lists every line.",
                                    *percent_limit, report.measure.words));
    return notes;
}

const HitMeasure& usual_measure(const Recording& recording) {
    const std::string& machine = recording.features.architecture;
    return machine == "aarch64" || machine == "arm64" ? hit_measures.back() : hit_measures.front();
}

}  // namespace perfx
