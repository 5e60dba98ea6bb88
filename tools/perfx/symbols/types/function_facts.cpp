// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/function_facts.h"

#include <span>

namespace perfx {
namespace {

constexpr size_t most_places = size_t{1} << 18, most_scope_ranges = 4096;

using Steps = std::span<const Dwarf_Op>;

struct RegisterAndOffset {
    uint64_t which;
    uint64_t offset;
    // The register has the value. Otherwise the sum is an address.
    bool is_value;
};

std::optional<RegisterAndOffset> register_in(const Dwarf_Op& step) {
    const uint64_t atom = step.atom;
    if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
        return RegisterAndOffset{atom - DW_OP_reg0, 0, true};
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return RegisterAndOffset{atom - DW_OP_breg0, step.number, false};
    if (atom == DW_OP_call_frame_cfa)
        return RegisterAndOffset{VariablePlace::frame_address, 0, false};
    return std::nullopt;
}

class FactReader {
public:
    FactReader(Dwarf_Die function, TypeTable& types) : types_(types) {
        add_ranges_of(function, 0, facts_.ranges, most_scope_ranges);
        Dwarf_Attribute base;
        Dwarf_Op* steps = nullptr;
        size_t count = 0;
        if (dwarf_attr(&function, DW_AT_frame_base, &base) != nullptr &&
            dwarf_getlocation(&base, &steps, &count) == 0 && count == 1)
            frame_base_ = register_in(steps[0]);
        read_scope(function, facts_.ranges, 0);
    }

    FunctionFacts take() { return std::move(facts_); }

private:
    void read_scope(Dwarf_Die scope, const std::vector<CodeRange>& ranges, unsigned depth) {
        for_each_child(scope, [&](Dwarf_Die& die) {
            const int tag = dwarf_tag(&die);
            if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
                read_variable(die, ranges);
            } else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) {
                read_call(die, tag == DW_TAG_GNU_call_site);
            } else if (depth < deepest_scope &&
                       (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
                        tag == DW_TAG_GNU_formal_parameter_pack)) {
                std::vector<CodeRange> own;
                add_ranges_of(die, 0, own, most_scope_ranges);
                read_scope(die, tag == DW_TAG_GNU_formal_parameter_pack ? ranges : own, depth + 1);
            }
        });
    }

    void read_call(Dwarf_Die site, bool is_gnu) {
        Dwarf_Attribute attribute;
        Dwarf_Addr after = 0;
        const auto callee =
            dies::referred_by(site, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin);
        if (callee && dwarf_formaddr(dwarf_attr(&site, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc,
                                                &attribute),
                                     &after) == 0)
            facts_.callees.emplace(after, *callee);
    }

    void read_variable(Dwarf_Die variable, const std::vector<CodeRange>& scope) {
        Dwarf_Attribute location;
        if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr)
            return;
        const DataType& type = types_.of_thing(variable);
        Dwarf_Addr base = 0, start = 0, end = 0;
        Dwarf_Op* steps = nullptr;
        size_t count = 0;
        for (ptrdiff_t at = 0;
             facts_.places.size() < most_places &&
             (at = dwarf_getlocations(&location, at, &base, &start, &end, &steps, &count)) > 0;) {
            // A single expression holds in all of the variable's scope.
            if (start != 0 || end != UINT64_MAX) {
                read_pieces({steps, count}, type, start, end);
                continue;
            }
            for (const CodeRange& range : scope)
                read_pieces({steps, count}, type, range.start, range.end);
        }
    }

    void read_pieces(Steps steps, const DataType& type, uint64_t start, uint64_t end) {
        VariablePlace piece = {.start = start, .end = end, .type = &type};
        size_t from = 0;
        for (size_t i = 0; i < steps.size(); i++) {
            if (steps[i].atom == DW_OP_bit_piece)
                return;
            if (steps[i].atom != DW_OP_piece)
                continue;
            piece.size = steps[i].number;
            add_piece(steps.subspan(from, i - from), piece);
            piece.first += piece.size;
            from = i + 1;
        }
        piece.size = type.size;
        if (from == 0)
            add_piece(steps, piece);
    }

    void add_piece(Steps steps, VariablePlace place) {
        if (steps.empty() || place.size == 0 || facts_.places.size() >= most_places)
            return;
        std::optional<RegisterAndOffset> where = register_in(steps[0]);
        if (steps[0].atom == DW_OP_fbreg && frame_base_)
            where = {frame_base_->which, frame_base_->offset + steps[0].number, false};
        if (!where)
            return;
        for (const Dwarf_Op& step : steps.subspan(1)) {
            if (step.atom == DW_OP_plus_uconst && !where->is_value)
                where->offset += step.number;
            else if (step.atom == DW_OP_stack_value)
                where->is_value = true;
            else
                return;
        }
        place.base = static_cast<isa::Register>(where->which);
        place.offset = where->offset;
        const bool is_word =
            place.type->is(DataType::Kind::scalar) || place.type->is(DataType::Kind::pointer);
        if (where->is_value && is_word && place.offset == 0 && facts_.words.size() < most_places)
            facts_.words.push_back(place);
        if (where->is_value) {
            place.type = place.size == 8 ? target_at(*place.type, place.first, types_) : nullptr;
            place.first = place.size = 0;
        } else {
            place.offset -= place.first;
        }
        if (place.type != nullptr)
            facts_.places.push_back(place);
    }

    TypeTable& types_;
    std::optional<RegisterAndOffset> frame_base_;
    FunctionFacts facts_;
};

}  // namespace

FunctionFacts read_function_facts(Dwarf_Die function, TypeTable& types) {
    return FactReader(function, types).take();
}

const DataType* target_at(const DataType& holder, uint64_t offset, TypeTable& types) {
    const DataType* found = nullptr;
    for (const DataType* pointer : pointers_at(holder, offset)) {
        const DataType& target = types.target_of(*pointer);
        if (found != nullptr && !is_same_type(*found, target))
            return nullptr;
        found = found != nullptr ? found : &target;
    }
    // A pointer to a function tells what a call returns.
    const bool tells_nothing = found != nullptr && found->is(DataType::Kind::opaque) &&
                               types.result_of(*found).is(DataType::Kind::opaque);
    return tells_nothing ? nullptr : found;
}

}  // namespace perfx
