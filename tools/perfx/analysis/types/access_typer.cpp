// SPDX-License-Identifier: GPL-2.0
#include "analysis/types/access_typer.h"

#include <bit>
#include <fmt/core.h>
#include <linux/hw_breakpoint.h>

#include "isa/isa.h"
#include "model/timed_access.h"

namespace perfx {
namespace {

template <typename Make>
const TypedAccess& remembered_access(KeyTable& table, KeyTable::Key key, const Make& make) {
    uint64_t& word = *table[key];
    if (word == 0)
        word = reinterpret_cast<uintptr_t>(&make());
    return *std::bit_cast<const TypedAccess*>(static_cast<uintptr_t>(word));
}

bool is_watchpoint(const RecordedEvent& event) {
    return event.attr.type == PERF_TYPE_BREAKPOINT && (event.attr.bp_type & HW_BREAKPOINT_X) == 0;
}

bool has_timed_bits(const RecordedEvent& event) {
    return event.times_accesses() || event.has_nearby_stores();
}

// A fault can be that of fetching the instruction, which can end in the next page.
bool is_no_access(const Sample& sample) {
    if (has_timed_bits(*sample.event)) {
        const Finding finding = TimedAccess::of(sample.data_src).finding;
        return finding == Finding::no_access || finding >= Finding::several_paths;
    }
    return sample.event->counts_page_faults() && sample.event->has(PERF_SAMPLE_ADDR) &&
           sample.addr - sample.ip < isa::longest_instruction;
}

}  // namespace

AccessTraits AccessTraits::of(const Sample& sample) {
    const RecordedEvent& event = *sample.event;
    AccessTraits traits;
    if (is_watchpoint(event))
        traits.sampled = SampledAt::after_access;
    else if (has_timed_bits(event))
        traits.width = TimedAccess::of(sample.data_src).width;
    else if (!event.counts_page_faults() && event.attr.type != PERF_TYPE_BREAKPOINT)
        traits.sampled = SampledAt::access_or_fused_jump;
    const uint64_t operations = sample.data_src & (PERF_MEM_OP_LOAD | PERF_MEM_OP_STORE);
    if (operations == PERF_MEM_OP_LOAD || operations == PERF_MEM_OP_STORE)
        traits.direction =
            operations == PERF_MEM_OP_LOAD ? AccessDirection::load : AccessDirection::store;
    return traits;
}

const TypedAccess& AccessTyper::by_code(const Location& code, AccessTraits traits) {
    if (code.binary == nullptr)
        return access_without_type(Typing::no_symbol);
    const std::array<uint64_t, 2> key = {uint64_t{code.binary->number} << 16 |
                                             static_cast<uint64_t>(traits.sampled) << 8 |
                                             static_cast<uint64_t>(traits.direction),
                                         code.symbol_address};
    return remembered_access(instructions_, key, [&]() -> const TypedAccess& {
        BinaryTypes* types = session_.types_of(*code.binary);
        return types != nullptr
                   ? types->at_instruction(code.symbol_address, traits.sampled, traits.direction)
                   : access_without_type(Typing::no_dwarf);
    });
}

const TypedAccess* AccessTyper::by_address(const Location& data, unsigned width) {
    if (data.binary == nullptr || data.symbol == nullptr)
        return nullptr;
    BinaryTypes* const types = session_.types_of(*data.binary);
    if (types == nullptr)
        return nullptr;
    const auto [variable, is_new] = variables_.try_emplace({types, data.symbol});
    if (is_new)
        variable->second = types->type_of(*data.symbol);
    const DataType* type = variable->second;
    const uint64_t offset = data.symbol_address - data.symbol->start;
    if (type == nullptr || !type->covers(offset))
        return nullptr;
    const bool is_scalar = type->members.empty() && type->element == nullptr;
    const std::optional<TypeOffset> place = place_in(*type, offset, 0, is_scalar ? 1 : width);
    if (!place)
        return nullptr;
    const std::array<uint64_t, 4> key = {reinterpret_cast<uintptr_t>(place->type), place->offset,
                                         place->folded_arrays, width};
    return &remembered_access(
        fields_, key, [&]() -> const TypedAccess& { return types->at_data(*place, width); });
}

const TypedAccess& AccessTyper::of(const Location& code, const Location& data,
                                   AccessTraits traits) {
    Location named = data;
    if (named.symbol == nullptr && named.binary != nullptr)
        named.symbol = session_.symbol_at(*named.binary, named.symbol_address);
    const TypedAccess* variable = by_address(named, traits.width);
    // A global buffer of bytes can be a pool of anything, and then the code knows better.
    if (variable != nullptr &&
        (variable->place.type->element == nullptr || !variable->place.type->is_bytes()))
        return *variable;
    const TypedAccess& told = by_code(code, traits);
    const bool knows_better = told.place.type != nullptr && !told.place.type->is_bytes();
    return variable == nullptr || knows_better ? told : *variable;
}

const TypedAccess& AccessTyper::of(const Sample& sample, const Location& code,
                                   const Location& data) {
    if (is_no_access(sample))
        return access_without_type(Typing::no_access);
    const Location none;
    return of(code.symbol != nullptr ? code : none,
              data.symbol != nullptr && sample.addr != 0 ? data : none, AccessTraits::of(sample));
}

std::string type_text(const TypedAccess& access) {
    if (access.place.type != nullptr)
        return access.place.type->name;
    return access.typing == Typing::stack_operation ? "(stack operation)"
           : access.typing == Typing::stack_canary  ? "(stack canary)"
                                                    : "(unknown)";
}

std::string type_offset_text(const TypedAccess& access) {
    const DataType* type = access.place.type;
    if (type == nullptr)
        return type_text(access);
    // As in perf, an array of scalars is one field. The offset tells the element, if that is known.
    std::string_view path = access.field.path;
    while (path.ends_with(']') && !path.ends_with("[]"))
        path = path.substr(0, path.rfind('['));
    const uint64_t offset = access.place.offset;
    return fmt::format("{} +{} ({})", type->name, offset == 0 ? "0" : fmt::format("{:#x}", offset),
                       path.empty() || type->element != nullptr ? "no field" : path);
}

std::string type_line_text(const TypedAccess& access, uint64_t line_size) {
    if (access.place.type == nullptr)
        return type_text(access);
    return fmt::format("{}: cache-line {}", type_text(access), access.place.offset / line_size);
}

std::string_view without_keyword(std::string_view type_name) {
    for (const std::string_view keyword : {"struct ", "union ", "enum "}) {
        if (type_name.starts_with(keyword))
            return type_name.substr(keyword.size());
    }
    return type_name;
}

std::string field_text(const TypedAccess& access) {
    const DataType* type = access.place.type;
    if (type == nullptr)
        return "";
    const std::string& path = access.field.path;
    std::string text(without_keyword(type->name));
    if (type->element != nullptr || path.empty())
        return text;
    return text + (path.starts_with('[') ? "" : ".") + path;
}

}  // namespace perfx
