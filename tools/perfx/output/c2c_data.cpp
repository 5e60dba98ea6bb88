// SPDX-License-Identifier: GPL-2.0
#include "output/c2c_data.h"

#include <cmath>
#include <fmt/format.h>

#include "base/ranges.h"
#include "output/c2c_fields.h"
#include "output/escape.h"

namespace perfx {
namespace {

using Texts = std::vector<std::string>;
using Member = std::pair<std::string_view, std::variant<Value, std::set<int>, Texts>>;
using Members = std::vector<Member>;

Value text_value(const std::string& text) {
    return text.empty() ? Value() : text;
}

Value hex_value(std::optional<uint64_t> number) {
    return number ? fmt::format("{:#x}", *number) : Value();
}

Value real_value(std::optional<double> number) {
    return number ? std::round(*number * 1e4) / 1e4 : Value();
}

Value id_value(int id) {
    return id >= 0 ? int64_t{id} : Value();
}

Texts json_texts(const Texts& texts) {
    Texts quoted;
    quoted.reserve(texts.size());
    for (const std::string& text : texts)
        quoted.push_back(json_text(text));
    return quoted;
}

// Without its braces.
void append_json(const Members& members, std::string& out) {
    const auto to = std::back_inserter(out);
    for (const auto& [name, held] : members) {
        out.append(name.data() == members[0].first.data() ? "\"" : ", \"").append(name) += "\": ";
        if (const auto* numbers = std::get_if<std::set<int>>(&held))
            fmt::format_to(to, "[{}]", fmt::join(*numbers, ", "));
        else if (const auto* texts = std::get_if<Texts>(&held))
            fmt::format_to(to, "[{}]", fmt::join(json_texts(*texts), ", "));
        else
            out += json_value(std::get<Value>(held));
    }
}

std::string csv_cell(const Member& member) {
    if (const auto* numbers = std::get_if<std::set<int>>(&member.second))
        return csv_text(format_ranges(*numbers), ",");
    if (const auto* texts = std::get_if<Texts>(&member.second))
        return csv_text(fmt::to_string(fmt::join(*texts, ";")), ",");
    const Value& value = std::get<Value>(member.second);
    if (const auto* text = std::get_if<std::string>(&value))
        return csv_text(*text, ",");
    return value.index() == 0 ? "" : json_value(value);
}

class ContentionData {
public:
    ContentionData(const ContentionReport& report, bool with_source)
        : report_(report), code_names_(report.session, with_source) {}

    Members summary() const {
        Members members;
        for (const SummaryCount& count : summary_of(report_))
            members.emplace_back(count.name, Value(count.value));
        return members;
    }

    Members of_line(const DetailedLine& line, uint64_t index) const {
        const DataName& name = *line.name;
        const AccessSums sums(line.accesses, report_.measure);
        Members members = {
            {"index", Value(index)},
            {"phys_line", hex_value(line.physical)},
            {"phys_node", line.node ? Value(uint64_t{*line.node}) : Value()},
            {"addr", hex_value(line.address())},
            {"mapping", text_value(name.mapping)},
            {"mapping_offset", hex_value(line.mapping_offset())},
            {"data_kind",
             name.kind == DataKind::unknown ? Value() : std::string(name_of(name.kind))},
            {"variable", text_value(name.variable)},
            {"type", text_value(name.type)},
            {"share", real_value(percent_of(sums.hits, report_.hits()))},
        };
        add_verdict(line.verdict.whole, members);
        add_sums(sums, members);
        for (unsigned kind = tally::local_hitm; kind <= tally::remote_peer; kind++)
            members.emplace_back(std::array{"lcl_hitm", "rmt_hitm", "lcl_peer",
                                            "rmt_peer"}[kind - tally::local_hitm],
                                 Value(sums.counts.of[kind]));
        add_parties(line.accesses, members);
        Texts variables, fields;
        const auto add_once = [](const std::string& text, Texts& texts) {
            if (!text.empty() && std::ranges::count(texts, text) == 0)
                texts.push_back(text);
        };
        for (const auto& [offset, one] : line.names) {
            add_once(one->variable, variables);
            add_once(one->field, fields);
        }
        members.emplace_back("variables", variables);
        members.emplace_back("fields", fields);
        return members;
    }

    Members of_offset(const DetailedLine& line, LineAccesses run) const {
        Members members;
        add_field(line, run[0].offset, members);
        add_verdict(line.verdict.of_offset.at(run[0].offset), members);
        add_sums({run, report_.measure}, members);
        add_parties(run, members);
        return members;
    }

    void add_field(const DetailedLine& line, uint8_t offset, Members& members) const {
        const DataName& name = *line.names.at(offset);
        members.insert(members.end(), {{"offset", Value(uint64_t{offset})},
                                       {"variable", text_value(name.variable)},
                                       {"field", text_value(name.field)},
                                       {"field_type", text_value(name.field_type)}});
    }

    void add_code(LineAccesses run, Members& members) {
        const Coalescing by = report_.coalescing;
        const LineAccess& first = run[0];
        if (by.pid || by.tid)
            members.emplace_back("pid", id_value(first.pid));
        if (by.tid) {
            members.emplace_back("tid", id_value(first.tid));
            members.emplace_back("comm", comm_of(first));
        }
        if (by.iaddr || by.dso) {
            const CodeName& name = code_names_.of(first);
            members.emplace_back("dso", text_value(name.binary));
            if (by.iaddr) {
                members.emplace_back("ip", hex_value(first.ip));
                members.emplace_back("sym", text_value(name.symbol));
                members.emplace_back("symoff", hex_value(name.offset));
                members.emplace_back("srcline", text_value(name.source));
            }
        }
        add_sums({run, report_.measure}, members);
        add_parties(run, members);
    }

