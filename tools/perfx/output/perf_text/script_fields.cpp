// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/script_fields.h"

#include <fmt/core.h>

#include "analysis/session/selection.h"
#include "base/not_provided.h"
#include "base/text.h"
#include "output/perf_text/sample_text.h"

namespace perfx {
namespace {

using T = SampleText;
constexpr uint64_t always = UINT64_MAX;
constexpr uint64_t an_address = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR;

constexpr auto all_fields = std::to_array<ScriptField>({
    {"comm", always, "", &T::comm},
    {"pid", PERF_SAMPLE_TID, "", &T::pid},
    {"tid", PERF_SAMPLE_TID, "", &T::tid},
    {"cpu", PERF_SAMPLE_CPU, "--sample-cpu", &T::cpu},
    {"irq", PERF_SAMPLE_CPU, "-I", &T::irq},
    {"misc", always, "", &T::misc},
    {"tod", PERF_SAMPLE_TIME, "-T", &T::time_of_day},
    {"time", PERF_SAMPLE_TIME, "-T", &T::time},
    {"period", always, "", &T::period},
    {"event", always, "", &T::event},
    {"trace", always, "", &T::trace},
    {"addr", PERF_SAMPLE_ADDR, "-d", &T::data_address},
    {"data_src", PERF_SAMPLE_DATA_SRC, "-d", &T::data_source},
    {"weight", PERF_SAMPLE_WEIGHT_TYPE, "-W", &T::weight},
    {"ins_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W", &T::instruction_latency},
    {"retire_lat", PERF_SAMPLE_WEIGHT_STRUCT, "-W", &T::stage_latency},
    {"cgroup", PERF_SAMPLE_CGROUP, "--all-cgroups", &T::cgroup},
    {"ip", PERF_SAMPLE_IP, "", &T::code},
    {"sym", an_address, "", nullptr},
    {"symoff", an_address, "", nullptr},
    {"dso", an_address, "", nullptr},
    {"dsoff", an_address, "", nullptr},
    {"srcline", PERF_SAMPLE_IP, "", nullptr},
    {"iregs", PERF_SAMPLE_REGS_INTR, "--intr-regs", &T::interrupt_registers},
    {"uregs", PERF_SAMPLE_REGS_USER, "--user-regs", &T::user_registers},
    {"brstack", PERF_SAMPLE_BRANCH_STACK, "-b", &T::branch_addresses},
    {"brstacksym", PERF_SAMPLE_BRANCH_STACK, "-b", &T::branch_symbols},
    {"brstackoff", PERF_SAMPLE_BRANCH_STACK, "-b", &T::branch_offsets},
    {"bpf-output", always, "", &T::bpf_output},
    {"phys_addr", PERF_SAMPLE_PHYS_ADDR, "--phys-data", &T::physical_address},
    {"data_page_size", PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size", &T::data_page_size},
    {"code_page_size", PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size", &T::code_page_size},
    {"typeoff", an_address, "", &T::data_type},
    {"alloc_size", PERF_SAMPLE_ADDR, "--allocations", &T::allocation_size},
    {"alloc_offset", PERF_SAMPLE_ADDR, "--allocations", &T::allocation_offset},
    {"alloc_site", PERF_SAMPLE_ADDR, "--allocations", &T::allocation_site},
    {"alloc_stack", PERF_SAMPLE_ADDR, "--allocations", &T::allocation_stack},
});
static_assert(all_fields.size() == static_cast<size_t>(Field::count));

// They are for instruction traces, virtual machines and disassembly.
constexpr std::string_view only_in_perf =
    "brcntr brstackdisasm brstackinsn brstackinsnlen callindent disasm flags insn insnlen ipc "
    "machine_pid metric srccode synth vcpu";

Field field_named(std::string_view word) {
    std::vector<std::string> names;
    for (const ScriptField& field : all_fields) {
        if (equal_ignoring_case(field.name, word))
            return Field{names.size()};
        names.emplace_back(field.name);
    }
    if (std::ranges::count(split(only_in_perf, " "), word) > 0)
        throw NotProvided(fmt::format("the field {} is not provided", word));
    throw UsageError(fmt::format("there is no field \"{}\"", word),
                     did_you_mean(word, names, "see `perfx script --help`"));
}

uint32_t type_named(std::string_view word) {
    const std::map<std::string_view, uint32_t> types = {{"hw", PERF_TYPE_HARDWARE},
                                                        {"sw", PERF_TYPE_SOFTWARE},
                                                        {"trace", PERF_TYPE_TRACEPOINT},
                                                        {"raw", PERF_TYPE_RAW},
                                                        {"break", PERF_TYPE_BREAKPOINT}};
    if (!types.contains(word))
        throw UsageError(fmt::format("there is no type of event \"{}\"", word),
                         "choose hw, sw, trace, raw or break");
    return types.at(word);
}

FieldSet default_fields(const RecordedEvent& recorded, bool with_call_chains) {
    using enum Field;
    const bool is_tracepoint = recorded.attr.type == PERF_TYPE_TRACEPOINT;
    FieldSet set = {comm, tid, cpu, time, event, trace, bpf_output};
    set.set(period, !is_tracepoint);
    for (const Field field : {ip, sym, symoff, dso})
        set.set(field, !is_tracepoint || (with_call_chains && recorded.has(PERF_SAMPLE_CALLCHAIN)));
    for (const Field field :
         {addr, data_src, weight, ins_lat, retire_lat, phys_addr, data_page_size, code_page_size})
        set.set(field, recorded.attr.type == PERF_TYPE_RAW);
    return set;
}

void check_is_recorded(Field wanted, const Session& session) {
    const Recording& recording = session.recording();
    const ScriptField& field = all_fields[static_cast<size_t>(wanted)];
    if (wanted == Field::tod && !recording.features.clock)
        throw Error(fmt::format("{} does not tie its clock to the time of day", recording.name),
                    "record with -k monotonic, or leave out the field tod");
    if ((field.needs != always && !records_field(recording, field.needs)) ||
        (field.name.starts_with("alloc_") && session.allocations() == nullptr))
        throw Error(
            fmt::format("the samples in {} have no {}", recording.name, field.name),
            field.how_to_record.empty()
                ? "leave out that field"
                : fmt::format("record with {}, or leave out that field", field.how_to_record));
}

}  // namespace

std::span<const ScriptField> script_fields() {
    return all_fields;
}

void FieldChoice::add(std::string_view argument) {
    Change change{};
    if (const size_t colon = argument.find(':'); colon != std::string_view::npos) {
        change.type = type_named(trim(argument.substr(0, colon)));
        argument.remove_prefix(colon + 1);
    }
    const auto words = split(argument, ", ");
    if (words.empty() && !change.type)
        throw UsageError("-F is empty", "name fields, as in comm,tid,time,ip,sym");
    const auto is_change = [](std::string_view word) { return word[0] == '+' || word[0] == '-'; };
    change.replaces = words.empty() || !is_change(words[0]);
    for (const std::string_view word : words) {
        if (is_change(word) == change.replaces)
            throw UsageError("-F cannot mix a list of fields with changes to one",
                             "put + or - before every field, or before none");
        change.fields.emplace_back(field_named(word.substr(is_change(word) ? 1 : 0)),
                                   word[0] != '-');
    }
    changes_.push_back(std::move(change));
}

std::vector<FieldSet> FieldChoice::for_events(const Session& session, bool with_call_chains) const {
    const Recording& recording = session.recording();
    std::vector<FieldSet> sets;
    for (const RecordedEvent& event : recording.events.all()) {
        FieldSet set = default_fields(event, with_call_chains), asked;
        for (const Change& change : changes_) {
            if (change.type.value_or(event.attr.type) != event.attr.type)
                continue;
            if (change.replaces)
                set = asked = {};
            for (const auto& [field, wanted] : change.fields) {
                set.set(field, wanted);
                asked.set(field, wanted);
            }
        }
        for (size_t i = 0; i < all_fields.size(); i++) {
            if (asked.has(Field{i}))
                check_is_recorded(Field{i}, session);
            if (all_fields[i].needs != always && !event.has(all_fields[i].needs))
                set.set(Field{i}, false);
        }
        if (set.has(Field::dsoff))
            set.set(Field::dso, true);
        sets.push_back(set);
    }
    return sets;
}

}  // namespace perfx
