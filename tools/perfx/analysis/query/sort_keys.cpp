// SPDX-License-Identifier: GPL-2.0
#include "analysis/query/sort_keys.h"

#include <bit>
#include <charconv>
#include <fmt/core.h>

#include "analysis/query/allocation_cells.h"
#include "analysis/query/code_cells.h"
#include "analysis/query/memory_cells.h"
#include "analysis/query/type_cells.h"
#include "analysis/session/irq_labels.h"
#include "analysis/session/time_ranges.h"
#include "analysis/session/tracepoints.h"
#include "base/not_provided.h"
#include "base/text.h"
#include "model/data_source.h"
#include "model/irq_sources.h"

namespace perfx {
namespace {

using P = const Point&;
using N = const Naming&;
using W = const KeyWords&;
using Out = uint64_t*;
using enum SortKey::Traits;

Cell text_cell(const std::string& text) {
    return {text, text};
}

Cell number_cell(N, W words) {
    return {std::to_string(words[0]), words[0]};
}

Cell page_size_cell(N, W words) {
    return {page_size_name(words[0]), words[0] == 0 ? Value() : words[0]};
}

void task_words(int id, Comm comm, Out out) {
    out[0] = static_cast<uint32_t>(id);
    out[1] = static_cast<uint64_t>(comm);
}

Cell task_cell(N naming, W words) {
    const auto id = static_cast<int32_t>(words[0]);
    const std::string name = naming.session.history().name_of(Comm{words[1]});
    if (naming.options.comparable)
        return text_cell(name);
    return {fmt::format("{:7}:{}", id, name), int64_t{id}, {0, words[1]}};
}

Cell cpu_cell(N, W words) {
    const auto cpu = static_cast<int32_t>(words[0]);
    return {fmt::format("{:03}", cpu), cpu < 0 ? Value() : int64_t{cpu}};
}

Cell socket_cell(N naming, W words) {
    const auto& topology = naming.session.recording().features.cpu_topology;
    if (!topology || words[0] >= topology->cpus.size())
        return {"N/A", {}};
    const int socket = topology->cpus[words[0]].socket;
    return {fmt::format("{:6}", fmt::format("{:03}", socket)), int64_t{socket}};
}

void time_words(P point, Out out) {
    const uint64_t time = point.sample.time - point.options.time_origin;
    out[0] = time - time % point.options.time_quantum;
}

Cell time_cell(N naming, W words) {
    return {format_time(words[0], naming.options.nanoseconds),
            static_cast<double>(words[0]) / 1e9,
            {0, words[0]}};
}

Cell cgroup_cell(N naming, W words) {
    const std::string* path = naming.session.history().cgroup_path(words[0]);
    return path != nullptr ? text_cell(*path) : Cell{"N/A", {}};
}

Cell handler_cell(N naming, W words) {
    const auto irq = irq_of(static_cast<uint32_t>(words[0]));
    const std::string* name = irq ? handler_of(*irq, naming.session.recording().features) : nullptr;
    return name != nullptr ? text_cell(*name) : Cell{"N/A", {}};
}

Cell irq_cell(N naming, W words) {
    const auto word = static_cast<uint32_t>(words[0]);
    const Features& features = naming.session.recording().features;
    const auto irq = irq_of(word);
    // The next boot may number the IRQs differently.
    if (irq && naming.options.comparable && handler_of(*irq, features) != nullptr)
        return handler_cell(naming, words);
    if (irq && kind_of(static_cast<int>(*irq)) != SourceKind::irq)
        return {irq_label(word, features), spelling_of(static_cast<int>(*irq))};
    return {irq_label(word, features), irq ? Value(uint64_t{*irq}) : Value()};
}

// With its name, if it has the same one on every CPU.
Cell raw_source_cell(N naming, W words) {
    const auto& trace = naming.session.spe();
    if (words[0] == 0 || !trace)
        return {"N/A", {}};
    const uint64_t number = words[0] - 1;
    const std::string_view name = trace->name_of_source(number);
    return {name.empty() ? std::to_string(number) : fmt::format("{} ({})", number, name), number};
}

Cell host_cell(N naming, W) {
    const std::string& name = naming.session.recording().features.hostname;
    return name.empty() ? Cell{"[unknown]", {}} : text_cell(name);
}

Cell build_id_cell(N naming, W words) {
    const Binary* binary =
        words[0] != 0
            ? &naming.session.history().binaries().numbered(static_cast<uint32_t>(words[0]))
            : nullptr;
    return binary != nullptr && binary->spec && !binary->spec->file_id().empty()
               ? text_cell(binary->spec->file_id())
               : Cell{"[unknown]", {}};
}

Cell parent_cell(N naming, W words) {
    const auto* symbol = std::bit_cast<const Symbol*>(static_cast<uintptr_t>(words[0]));
    return text_cell(symbol != nullptr ? naming.session.name_of(*symbol) : "[other]");
}

// A whole number is one to programs too.
Cell payload_cell(N naming, W words) {
    const std::string& text = naming.texts[words[0]];
    int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return {text, std::to_string(number) == text ? Value(number) : text == "N/A" ? Value() : text};
}

template <uint64_t bits>
void source_words(P point, Out out) {
    out[0] = point.sample.data_src & bits;
}

template <std::string (*describe)(uint64_t)>
Cell source_cell(N, W words) {
    return text_cell(describe(words[0]));
}

template <auto field>
void field_words(P point, Out out) {
    out[0] = static_cast<uint64_t>(point.sample.*field);
}

constexpr uint64_t ip = PERF_SAMPLE_IP, tid = PERF_SAMPLE_TID, addr = PERF_SAMPLE_ADDR;
constexpr uint64_t source = PERF_SAMPLE_DATA_SRC, weights = PERF_SAMPLE_WEIGHT_STRUCT;
constexpr uint64_t phys = PERF_SAMPLE_PHYS_ADDR;
constexpr unsigned in_all = largest_first | summed;
namespace ds = data_source;

// clang-format off
constexpr auto sort_key_table = std::to_array<SortKey>({
    {"pid", "    Pid:Command", 0, tid, coarse, 2,
     [](P p, Out out) { task_words(p.thread.tid, p.thread.last_comm, out); }, task_cell},
    {"tgid", "   Tgid:Command", 0, tid, coarse, 2,
     [](P p, Out out) { task_words(p.thread.pid, p.thread.last_comm_of_leader, out); }, task_cell},
    {"comm", "Command", 0, tid, coarse, 1,
     [](P p, Out out) { out[0] = static_cast<uint64_t>(p.thread.comm); },
     [](N n, W w) { return text_cell(n.session.history().name_of(Comm{w[0]})); }},
    {"dso", "Shared Object", 0, ip, of_code | coarse, 1,
     [](P p, Out out) { binary_words(p.code, out); }, binary_cell},
    {"symbol", "Symbol", 0, ip, of_symbol | coarse, 2, symbol_words, symbol_cell},
    {"symbol_size", "Symbol size", 0, ip, of_symbol | largest_first, 1,
     [](P p, Out out) { out[0] = p.code.symbol != nullptr ? p.code.symbol->end - p.code.symbol->start : 0; },
     [](N n, W w) { return w[0] != 0 ? number_cell(n, w) : Cell{"unknown", {}}; }},
    {"build_id", "Build ID", 0, ip, of_code | merged_by_name, 1,
     [](P p, Out out) { out[0] = p.code.binary != nullptr ? p.code.binary->number : 0; }, build_id_cell},
    {"parent", "Parent symbol", 0, PERF_SAMPLE_CALLCHAIN, of_chain | merged_by_name, 1,
     [](P p, Out out) { out[0] = reinterpret_cast<uintptr_t>(p.texts->parent_of(p.sample)); }, parent_cell},
    {"host", "Host", 0, ip | tid, coarse, 1, [](P, Out out) { out[0] = 0; }, host_cell},
    {"file", "File", 0, ip | tid, coarse, 1, [](P, Out out) { out[0] = 0; },
     [](N n, W) { return text_cell(n.session.recording().name); }},
    {"symoff", "Symbol Offset", 0, ip, of_instruction, 2, instruction_words, symbol_offset_cell},
    {"srcline", "Source:Line", 0, ip, of_source | merged_by_name, 2,
     source_place_words, source_line_cell},
    {"srcfile", "Source File", 0, ip, of_source | merged_by_name, 2,
     source_place_words, source_file_cell},
    {"addr", "Address", 18, ip, of_instruction | raw_address, 1,
     [](P p, Out out) { out[0] = p.code.address; },
     [](N, W w) { return text_cell(fmt::format("{:#x}", w[0])); }},
    {"cpu", "CPU", 0, PERF_SAMPLE_CPU, 0, 1, field_words<&Sample::cpu>, cpu_cell},
    {"socket", "Socket", 0, PERF_SAMPLE_CPU, merged_by_name, 1, field_words<&Sample::cpu>, socket_cell},
    {"cpu_node", "CPU Node", 0, PERF_SAMPLE_CPU, 0, 1, cpu_node_words, node_cell},
    {"irq", "IRQ", 0, PERF_SAMPLE_CPU, merged_by_name, 1, field_words<&Sample::handler>, irq_cell},
    {"handler", "Handler", 0, PERF_SAMPLE_CPU, merged_by_name, 1,
     field_words<&Sample::handler>, handler_cell},
    {"time", "Time", 12, PERF_SAMPLE_TIME, 0, 1, time_words, time_cell},
    {"cgroup", "Cgroup", 0, PERF_SAMPLE_CGROUP, merged_by_name, 1,
     field_words<&Sample::cgroup>, cgroup_cell},
    {"trace", "Trace output", 0, PERF_SAMPLE_RAW, 0, 1,
     [](P p, Out out) { out[0] = p.texts->of_tracepoint(p.sample); },
     [](N n, W w) { return text_cell(n.texts[w[0]]); }},
    {"code_page_size", "Code Page Size", 0, PERF_SAMPLE_CODE_PAGE_SIZE, 0, 1,
     field_words<&Sample::code_page_size>, page_size_cell},

    {"local_weight", "Local Weight", 0, PERF_SAMPLE_WEIGHT_TYPE, largest_first, 1,
     field_words<&Sample::weight>, number_cell},
    {"weight", "Weight", 12, PERF_SAMPLE_WEIGHT_TYPE, in_all, 1,
     field_words<&Sample::weight>, number_cell},
    {"local_ins_lat", "Local INSTR Latency", 0, weights, largest_first, 1,
     field_words<&Sample::instruction_latency>, number_cell},
    {"ins_lat", "INSTR Latency", 0, weights, in_all, 1,
     field_words<&Sample::instruction_latency>, number_cell},
    {"local_p_stage_cyc", "Local Retire Latency", 0, weights, largest_first, 1,
     field_words<&Sample::stage_latency>, number_cell},
    {"p_stage_cyc", "Retire Latency", 0, weights, in_all, 1,
     field_words<&Sample::stage_latency>, number_cell},

    {"issue_lat", "Issue Latency", 0, PERF_SAMPLE_WEIGHT_TYPE, largest_first | of_trace, 1,
     field_words<&Sample::issue_latency>, number_cell},
    {"xlat_lat", "Translation Latency", 0, PERF_SAMPLE_WEIGHT_TYPE, largest_first | of_trace, 1,
     field_words<&Sample::translation_latency>, number_cell},
    {"raw_source", "Data Source", 0, source, of_trace, 1,
     field_words<&Sample::raw_source>, raw_source_cell},
    {"symbol_daddr", "Data Symbol", 22, addr, of_data, 3, data_words, data_cell, bare_data},
    {"symbol_iaddr", "Code Symbol", 22, ip, of_instruction, 2, instruction_words, symbol_offset_cell},
    {"dso_daddr", "Data Object", 0, addr, of_data | merged_by_name, 1, data_object_words, binary_cell},
    {"type", "Data Type", 0, ip | addr, of_type | merged_by_name, 1, type_words, type_cell},
    {"typeoff", "Data Type Offset", 0, ip | addr, of_type | merged_by_name, 1,
     type_words, type_offset_cell},
    {"typecln", "Data Type Cacheline", 0, ip | addr, of_type | merged_by_name, 1,
     type_words, type_line_cell},
    {"variable", "Variable", 0, addr, of_variable | merged_by_name, 2,
     variable_or_allocation_words, variable_or_allocation_cell},
    {"alloc_site", "Allocation Site", 0, addr, of_allocation | merged_by_name, 1,
     allocation_words, allocation_site_cell},
    {"alloc_function", "Allocating Function", 0, addr, of_allocation | merged_by_name, 1,
     allocation_words, allocation_function_cell},
    {"alloc_stack", "Allocating Stack", 0, addr, of_allocation | merged_by_name, 1,
     allocation_words, allocation_stack_cell},
    {"alloc_size", "Allocation Size", 0, addr, of_allocation, 1,
     allocation_size_words, allocation_number_cell},
    {"alloc_offset", "Allocation Offset", 0, addr, of_allocation, 1,
     allocation_offset_words, allocation_number_cell},
    {"data_kind", "Data Kind", 0, addr, of_data, 1,
     [](P p, Out out) { out[0] = static_cast<uint64_t>(p.data.kind); }, data_kind_cell},
    {"dcacheline", "Data Cacheline", 22, addr, of_data, 3, cache_line_words, data_cell, bare_data},
    {"phys_daddr", "Data Physical Address", 22, phys, physical | raw_address, 2,
     physical_address_words, physical_address_cell, bare_physical_address},
    {"phys_line", "Physical Line", 18, phys, physical | raw_address, 1,
     physical_line_words, physical_range_cell, bare_physical_range},
    {"phys_page", "Physical Page", 18, phys, physical | raw_address, 1,
     physical_page_words, physical_range_cell, bare_physical_range},
    {"phys_node", "Memory Node", 0, phys, physical, 1, memory_node_words, node_cell},
    {"locality", "Locality", 0, phys, physical, 1, locality_words, locality_cell},
    {"data_page_size", "Data Page Size", 22, PERF_SAMPLE_DATA_PAGE_SIZE, 0, 1,
     field_words<&Sample::data_page_size>, page_size_cell},
    {"access", "Access", 0, source, merged_by_name, 1, access_kind_words, access_kind_cell},
    {"certainty", "Certainty", 0, source, 0, 1, certainty_words, certainty_cell},
    {"mem", "Memory access", 39, source, merged_by_name, 1,
     source_words<ds::level_bits>, source_cell<ds::level_by_node>},
    {"snoop", "Snoop", 12, source, merged_by_name, 1,
     source_words<ds::snoop_bits>, source_cell<ds::snoop>},
    {"tlb", "TLB access", 22, source, merged_by_name, 1,
     source_words<ds::tlb_bits>, source_cell<ds::tlb>},
    {"locked", "Locked", 0, source, merged_by_name, 1,
     source_words<ds::lock_bits>, source_cell<ds::lock>},
    {"blocked", "Blocked", 10, source, merged_by_name, 1,
     source_words<ds::block_bits>, source_cell<ds::block>},
});
// clang-format on

using enum Figure::Kind;

constexpr auto figure_table = std::to_array<Figure>({
    {"overhead", "Overhead", share, sum::period},
    {"overhead_sys", "sys", share, sum::system_period},
    {"overhead_us", "usr", share, sum::user_period},
    {"overhead_children", "Children", share, sum::children_period},
    {"samples", "Samples", total, sum::samples},
    {"period", "Period", total, sum::period},
    {"weight1", "Weight1", mean, sum::weight1},
    {"weight2", "Weight2", mean, sum::weight2},
    {"weight3", "Weight3", mean, sum::weight3},
});

// perf takes the first name that starts with the word, in this order. So the names that we lack
// must stay, or an abbreviation would change its meaning. "a=b" makes a another name for b.
constexpr std::string_view perf_keys =
    "pid comm dso symbol parent cpu socket srcline srcfile local_weight weight transaction trace "
    "symbol_size dso_size cgroup cgroup_id ipc_null time code_page_size local_ins_lat ins_lat "
    "local_p_stage_cyc p_stage_cyc addr local_retire_lat=local_p_stage_cyc retire_lat=p_stage_cyc "
    "simd type typeoff symoff typecln tgid ";
constexpr std::string_view perf_figures =
    "overhead overhead_sys overhead_us overhead_guest_sys overhead_guest_us overhead_children "
    "samples period weight1 weight2 weight3 ins_lat=weight2 retire_lat=weight3 "
    "p_stage_cyc=weight3 ";
constexpr std::string_view perf_later_keys =
    "dso_from dso_to symbol_from symbol_to mispredict in_tx abort cycles srcline_from srcline_to "
    "ipc_lbr addr_from addr_to symbol_daddr symbol_iaddr dso_daddr locked tlb mem snoop dcacheline "
    "phys_daddr data_page_size blocked tid=pid ";
// They come last, so they take no abbreviation from perf's.
constexpr std::string_view own_keys =
    "symbol_paddr=phys_daddr phys_page phys_line phys_node cpu_node locality data_kind irq handler "
    "issue_lat xlat_lat translation_lat=xlat_lat raw_source data_source=raw_source variable "
    "access certainty "
    "alloc_site alloc_function alloc_stack alloc_size alloc_offset host file build_id";

// The keys live for good, since terms tell them apart by their addresses.
const SortKey& payload_key(std::string_view name) {
    static std::mutex mutex;
    static std::map<std::string, SortKey> keys;
    const std::lock_guard lock(mutex);
    auto& [own_name, key] = *keys.try_emplace(std::string(name)).first;
    if (key.name.empty())
        key = {own_name, own_name, 0, PERF_SAMPLE_RAW, of_payload, 1, nullptr, payload_cell};
    return key;
}

}  // namespace

KeyWords words_of_code(const SortKey& key, const Location& code, const KeyOptions& options) {
    KeyWords words{};
    key.words({options, Sample(), Thread(), code, Location(), nullptr, nullptr}, words.data());
    return words;
}

Term term_named(std::string_view word, bool in_fields) {
    const std::string typed = to_lower(word);
    const std::string order =
        fmt::format("{}{}{}{}", in_fields ? perf_figures : perf_keys,
                    in_fields ? perf_keys : perf_figures, perf_later_keys, own_keys);
    for (const std::string_view entry : split(order, " ")) {
        if (!entry.substr(0, entry.find('=')).starts_with(typed))
            continue;
        const std::string_view name = entry.substr(entry.find('=') + 1);
        if (const auto* figure = std::ranges::find(figure_table, name, &Figure::name);
            figure != figure_table.end())
            return {nullptr, figure, figure->name};
        if (const auto* key = std::ranges::find(sort_key_table, name, &SortKey::name);
            key != sort_key_table.end())
            return {key, nullptr,
                    typed == "tid"                      ? "tid"
                    : name == "symbol" && typed != name ? "sym"
                                                        : key->name};
        throw NotProvided(fmt::format("the sort key {} is not provided", name));
    }
    const SortKey& field = payload_key(word);
    return {&field, nullptr, field.name};
}

std::string payload_key_name(std::string_view label, const std::string& field) {
    const std::string names =
        fmt::format(" {}{}{}{}", perf_keys, perf_figures, perf_later_keys, own_keys);
    return names.find(" " + to_lower(field)) == std::string::npos
               ? field
               : fmt::format("{}.{}", label.substr(label.find(':') + 1), field);
}

// As in perf, the event is named by any part of its name, before a dot.
std::optional<std::string> field_in_event(std::string_view key, std::string_view label) {
    const size_t dot = key.rfind('.');
    if (dot != key.npos && label.find(key.substr(0, dot)) == label.npos)
        return std::nullopt;
    return std::string(key.substr(dot + 1));
}

void check_payload_keys(const std::vector<Term>& terms, const Recording& recording) {
    for (const Term& term : terms) {
        if (term.key == nullptr || !term.key->is(SortKey::of_payload))
            continue;
        std::vector<std::string> names = term_names();
        bool is_known = false;
        for (const auto& [label, field] : tracepoint_fields(recording)) {
            for (const char* name : {field.c_str(), "common_pid", "common_flags",
                                     "common_preempt_count", "common_type"})
                is_known |= field_in_event(term.name, label) == name;
            names.push_back(field);
        }
        if (!is_known)
            throw UsageError(fmt::format("there is no sort key \"{}\"", term.name),
                             did_you_mean(term.name, names,
                                          "see `perfx report --help`, and for a tracepoint's "
                                          "fields `perfx evlist --trace-fields`"));
    }
}

std::vector<std::string> term_names() {
    std::vector<std::string> names;
    names.reserve(sort_key_table.size() + figure_table.size());
    for (const SortKey& key : sort_key_table)
        names.emplace_back(key.name);
    for (const Figure& figure : figure_table)
        names.emplace_back(figure.name);
    return names;
}

}  // namespace perfx