    std::vector<Members> threads_of(const DetailedLine& line) const {
        std::map<std::tuple<int, int, Comm>, std::vector<LineAccess>> threads;
        for (const LineAccess& access : line.accesses)
            threads[{access.pid, access.tid, access.comm}].push_back(access);
        std::vector<Members> rows;
        for (const auto& [who, accesses] : threads) {
            const LineAccess& first = accesses[0];
            Members& members = rows.emplace_back(Members{{"pid", id_value(first.pid)},
                                                         {"tid", id_value(first.tid)},
                                                         {"comm", comm_of(first)}});
            add_sums({accesses, report_.measure}, members);
            members.emplace_back("cpus", AccessParties(accesses, report_.session.topology()).cpus);
        }
        return rows;
    }

private:
    Value comm_of(const LineAccess& access) const {
        return access.tid >= 0 ? report_.session.history().name_of(access.comm) : Value();
    }

    static void add_verdict(const SharingEvidence& evidence, Members& members) {
        members.insert(members.end(), {{"sharing", Value(std::string(evidence.verdict()))},
                                       {"false_share", real_value(evidence.false_percent())}});
    }

    static void add_sums(const AccessSums& sums, Members& members) {
        members.insert(members.end(), {{"hits", Value(sums.hits)},
                                       {"hit_latency", real_value(sums.mean_hit_weight())},
                                       {"loads", Value(sums.counts.of[tally::loads])},
                                       {"stores", Value(sums.counts.of[tally::stores])},
                                       {"locked", Value(sums.counts.of[tally::locked])}});
    }

    void add_parties(LineAccesses accesses, Members& members) const {
        AccessParties parties(accesses, report_.session.topology());
        members.emplace_back("pids", std::move(parties.pids));
        members.emplace_back("readers", std::move(parties.readers));
        members.emplace_back("writers", std::move(parties.writers));
        members.emplace_back("cpus", std::move(parties.cpus));
        members.emplace_back("nodes", std::move(parties.nodes));
    }

    const ContentionReport& report_;
    CodeNames code_names_;
};

void append_line(const ContentionReport& report, size_t index, ContentionData& data,
                 BufferedText& out) {
    const DetailedLine& line = report.lines[index];
    const auto start_item = [&](std::string_view indent) {
        out.append(out.ends_with('[') ? "\n" : ",\n").append(indent) += '{';
    };
    start_item("  ");
    append_json(data.of_line(line, index), out);
    out += ",\n   \"threads\": [";
    for (const Members& thread : data.threads_of(line)) {
        start_item("    ");
        append_json(thread, out);
        out += '}';
    }
    out += "],\n   \"offsets\": [";
    const std::vector<LineAccesses> rows = line.by_code(report.coalescing);
    auto row = rows.begin();
    Members members;
    for (const LineAccesses run : line.by_offset()) {
        start_item("    ");
        append_json(data.of_offset(line, run), out);
        out += ", \"code\": [";
        for (; row != rows.end() && row->front().offset == run[0].offset; row++) {
            start_item("     ");
            members.clear();
            data.add_code(*row, members);
            append_json(members, out);
            out += '}';
            out.flush_if_full();
        }
        out += "]}";
    }
    out += "]}";
}

}  // namespace

void append_contention_json(const ContentionReport& report, bool with_source, BufferedText& out) {
    ContentionData data(report, with_source);
    out += '{';
    append_json({{"events", report.event_names()},
                 {"display", Value(std::string(report.measure.name))},
                 {"line_size", Value(report.line_size)},
                 {"hits", Value(report.hits())}},
                out);
    out += ",\n \"totals\": {";
    append_json(data.summary(), out);
    out += "},\n \"lines\": [";
    for (size_t i = 0; i < report.lines.size(); i++)
        append_line(report, i, data, out);
    out += ']';
}

void write_contention_csv(const ContentionReport& report, ContentionRows rows, bool with_source,
                          const Sink& sink) {
    ContentionData data(report, with_source);
    const auto members_of = [&](const DetailedLine& line, uint64_t index, LineAccesses run) {
        if (rows == ContentionRows::lines)
            return data.of_line(line, index);
        Members members = {{"index", Value(index)},
                           {"phys_line", hex_value(line.physical)},
                           {"sharing", Value(std::string(line.verdict.whole.verdict()))}};
        data.add_field(line, run[0].offset, members);
        data.add_code(run, members);
        return members;
    };
    BufferedText out(sink);
    const auto add = [&](const Members& members) {
        for (const Member& member : members)
            out.append(csv_cell(member)) += ',';
        out.back() = '\n';
        out.flush_if_full();
    };

    // The heading is there even with no line, so it comes from a blank one.
    const DataName no_name;
    DetailedLine blank{};
    blank.accesses.emplace_back().tid = -1;
    blank.name = blank.names[0] = &no_name;
    const Members heading =
        rows == ContentionRows::summary ? data.summary() : members_of(blank, 0, blank.accesses);
    for (const Member& member : heading)
        out.append(member.first) += ',';
    out.back() = '\n';
    if (rows == ContentionRows::summary)
        add(heading);
    for (size_t i = 0; i < report.lines.size() && rows != ContentionRows::summary; i++) {
        const DetailedLine& line = report.lines[i];
        for (const LineAccesses run : rows == ContentionRows::code
                                          ? line.by_code(report.coalescing)
                                          : std::vector{LineAccesses(line.accesses)})
            add(members_of(line, i, run));
    }
    out.flush();
}

}  // namespace perfx
