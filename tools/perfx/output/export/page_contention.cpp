// SPDX-License-Identifier: GPL-2.0
#include "output/export/page_contention.h"

#include <fmt/format.h>

#include "analysis/c2c/line_layout.h"
#include "base/text.h"
#include "output/export/page_tables.h"

namespace perfx {
namespace {

constexpr size_t most_lines = 100;
constexpr size_t open_lines = 3;
// In one line's byte map, and in each of its tables.
constexpr size_t most_parties = 16;
constexpr size_t most_detail_rows = 128;

// A row of a byte map.
struct Party {
    std::string name;
    std::map<uint8_t, AccessCounts> by_offset = {};
    // That of the widest access at each offset.
    std::map<uint8_t, uint8_t> widths = {};
    uint64_t samples = 0;

    void add(const LineAccess& access) {
        by_offset[access.offset].add(access.kinds, access.samples);
        widths[access.offset] = std::max(widths[access.offset], access.width);
        samples += access.samples;
    }
};

// The busiest in the order of their ids, and then the rest as one.
std::vector<Party> parties_of(const DetailedLine& line, const History& history) {
    const bool by_cpu = line.verdict.by_cpu;
    const auto id_of = [&](const LineAccess& access) { return by_cpu ? access.cpu : access.tid; };
    std::map<int, uint64_t> samples;
    for (const LineAccess& access : line.accesses)
        samples[id_of(access)] += access.samples;
    std::vector<std::pair<int, uint64_t>> busiest(samples.begin(), samples.end());
    std::ranges::stable_sort(busiest, std::greater(), &std::pair<int, uint64_t>::second);
    busiest.resize(std::min(busiest.size(), most_parties));

    std::map<int, Party> named;
    for (const auto& [id, count] : busiest)
        named[id];
    Party rest = {grouped(samples.size() - named.size(), by_cpu ? "other CPU" : "other thread")};
    for (const LineAccess& access : line.accesses) {
        const int id = id_of(access);
        const auto found = named.find(id);
        Party& party = found != named.end() ? found->second : rest;
        if (party.name.empty())
            party.name = id < 0   ? "unknown"
                         : by_cpu ? fmt::format("CPU {}", id)
                                  : fmt::format("{} {}", id, history.name_of(access.comm));
        party.add(access);
    }
    std::vector<Party> parties;
    parties.reserve(named.size() + 1);
    for (auto& [id, party] : named)
        parties.push_back(std::move(party));
    if (rest.samples > 0)
        parties.push_back(std::move(rest));
    return parties;
}

Json party_json(const Party& party, const HitMeasure& measure) {
    std::vector<Json> marks;
    marks.reserve(party.by_offset.size());
    for (const auto& [offset, counts] : party.by_offset) {
        std::vector<uint64_t> mark = {offset, counts.of[tally::loads], counts.of[tally::stores],
                                      counts.of[tally::locked], counts.sum(measure.kinds)};
        if (party.widths.at(offset) > 0)
            mark.insert(mark.end(), {party.widths.at(offset), counts.of[tally::load_or_store]});
        marks.emplace_back(mark);
    }
    return json_object({{"name", party.name}, {"marks", marks}});
}

Json part_json(const LinePart& part) {
    using Kind = LinePart::Kind;
    constexpr auto kinds = std::to_array({"unknown", "variable", "field", "padding"});
    const DataName& name = *part.name;
    return json_object({{"offset", part.offset},
                        {"size", part.size},
                        {"kind", kinds.at(static_cast<size_t>(part.kind))},
                        {"name", part.kind == Kind::field ? name.field : name.owner()},
                        {"type", name.field_type}});
}

Json byte_map_view(const ContentionReport& report, const DetailedLine& line, DataNamer& namer) {
    std::vector<Json> parts, parties;
    std::ranges::transform(layout_of(line, report.line_size, namer), std::back_inserter(parts),
                           part_json);
    std::ranges::transform(parties_of(line, report.session.history()), std::back_inserter(parties),
                           [&](const Party& party) { return party_json(party, report.measure); });
    return json_object({{"kind", "byte_map"},
                        {"size", report.line_size},
                        {"hits", report.measure.words},
                        {"parts", parts},
                        {"parties", parties}});
}

void add_table(const ContentionTable& part, KernelMask& mask, size_t rows, Views& views) {
    views.push_back(table_view(part.table, mask, rows));
    if (!part.left_out.empty())
        views.push_back(note_view(part.left_out));
}

}  // namespace

Views contention_views(const ContentionReport& report, DataNamer& namer, KernelMask& mask,
                       ContentionStyle style) {
    Facts totals;
    for (const SummaryCount& count : summary_of(report)) {
        if (count.is_basic || count.value > 0 || style.only_summary)
            totals.emplace_back(trim(count.label), count.text.empty()
                                                       ? grouped(count.value)
                                                       : std::string(trim(count.text)));
    }
    totals.emplace_back("Events", fmt::to_string(fmt::join(report.event_names(), ", ")));
    totals.emplace_back("Ranked by", ranking_of(report));
    Views views = {fold_view("Totals", report.lines.empty(), {facts_view(totals)})};
    if (report.lines.empty())
        return views;

    style.full_symbols = true;
    ContentionTables tables(report, style);
    add_table(tables.lines(), mask, most_page_rows, views);
    const size_t shown = std::min(report.lines.size(), most_lines);
    for (size_t i = 0; i < shown; i++) {
        const DetailedLine& line = report.lines[i];
        const PaddingAdvice padding = line.verdict.padding();
        Views details = {remark_view(padding.reason), facts_view(tables.facts(line)),
                         byte_map_view(report, line, namer)};
        add_table(tables.offsets(line), mask, most_detail_rows, details);
        add_table(tables.code(line), mask, most_detail_rows, details);
        views.push_back(fold_view(fmt::format("{}. {}", tables.title(i), padding.answer),
                                  i < open_lines, details));
    }
    if (shown < report.lines.size())
        views.push_back(note_view(
            fmt::format("Not on this page: the details of {}. `c2c report --format json` has them.",
                        grouped(report.lines.size() - shown, "further line"))));
    return views;
}

}  // namespace perfx
