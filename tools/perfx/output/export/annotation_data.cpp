// SPDX-License-Identifier: GPL-2.0
#include "output/export/annotation_data.h"

namespace perfx {
namespace {

void add_latency_members(const Hits& hits, JsonMembers& members) {
    if (const std::optional<double> mean = hits.mean_latency())
        members.push_back({"latency", json_object({{"samples", hits.timed_samples},
                                                   {"total", hits.latency},
                                                   {"mean", Decimal{*mean, 4}}})});
}

Json instruction_json(const AnnotatedInstruction& one, double percent) {
    const InstructionHits& own = one.events[0];
    JsonMembers members = {{"address", address_text(one.address)},
                           {"offset", one.offset},
                           {"bytes", hex_of(bytes_of(one.bytes))},
                           {"mnemonic", one.mnemonic},
                           {"operands", one.whole_operands()},
                           {"samples", own.hits.samples},
                           {"period", own.hits.period},
                           {"percent", Decimal{percent, 4}}};
    if (const auto& referent = one.referent) {
        const bool is_branch = referent->is_operand && one.flow != isa::Flow::ordinary;
        members.push_back(
            {is_branch ? "target" : "reference",
             json_object({{"address", json_if(referent->address.has_value(),
                                              address_text(referent->address.value_or(0)))},
                          {"name", json_if(!referent->name.empty(), referent->name)}})});
    }
    if (one.line)
        members.insert(members.end(), {{"file", one.line->path}, {"line", one.line->line}});
    if (!one.source.empty())
        members.push_back({"source", one.source.back().text});
    if (!one.data_type.empty())
        members.push_back({"data_type", one.data_type});
    add_latency_members(own.hits, members);
    std::vector<Json> all_data;
    for (const DataHits& data : own.data) {
        JsonMembers of_data = {{"name", data.name}, {"samples", data.hits.samples}};
        add_latency_members(data.hits, of_data);
        all_data.push_back(json_object(of_data));
    }
    if (!all_data.empty())
        members.push_back({"data", all_data});
    return json_object(members);
}

}  // namespace

void write_annotation_json(const Annotation& annotation, PercentType percent_type, JsonWriter& json,
                           BufferedText& out) {
    const AnnotatedEvent& event = annotation.events[0];
    JsonMembers members = {
        {"event", event.label},
        {"sym", annotation.name},
        {"dso", annotation.binary->short_name},
        {"samples", event.of_function.samples},
        {"period", event.of_function.period},
        {"overhead", Decimal{percent_of(event.of_function.period, event.whole.period), 4}},
        {"code_from", json_if(!annotation.instructions.empty(), annotation.code_path)}};
    if (annotation.instructions.empty())
        members.push_back({"missing", json_object({{"message", annotation.why_missing.message},
                                                   {"hint", annotation.why_missing.hint}})});
    if (!annotation.notes.empty())
        members.push_back({"notes", annotation.notes});
    json.new_line(2).open_object().members(members).name("instructions").open_array();
    for (const AnnotatedInstruction& one : annotation.instructions) {
        json.new_line(3).value(instruction_json(one, percent_type.of(one.events[0].hits, event)));
        out.flush_if_full();
    }
    json.close().close();
}

}  // namespace perfx
