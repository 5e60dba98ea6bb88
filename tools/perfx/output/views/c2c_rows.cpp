// SPDX-License-Identifier: GPL-2.0
#include "output/views/c2c_rows.h"

#include "analysis/allocations/allocation_index.h"

namespace perfx {
namespace {

Value text_value(const std::string& text) {
    return text.empty() ? Value() : text;
}

Value hex_value(std::optional<uint64_t> number) {
    return number ? address_text(*number) : Value();
}

Value set_value(const std::set<int>& numbers) {
    return std::vector<int>(numbers.begin(), numbers.end());
}

Value id_value(int id) {
    return id >= 0 ? int64_t{id} : Value();
}

void add_verdict(const SharingEvidence& evidence, RowWriter& table) {
    table.value("sharing", std::string(evidence.verdict()));
    table.number("false_share", Column::Kind::percent, number_of(evidence.false_percent()));
}

// The distinct variables or fields in the line, in order of offset.
Value names_in(const DetailedLine& line, std::string DataName::*part) {
    std::vector<std::string> texts;
    for (const auto& [offset, name] : line.names) {
        if (!(name->*part).empty() && std::ranges::count(texts, name->*part) == 0)
            texts.push_back(name->*part);
    }
    return texts;
}

}  // namespace

Table ContentionRows::summary() const {
    RowWriter table;
    table.start_row();
    for (const SummaryCount& count : summary_of(report_))
        table.count(count.name, count.value);
    return table.finish();
}

Table ContentionRows::lines(std::span<const DetailedLine> lines, uint64_t first_index) const {
    RowWriter table;
    for (const DetailedLine& line : lines) {
        const DataName& name = *line.name;
        const AccessSums sums(line.accesses, report_.measure);
        table.start_row();
        table.count("index", first_index++);
        table.value("phys_line", hex_value(line.physical));
        table.value("phys_node", line.node ? Value(uint64_t{*line.node}) : Value());
        table.value("addr", hex_value(line.address()));
        table.value("mapping", text_value(name.mapping));
        table.value("mapping_offset", hex_value(line.mapping_offset()));
        table.value("data_kind",
                    name.kind == DataKind::unknown ? Value() : std::string(name_of(name.kind)));
        table.value("variable", text_value(name.variable));
        table.value("type", text_value(name.type));
        table.number("share", Column::Kind::percent, report_.share_of(sums));
        add_verdict(line.verdict.whole, table);
        add_sums(sums, table);
        const auto snooped = [&](tally::Kind kind) {
            return report_.evidence() == LineEvidence::data_sources ? Number(sums.counts.of[kind])
                                                                    : Number();
        };
        table.count("lcl_hitm", snooped(tally::local_hitm));
        table.count("rmt_hitm", snooped(tally::remote_hitm));
        table.count("lcl_peer", snooped(tally::local_peer));
        table.count("rmt_peer", snooped(tally::remote_peer));
        add_parties(line.accesses, table);
        table.value("variables", names_in(line, &DataName::variable));
        table.value("fields", names_in(line, &DataName::field));
        if (report_.session.allocations() != nullptr)
            table.count("allocations", uint64_t{line.allocations().size()});
    }
    return table.finish();
}

Table ContentionRows::threads(const DetailedLine& line) const {
    std::map<std::tuple<int, int, Comm>, std::vector<LineAccess>> threads;
    for (const LineAccess& access : line.accesses)
        threads[{access.pid, access.tid, access.comm}].push_back(access);
    RowWriter table;
    for (const auto& [who, accesses] : threads) {
        table.start_row();
        table.value("pid", id_value(accesses[0].pid));
        table.value("tid", id_value(accesses[0].tid));
        table.value("comm", comm_of(accesses[0]));
        add_sums({accesses, report_.measure}, table);
        table.value("cpus", set_value(AccessParties(accesses, report_.session.topology()).cpus));
    }
    return table.finish();
}

Table ContentionRows::offsets(const DetailedLine& line) const {
    RowWriter table;
    for (const LineAccesses run : line.by_offset()) {
        table.start_row();
        add_field(line, run, table);
        add_verdict(line.verdict.of_offset.at(run[0].offset), table);
        add_sums({run, report_.measure}, table);
        add_parties(run, table);
    }
    return table.finish();
}

Table ContentionRows::code(const std::vector<LineAccesses>& runs) {
    RowWriter table;
    for (const LineAccesses run : runs) {
        table.start_row();
        add_code(run, table);
    }
    return table.finish();
}

Table ContentionRows::code_with_line(const DetailedLine& line, uint64_t index) {
    RowWriter table;
    for (const LineAccesses run : line.by_code(report_.coalescing)) {
        table.start_row();
        table.count("index", index);
        table.value("phys_line", hex_value(line.physical));
        table.value("sharing", std::string(line.verdict.whole.verdict()));
        add_field(line, run, table);
        add_code(run, table);
    }
    return table.finish();
}

void ContentionRows::add_sums(const AccessSums& sums, RowWriter& table) const {
    const bool has_latency = report_.evidence() == LineEvidence::data_sources;
    table.count("hits", sums.hits);
    table.number("hit_latency", Column::Kind::mean,
                 has_latency ? number_of(sums.mean_hit_weight()) : Number());
    table.count("loads", sums.counts.of[tally::loads]);
    table.count("stores", sums.counts.of[tally::stores]);
    table.count("locked", report_.evidence() == LineEvidence::watchpoints
                              ? Number()
                              : Number(sums.counts.of[tally::locked]));
    if (is_timed(report_.evidence())) {
        table.count("time", sums.hit_weight);
        table.number("time_share", Column::Kind::percent, report_.share_of_time(sums.hit_weight));
    }
}

void ContentionRows::add_field(const DetailedLine& line, LineAccesses run, RowWriter& table) const {
    const uint8_t offset = run[0].offset;
    const DataName& name = *line.names.at(offset);
    table.count("offset", uint64_t{offset});
    table.value("variable", text_value(name.variable));
    table.value("field", text_value(name.field));
    table.value("field_type", text_value(name.field_type));
    if (report_.evidence() != LineEvidence::data_sources)
        table.count("width", widest_of(run) > 0 ? Number(uint64_t{widest_of(run)}) : Number());
    if (report_.session.allocations() == nullptr)
        return;
    const AllocationSpan* object = name.object_start() != 0 ? name.allocation : nullptr;
    table.value("alloc_site", text_value(name.allocation_site));
    table.value("alloc_start",
                hex_value(object != nullptr ? std::optional(object->start) : std::nullopt));
    table.count("alloc_size", object != nullptr ? Number(object->size) : Number());
}

void ContentionRows::add_code(LineAccesses run, RowWriter& table) {
    const Coalescing by = report_.coalescing;
    const LineAccess& first = run[0];
    if (by.pid || by.tid)
        table.value("pid", id_value(first.pid));
    if (by.tid) {
        table.value("tid", id_value(first.tid));
        table.value("comm", comm_of(first));
    }
    if (by.iaddr || by.dso) {
        const CodeName& name = code_names_.of(first);
        table.value("dso", text_value(name.binary));
        if (by.iaddr) {
            table.value("ip", hex_value(first.ip));
            table.value("sym", text_value(name.symbol));
            table.value("symoff", hex_value(name.offset));
            table.value("srcline", text_value(name.source));
        }
    }
    add_sums({run, report_.measure}, table);
    add_parties(run, table);
    if (!by.iaddr)
        return;
    std::string frames;
    for (const auto& [function, line, is_of_library] : code_names_.of(first).frames) {
        std::string frame(function);
        std::ranges::replace(frame.append(" ").append(line), ';', ':');
        frames.append(frames.empty() ? "" : ";").append(frame);
    }
    table.value("inlined", text_value(frames));
}

void ContentionRows::add_parties(LineAccesses accesses, RowWriter& table) const {
    const AccessParties parties(accesses, report_.session.topology());
    table.value("pids", set_value(parties.pids));
    table.value("readers", set_value(parties.readers));
    table.value("writers", set_value(parties.writers));
    table.value("cpus", set_value(parties.cpus));
    table.value("nodes", set_value(parties.nodes));
}

Value ContentionRows::comm_of(const LineAccess& access) const {
    return access.tid >= 0 ? report_.session.history().name_of(access.comm) : Value();
}

}  // namespace perfx
