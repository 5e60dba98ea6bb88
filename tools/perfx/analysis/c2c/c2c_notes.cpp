// SPDX-License-Identifier: GPL-2.0
#include "analysis/c2c/c2c_notes.h"

#include <fmt/core.h>
#include <numeric>

#include "base/text.h"

namespace perfx {
namespace {

Advice why_no_hits(const ContentionReport& report, const Selection& selection) {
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
                "`perfx c2c record` samples them; page faults do not show contention"};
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

std::optional<Advice> why_no_overlap(const ContentionReport& report, const Selection& selection) {
    const ContentionTotals& totals = report.totals;
    const std::string& name = report.session.recording().name;
    const bool is_watched = report.evidence() == LineEvidence::watchpoints;
    if (totals.overlap.all.samples == 0)
        return Advice{fmt::format("{} has no samples{}", name,
                                  selection.filters() ? " that the filters pick" : ""),
                      selection.filters() ? "widen the filters"
                      : is_watched ? "check the watched address, which can differ from run to run"
                                   : "record for longer"};
    if (is_watched && totals.overlap.undecided_lines > 0 &&
        totals.counts.of[tally::load_or_store] > 0)
        return Advice{fmt::format("threads used {} at once, but no watchpoint in {} shows that "
                                  "they wrote there",
                                  counted(totals.overlap.undecided_lines, "line"), name),
                      "rw does not tell reads from writes; also watch the same bytes with :w"};
    if (totals.with_physical + totals.only_virtual == 0 &&
        report.share_of_time(totals.overlap.unresolved.period) >= notable_unresolved_percent)
        return Advice{fmt::format("no sample in {} has a data address", name),
                      "`perfx mem report --summary` says why"};
    return std::nullopt;
}

std::vector<std::string> data_source_notes(const ContentionReport& report) {
    std::vector<std::string> notes;
    if (report.totals.with_physical == 0)
        notes.emplace_back(
            "There are no physical addresses, so lines are told apart by mapping and offset.");
    if (report.totals.counts.sum(tally::writes) == 0)
        notes.emplace_back("No store was sampled, so false sharing cannot be told from true.");
    return notes;
}

std::string_view why_unresolved(Finding finding) {
    switch (finding) {
    case Finding::overwritten:
        return "a load overwrote the register that held it";
    case Finding::unknown_segment:
        return "the base of its segment is unknown";
    case Finding::vector:
        return "it depends on a vector register";
    case Finding::several_paths:
        return "several paths lead to the sampled instruction";
    case Finding::unreadable_code:
        return "the code could not be read";
    case Finding::not_examined:
        return "the samples were not examined";
    default:
        return "the samples lack it";
    }
}

// Returns nothing if enough addresses are known for a lack of contention to mean something.
std::optional<std::string> why_it_cannot_tell(const ContentionReport& report) {
    const auto& periods = report.totals.overlap.unresolved_by_cause;
    if (report.share_of_time(std::accumulate(periods.begin(), periods.end(), uint64_t{0})) <
        notable_unresolved_percent)
        return std::nullopt;
    const auto chief = static_cast<Finding>(std::ranges::max_element(periods) - periods.begin());
    return fmt::format(
        "Cannot tell whether there is contention: {:.0f}% of the time has no known address, most "
        "often because {}. A watchpoint can check a line that you suspect.",
        report.share_of_time(report.totals.overlap.unresolved.period), why_unresolved(chief));
}

std::vector<std::string> timed_notes(const ContentionReport& report) {
    const OverlapTotals& totals = report.totals.overlap;
    const std::optional<std::string> doubt = report.line_count == 0 && totals.parallel_time > 0
                                                 ? why_it_cannot_tell(report)
                                                 : std::nullopt;
    std::vector<std::string> notes;
    if (report.line_count > 0)
        notes.emplace_back(time_is_no_latency);
    else if (doubt)
        notes.push_back(*doubt);
    else if (totals.parallel_time == 0)
        notes.emplace_back(
            "No contention: the samples show no two threads running at once. Any that do need a "
            "free CPU each.");
    else
        notes.emplace_back(
            "No contention: no sampled line was written by one CPU while another was using it.");
    if (totals.undecided_lines > 0)
        notes.push_back(
            fmt::format("Not listed: {} with too few samples to tell. Record for "
                        "longer, or with a higher -F.",
                        counted(totals.undecided_lines, "line")));
    if (const double share = report.share_of_time(totals.unresolved.period);
        share >= notable_unresolved_percent && !doubt)
        notes.push_back(fmt::format(
            "{:.0f}% of the time has no known address, and any contention there is unseen.",
            share));
    return notes;
}

std::vector<std::string> watchpoint_notes(const ContentionReport& report) {
    if (report.line_count == 0)
        return {
            "No contention: no watched line was written by one CPU while another was using it. "
            "Threads need a free CPU each for that."};
    std::vector<std::string> notes = {
        "Watchpoints count the accesses to the watched bytes, and do not show what they cost."};
    if (report.totals.counts.of[tally::load_or_store] > 0)
        notes.emplace_back("The hits of an rw watchpoint count as neither loads nor stores.");
    if (report.has_ips_after_accesses())
        notes.emplace_back(
            "A code address is that of the next instruction, and its source line the access's "
            "own.");
    return notes;
}

}  // namespace

std::optional<Advice> why_nothing_ranks(const ContentionReport& report,
                                        const Selection& selection) {
    if (report.line_count > 0)
        return std::nullopt;
    if (report.evidence() == LineEvidence::data_sources)
        return why_no_hits(report, selection);
    return why_no_overlap(report, selection);
}

std::vector<std::string> contention_notes(const ContentionReport& report,
                                          const Selection& selection,
                                          std::optional<double> percent_limit) {
    std::vector<std::string> notes = report.evidence() == LineEvidence::data_sources
                                         ? data_source_notes(report)
                                     : is_timed(report.evidence()) ? timed_notes(report)
                                                                   : watchpoint_notes(report);
    if (selection.filters())
        notes.emplace_back("Sharing is judged only by the samples that the filters pick.");
    if (report.lines.empty() && report.line_count > 0 && percent_limit)
        notes.push_back(fmt::format("No line has {}% of the {}. --show-all lists every line.",
                                    *percent_limit, report.measure.words));
    return notes;
}

const HitMeasure& usual_measure(const Recording& recording) {
    const std::string& machine = recording.features.architecture;
    return machine == "aarch64" || machine == "arm64" ? hit_measures.back() : hit_measures.front();
}

}  // namespace perfx
