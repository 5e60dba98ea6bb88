// SPDX-License-Identifier: GPL-2.0
#include "output/views/c2c_tables.h"

#include <fmt/format.h>
#include <numeric>

#include "analysis/allocations/allocation_index.h"
#include "base/percent.h"
#include "base/ranges.h"
#include "base/text.h"

namespace perfx {
namespace {

using Kind = Column::Kind;

constexpr size_t most_code_rows = 16;
constexpr size_t most_thread_names = 8;
constexpr size_t list_width = 16;
constexpr size_t symbol_width = 36;

std::string owners_text(const DetailedLine& line) {
    std::vector<std::string> texts = line.owners();
    for (std::string& text : texts) {
        std::vector<std::string> types;
        for (const auto& [offset, name] : line.names) {
            if (name->variable == text && !name->type.empty() &&
                std::ranges::count(types, name->type) == 0)
                types.push_back(name->type);
        }
        if (!types.empty())
            text += fmt::format(" ({})", fmt::join(types, ", "));
    }
    return fmt::to_string(fmt::join(texts, ", "));
}

// "std::vector<int>::at" gives "std::vector<>::at".
std::string without_template_arguments(const std::string& name) {
    std::string kept;
    size_t depth = 0;
    for (const char letter : name) {
        if (depth > 0) {
            depth += letter == '<' ? 1 : 0;
            depth -= letter == '>' ? 1 : 0;
        } else if (letter == '<' && !kept.empty() && !kept.ends_with("operator") &&
                   !kept.ends_with('<')) {
            kept += letter;
            depth = 1;
        }
        if (depth == 0)
            kept += letter;
    }
    return depth == 0 ? kept : name;
}

// Of a long chain of inlined calls, or one through a library, a reader needs the access itself and
// the program's own line that led to it.
std::vector<size_t> telling_frames(const std::vector<CodeName::Frame>& frames, bool wants_all) {
    constexpr size_t most_frames = 3;
    const auto is_of_library = &CodeName::Frame::is_of_library;
    if (frames.size() > 2 && !wants_all &&
        (frames.size() > most_frames || std::ranges::any_of(frames, is_of_library))) {
        const auto own =
            std::ranges::find(frames.begin() + 1, frames.end() - 1, false, is_of_library);
        return {0, static_cast<size_t>(own - frames.begin())};
    }
    std::vector<size_t> all(frames.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
}

std::string allocations_text(const DetailedLine& line) {
    const std::vector<const DataName*> names = line.allocations();
    std::vector<std::string> texts;
    texts.reserve(names.size());
    for (const DataName* name : names)
        texts.push_back(fmt::format("{} at {:#x}", counted(name->allocation->size, "byte"),
                                    name->object_start()));
    return fmt::format("{}{}",
                       names.size() > 1
                           ? fmt::format("{} different allocations share this line: ", names.size())
                           : "",
                       fmt::join(texts, ", "));
}

std::string objects_text(const DetailedLine& line) {
    std::map<std::string, std::set<unsigned>> instances;
    for (const auto& [offset, name] : line.names) {
        if (name->instance != 0)
            instances[name->type].insert(name->instance);
    }
    std::string text = allocations_text(line);
    for (const auto& [type, numbers] : instances) {
        if (numbers.size() > 1)
            text += fmt::format("{}{} objects of the type {} share this line",
                                text.empty() ? "" : "; ", numbers.size(), type);
    }
    return text;
}

std::string addresses_text(const DetailedLine& line) {
    std::vector<std::string> parts;
    if (const auto address = line.address()) {
        const bool varies = std::ranges::any_of(line.accesses, [&](const LineAccess& access) {
            return access.address != 0 && access.address - access.offset != address;
        });
        parts.push_back(fmt::format("{:#x}", *address) +
                        (varies ? fmt::format(" in process {}", line.chief.pid) : ""));
    }
    if (line.physical)
        parts.push_back(fmt::format("physical {:#x}", *line.physical) +
                        (line.node ? fmt::format(" on node {}", *line.node) : ""));
    return fmt::to_string(fmt::join(parts, ", "));
}

std::string fields_text(const std::vector<std::string>& fields) {
    return fields.size() > 2 ? fields.front() + " to " + fields.back()
                             : fmt::to_string(fmt::join(fields, ", "));
}

std::string or_dash(const std::string& text) {
    return text.empty() ? "-" : text;
}

void add_loads_and_stores(const AccessSums& sums, RowWriter& table) {
    table.count("Loads", sums.counts.of[tally::loads]);
    table.count("Stores", sums.counts.of[tally::stores]);
}

// Drops the columns that are empty in every row.
ContentionTable finish_table(RowWriter& rows, std::string name, std::string left_out = {}) {
    Table table = rows.finish(std::move(name));
    std::erase_if(table.columns, [](const Column& column) {
        return column.kind == Kind::key
                   ? std::ranges::all_of(column.cells, &std::string::empty, &Cell::text)
                   : !as_double(column.extremes.back());
    });
    return {std::move(table), std::move(left_out)};
}

}  // namespace

void ContentionTables::add_hits(const AccessSums& sums, RowWriter& table) const {
    if (is_timed(report_.evidence()))
        table.number(fmt::format("Time ({})", shown_time_unit(report_.evidence())), Kind::mean,
                     static_cast<double>(sums.hit_weight) * shown_time_scale);
    else
        table.count(measure_.heading, sums.hits);
}

std::string ContentionTables::hits_text(uint64_t hits, uint64_t weight) const {
    return is_timed(report_.evidence()) ? time_text(weight, report_.evidence())
                                        : fmt::format("{} {}", hits, measure_.words);
}

ContentionTable ContentionTables::lines() const {
    RowWriter table;
    uint64_t shown_hits = 0, shown_weight = 0;
    for (size_t i = 0; i < report_.lines.size(); i++) {
        const DetailedLine& line = report_.lines[i];
        const AccessSums sums(line.accesses, measure_);
        const AccessParties parties(line.accesses, topology_);
        shown_hits += sums.hits;
        shown_weight += sums.hit_weight;
        table.start_row();
        table.count("Index", i);
        table.number("Share", Kind::percent, report_.share_of(sums));
        add_hits(sums, table);
        if (is_timed(report_.evidence()))
            table.number("CPU Time", Kind::percent, report_.share_of_time(sums.hit_weight));
        if (measure_.kinds == tally::hitm || measure_.is_peer())
            table.count("Remote", sums.counts.of[measure_.remote()]);
        add_loads_and_stores(sums, table);
        table.count("Pids", parties.pids.size());
        table.count("Tids", parties.tids.size());
        table.text("Sharing", std::string(line.verdict.whole.verdict()));
        table.text("Physical Line", line.physical ? fmt::format("{:#x}", *line.physical) : "");
        const std::vector<std::string> owners = line.owners();
        table.text("Data", owners.empty() ? mapping_text(*line.name, line.chief.offset)
                                          : cut(fmt::to_string(fmt::join(owners, ", "))));
    }
    const uint64_t left = report_.line_count - report_.lines.size();
    if (left == 0)
        return finish_table(table, "lines");
    return finish_table(
        table, "lines",
        fmt::format("Not shown: {}, with {}. --show-all lists every line.", counted(left, "line"),
                    hits_text(report_.hits() - std::min(shown_hits, report_.hits()),
                              report_.totals.overlap.hits.period - shown_weight)));
}

std::string ContentionTables::title(size_t index) const {
    const LineVerdict& judged = report_.lines[index].verdict;
    const std::string_view verdict = judged.whole.verdict();
    return fmt::format("Line {}: {} sharing: {}", index,
                       verdict == "both" ? "both false and true" : verdict, judged.reason);
}

std::vector<std::pair<std::string, std::string>> ContentionTables::facts(
    const DetailedLine& line) const {
    const double percent = line.verdict.whole.false_percent().value_or(0);
    const bool is_mixed = percent >= 0.5 && percent < 99.5;
    const DataName& name = *line.name;
    std::string where = name.mapping.empty() ? "[unknown]" : name.mapping;
    if (const auto offset = line.mapping_offset())
        where += fmt::format("+{:#x}", *offset);
    if (name.kind != DataKind::unknown)
        where += fmt::format(" ({})", name_of(name.kind));
    return {{"Sharing",
             is_mixed ? fmt::format("{:.0f}% false, {:.0f}% true", percent, 100 - percent) : ""},
            {"Mapping", where},
            {name.variable.empty() ? "Type" : "Variable", owners_text(line)},
            {"Objects", objects_text(line)},
            {"Address", addresses_text(line)},
            {"Threads", threads_text(line)}};
}

std::string ContentionTables::threads_text(const DetailedLine& line) const {
    // Each is a process and a name, which make a group, and then a thread.
    std::vector<std::pair<std::pair<int, Comm>, int>> threads;
    for (const LineAccess& access : line.accesses) {
        const std::pair thread(std::pair(access.pid, access.comm), access.tid);
        if (access.tid >= 0 && (threads.empty() || threads.back() != thread))
            threads.push_back(thread);
    }
    std::sort(threads.begin(), threads.end());
    std::vector<std::string> parts;
    size_t left_out = 0;
    for (size_t first = 0, end = 0; first < threads.size(); first = end) {
        const bool is_shown = parts.size() < most_thread_names || style_.shows_all;
        std::set<int> tids;
        for (; end < threads.size() && threads[end].first == threads[first].first; end++) {
            if (is_shown)
                tids.insert(tids.end(), threads[end].second);
        }
        if (is_shown)
            parts.push_back(report_.session.history().name_of(threads[first].first.second) + " " +
                            list(tids));
        else
            left_out++;
    }
    if (left_out > 0)
        parts.push_back(fmt::format("and {} more", left_out));
    return fmt::to_string(fmt::join(parts, ", "));
}

ContentionTable ContentionTables::offsets(const DetailedLine& line) const {
    RowWriter table;
    for (const LineAccesses run : line.by_offset()) {
        const AccessSums sums(run, measure_);
        const AccessParties parties(run, topology_);
        const std::string_view verdict = line.verdict.of_offset.at(run[0].offset).verdict();
        table.start_row();
        table.text("Offset", fmt::format("{:#04x}", run[0].offset));
        table.text("Size", widest_of(run) > 0 ? std::to_string(widest_of(run)) : "");
        add_hits(sums, table);
        add_loads_and_stores(sums, table);
        table.text("Sharing", std::string(verdict == "unknown" ? "-" : verdict));
        table.text("Readers", or_dash(list(parties.readers)));
        table.text("Writers", or_dash(list(parties.writers)));
        if (report_.evidence() == LineEvidence::watchpoints)
            table.text("Threads", list(parties.tids));
        table.text("CPUs", list(parties.cpus));
        table.text("Nodes", list(parties.nodes));
        table.text("Field", fields_text(line.fields_of(run)));
    }
    return finish_table(table, "offsets");
}

// The rows that matter most, in their own order.
std::vector<LineAccesses> ContentionTables::chosen_rows(
    const std::vector<LineAccesses>& rows) const {
    if (style_.shows_all || rows.size() <= most_code_rows)
        return rows;
    std::vector<std::pair<std::array<uint64_t, 3>, size_t>> ranks;
    for (size_t i = 0; i < rows.size(); i++) {
        const AccessSums sums(rows[i], measure_);
        // Writes cause the hits, so a row of either kind can lead.
        const uint64_t writes = sums.counts.sum(tally::writes);
        const bool has_hits = sums.hits > 0;
        ranks.push_back(
            {{~(sums.hits + writes), has_hits ? 0U : 1U, ~sums.counts.of[tally::records]}, i});
    }
    std::sort(ranks.begin(), ranks.end());
    // Half of the room is kept for the rows with hits, however many writes there are.
    std::set<size_t> picked;
    for (const auto& [rank, i] : ranks) {
        if (rank[1] == 0 && picked.size() < most_code_rows / 2)
            picked.insert(i);
    }
    for (size_t i = 0; picked.size() < most_code_rows; i++)
        picked.insert(ranks[i].second);
    std::vector<LineAccesses> chosen;
    chosen.reserve(picked.size());
    for (const size_t i : picked)
        chosen.push_back(rows[i]);
    return chosen;
}

ContentionTable ContentionTables::code(const DetailedLine& line) {
    const Coalescing by = report_.coalescing;
    const std::vector<LineAccesses> rows = line.by_code(by), chosen = chosen_rows(rows);
    const AccessSums whole(line.accesses, measure_);
    uint64_t hits_left = whole.hits, weight_left = whole.hit_weight;
    RowWriter table;
    for (const LineAccesses run : chosen) {
        const LineAccess& first = run[0];
        const AccessSums sums(run, measure_);
        hits_left -= sums.hits;
        weight_left -= sums.hit_weight;
        table.start_row();
        table.text("Offset", fmt::format("{:#04x}", first.offset));
        add_hits(sums, table);
        add_loads_and_stores(sums, table);
        if (report_.evidence() == LineEvidence::data_sources)
            table.number("Cycles", Kind::mean, number_of(sums.mean_hit_weight()));
        if (by.pid || by.tid)
            table.text("Pid", std::to_string(first.pid));
        if (by.tid)
            table.text("Tid", fmt::format("{}:{}", first.tid,
                                          report_.session.history().name_of(first.comm)));
        add_code(first, table);
        if (style_.node_detail > 0)
            table.text(style_.node_detail == 1 ? "Node{cpus %hits %stores}" : "Node{cpu list}",
                       nodes_text(run, sums));
    }
    if (chosen.size() == rows.size())
        return finish_table(table, "code");
    return finish_table(
        table, "code",
        fmt::format("Not shown: {}, with {}.", counted(rows.size() - chosen.size(), "row"),
                    hits_text(hits_left, weight_left)));
}

void ContentionTables::add_code(const LineAccess& access, RowWriter& table) {
    const Coalescing by = report_.coalescing;
    if (!by.iaddr && !by.dso)
        return;
    const CodeName& name = code_names_.of(access);
    if (by.iaddr)
        table.text("Symbol",
                   fmt::format("[{}] {}{}{:#x}", mode_letter(access.mode), symbol_text(name.symbol),
                               name.symbol.empty() ? "" : "+", name.offset));
    table.text("Object", name.binary.empty() ? "[unknown]" : name.binary);
    if (!by.iaddr)
        return;
    std::string source = name.frames.empty() ? name.source : "";
    const std::vector<size_t> shown = telling_frames(name.frames, style_.full_symbols);
    for (size_t i = 0; i < shown.size(); i++) {
        const CodeName::Frame& frame = name.frames[shown[i]];
        source += frame.line;
        if (i + 1 < shown.size())
            source += fmt::format(" in {} (inlined) {}at ", cut_function(frame.function),
                                  shown[i + 1] > shown[i] + 1 ? "... " : "");
    }
    table.text("Source:Line", source);
}

std::string ContentionTables::nodes_text(LineAccesses run, const AccessSums& whole) const {
    std::map<uint32_t, std::vector<LineAccess>> by_node;
    for (const LineAccess& access : run) {
        if (const auto node = topology_.node_of_cpu(access.cpu))
            by_node[*node].push_back(access);
    }
    const auto share = [](uint64_t part, uint64_t all) {
        return all == 0 ? "n/a" : fmt::format("{:.1f}%", percent_of(part, all));
    };
    std::vector<std::string> parts;
    for (const auto& [node, accesses] : by_node) {
        const AccessSums sums(accesses, measure_);
        const std::set<int> cpus = AccessParties(accesses, topology_).cpus;
        parts.push_back(
            style_.node_detail > 1
                ? fmt::format("{}{{{}}}", node, format_ranges(cpus))
                : fmt::format(
                      "{}{{{} {} {}}}", node, cpus.size(), share(sums.hits, whole.hits),
                      share(sums.counts.of[tally::stores], whole.counts.of[tally::stores])));
    }
    return fmt::to_string(fmt::join(parts, " "));
}

std::string ContentionTables::cut(const std::string& name) const {
    return style_.full_symbols ? name : shortened(name, symbol_width);
}

std::string ContentionTables::cut_function(const std::string& name) const {
    return cut(name) == name ? name : cut(without_template_arguments(name));
}

// Symbols that are cut to the same text get numbers, from the second on.
std::string ContentionTables::symbol_text(const std::string& name) {
    const std::string text = cut_function(name);
    auto& namesakes = cut_symbols_[text];
    const size_t number = namesakes.try_emplace(name, namesakes.size() + 1).first->second;
    return number == 1 ? text : fmt::format("{}#{}", text, number);
}

// "1000-1003,1100 +7", where seven more do not fit.
std::string ContentionTables::list(const std::set<int>& numbers) const {
    std::string text;
    size_t left = numbers.size();
    for (const auto& [first, last] : runs_of(numbers)) {
        const std::string run =
            first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
        if (!text.empty() && text.size() + run.size() >= list_width && !style_.shows_all)
            return fmt::format("{} +{}", text, left);
        text += (text.empty() ? "" : ",") + run;
        left -= static_cast<size_t>(last - first) + 1;
    }
    return text;
}

}  // namespace perfx
