// SPDX-License-Identifier: GPL-2.0
#include "output/views/c2c_fields.h"

#include <fmt/core.h>

#include "analysis/allocations/allocator_code.h"

namespace perfx {
namespace {

std::vector<SummaryCount> overlap_summary(const ContentionReport& report) {
    using namespace tally;
    const ContentionTotals& totals = report.totals;
    const OverlapTotals& overlap = totals.overlap;
    const auto& of = totals.counts.of;
    const bool has_time = is_timed(report.evidence());
    std::vector<SummaryCount> counts = {
        {"records", "Total records", of[records], true},
        {"loads", "Load Operations", of[loads], has_time},
        {"stores", "Store Operations", of[stores], true},
    };
    const auto time = [&](std::string_view name, std::string_view label, const PeriodSum& sum,
                          bool is_basic) {
        return SummaryCount{
            name, label, sum.period, is_basic,
            fmt::format("{:>10} ({:.1f}%)", time_text(sum.period, report.evidence()),
                        report.share_of_time(sum.period))};
    };
    if (has_time)
        counts.insert(
            counts.end(),
            {{"locked", "Locked Load/Store Operations", of[locked], false},
             {"other_records", "Neither load nor store",
              of[records] - overlap.at_accesses.samples - overlap.unknown_instructions, false},
             {"unknown_records", "Instruction unknown", overlap.unknown_instructions, false},
             {"without_addr", "No address", totals.without_address, false},
             {"nearby_stores", "Stores found near samples", overlap.nearby_stores, false},
             {"cpu_time", "Sampled CPU time", overlap.all.period, true,
              time_text(overlap.all.period, report.evidence())},
             time("access_time", "  At loads and stores", overlap.at_accesses, true),
             time("unresolved_time", "  With no known address", overlap.unresolved, false),
             time("contended_time", "  At contended lines", overlap.hits, true),
             {"parallel_ns", "Threads ran at once for", overlap.parallel_time, true,
              time_text(overlap.parallel_time, LineEvidence::clock)}});
    else
        counts.push_back({"loads_or_stores", "Load or store, unknown", of[load_or_store], false});
    counts.insert(counts.end(),
                  {{"without_phys_addr", "Only a virtual address", totals.only_virtual, false},
                   {"undecided_lines", "Undecided Cache Lines", overlap.undecided_lines, false},
                   {"contended_lines", "Contended Cache Lines", report.line_count, true}});
    return counts;
}

}  // namespace

std::string_view ranking_of(const ContentionReport& report) {
    return is_timed(report.evidence()) ? "time under contention" : report.measure.words;
}

std::vector<SummaryCount> summary_of(const ContentionReport& report) {
    if (report.evidence() != LineEvidence::data_sources)
        return overlap_summary(report);
    using namespace tally;
    const ContentionTotals& totals = report.totals;
    const auto& of = totals.counts.of;
    const bool by_peer = report.measure.is_peer();
    return {
        {"records", "Total records", of[records], true},
        {"loads", "Load Operations", of[loads], true},
        {"load_fill_buffer", "  Load Fill Buffer Hit", of[fill_buffer], false},
        {"load_l1", "  Load L1D hit", of[l1], false},
        {"load_l2", "  Load L2D hit", of[l2], false},
        {"load_llc", "  Load LLC hit", of[llc], false},
        {"load_remote_cache", "  Load Remote cache", of[remote_cache], false},
        {"load_local_dram", "  Load Local DRAM", of[local_dram], false},
        {"load_remote_dram", "  Load Remote DRAM", of[remote_dram], false},
        {"load_uncached", "  Load uncached or I/O", of[uncached], false},
        {"load_other", "  Load from elsewhere, or unknown", of[other_level], false},
        {"lcl_hitm", "Load Local HITM", of[local_hitm], !by_peer},
        {"rmt_hitm", "Load Remote HITM", of[remote_hitm], !by_peer},
        {"lcl_peer", "Load HIT Local Peer", of[local_peer], by_peer},
        {"rmt_peer", "Load HIT Remote Peer", of[remote_peer], by_peer},
        {"stores", "Store Operations", of[stores], true},
        {"store_l1_hit", "  Store L1D Hit", of[store_l1_hit], false},
        {"store_l1_miss", "  Store L1D Miss", of[store_l1_miss], false},
        {"store_other", "  Store elsewhere, or unknown", of[store_other], false},
        {"locked", "Locked Load/Store Operations", of[locked], false},
        {"blocked_by_data", "Blocked by data", of[blocked_by_data], false},
        {"blocked_by_address", "Blocked by address", of[blocked_by_address], false},
        {"other_records", "Neither load nor store", of[records] - of[loads] - of[stores], false},
        {"without_phys_addr", "Only a virtual address", totals.only_virtual, false},
        {"without_addr", "No address", totals.without_address, false},
        {"contended_lines", "Contended Cache Lines", report.line_count, true},
    };
}

const CodeName& CodeNames::of(const LineAccess& access) {
    const Location code = access.code_location();
    const auto [entry, is_new] = names_.try_emplace({code.binary, code.symbol_address});
    CodeName& name = entry->second;
    if (!is_new)
        return name;
    name.offset = code.symbol_address;
    if (code.binary == nullptr)
        return name;
    name.binary = code.binary->short_name;
    const uint64_t in_access = code.symbol_address - (is_after_access_ ? 1 : 0);
    if (const Symbol* symbol = session_.symbol_at(*code.binary, in_access)) {
        name.function = symbol;
        name.symbol = session_.name_of(*symbol);
        name.offset -= symbol->start;
    }
    if (!with_source_)
        return name;
    const auto line_text = [](const std::optional<SourceLine>& line) {
        return line ? fmt::format("{}:{}", line->path, line->line) : "";
    };
    const auto frames = session_.frames_at(*code.binary, in_access, true);
    name.source = line_text(frames[0].line);
    if (frames.size() == 1)
        return name;
    const auto with_paths = session_.frames_with_full_paths(*code.binary, in_access);
    for (size_t i = 0; i < frames.size(); i++) {
        const std::string function = session_.name_of(*frames[i].function);
        const std::optional<SourceLine>& line = with_paths.at(i).line;
        const std::string path = line ? line->path : "";
        name.frames.push_back(
            {function, frames[i].line ? line_text(frames[i].line) : "??:0",
             allocates_for_its_caller({"", frames[i].function->name, function, path})});
    }
    return name;
}

}  // namespace perfx
