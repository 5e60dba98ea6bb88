// SPDX-License-Identifier: GPL-2.0
#include "symbols/type_layout.h"

#include <algorithm>
#include <array>
#include <dwarf.h>
#include <fmt/core.h>

namespace perfx {
namespace {

constexpr unsigned most_nesting = 64;
constexpr size_t most_steps = 100'000;

// libdw before 0.191 looks for the target of DWARF 5's DW_FORM_ref_sup in the wrong file, so every
// reference is followed here, and none by its helpers. The GNU form has the same bytes.
std::optional<Dwarf_Die> target_of(Dwarf_Attribute reference) {
    Dwarf_Die target;
    if (reference.form == DW_FORM_ref_sup4 || reference.form == DW_FORM_ref_sup8)
        reference.form = DW_FORM_GNU_ref_alt;
    return dwarf_formref_die(&reference, &target) != nullptr ? std::optional(target) : std::nullopt;
}

}  // namespace

namespace dies {

std::optional<Dwarf_Attribute> attribute_of(Dwarf_Die die, unsigned name) {
    Dwarf_Attribute attribute;
    for (unsigned depth = 0; depth < most_nesting; depth++) {
        if (dwarf_attr(&die, name, &attribute) != nullptr)
            return attribute;
        const bool goes_on = dwarf_attr(&die, DW_AT_abstract_origin, &attribute) != nullptr ||
                             dwarf_attr(&die, DW_AT_specification, &attribute) != nullptr;
        const auto earlier = goes_on ? target_of(attribute) : std::nullopt;
        if (!earlier)
            break;
        die = *earlier;
    }
    return std::nullopt;
}

std::optional<uint64_t> number_of(Dwarf_Die die, unsigned name) {
    auto attribute = attribute_of(die, name);
    Dwarf_Word value = 0;
    if (!attribute || dwarf_formudata(&*attribute, &value) != 0)
        return std::nullopt;
    return value;
}

std::optional<Dwarf_Die> referred_by(Dwarf_Die die, unsigned name) {
    const auto attribute = attribute_of(die, name);
    return attribute ? target_of(*attribute) : std::nullopt;
}

std::string name_of(Dwarf_Die die) {
    auto attribute = attribute_of(die, DW_AT_name);
    const char* name = attribute ? dwarf_formstring(&*attribute) : nullptr;
    return name != nullptr ? name : "";
}

std::optional<uint64_t> start_of(Dwarf_Die member) {
    Dwarf_Attribute attribute;
    if (dwarf_attr(&member, DW_AT_data_member_location, &attribute) == nullptr)
        return 0;
    if (const auto constant = number_of(member, DW_AT_data_member_location))
        return constant;
    Dwarf_Op* steps = nullptr;
    size_t count = 0;
    if (dwarf_getlocation(&attribute, &steps, &count) != 0 || count != 1 ||
        steps->atom != DW_OP_plus_uconst)
        return std::nullopt;
    return steps->number;
}

std::vector<uint64_t> dimensions_of(Dwarf_Die array) {
    std::vector<uint64_t> counts;
    Dwarf_Die range;
    for (int end = dwarf_child(&array, &range); end == 0 && counts.size() < most_nesting;
         end = dwarf_siblingof(&range, &range)) {
        const auto last = number_of(range, DW_AT_upper_bound);
        counts.push_back(number_of(range, DW_AT_count).value_or(last ? *last + 1 : 0));
    }
    return counts;
}

uint64_t first_bit_of(Dwarf_Die member, uint64_t type_size, bool big_endian) {
    const uint64_t first =
        number_of(member, DW_AT_data_bit_offset).value_or(8 * start_of(member).value_or(0));
    // Before DWARF 4, it counts from the most significant bit of the word that holds it.
    const auto from_top = number_of(member, DW_AT_bit_offset);
    if (!from_top || big_endian)
        return first + from_top.value_or(0);
    return first + 8 * number_of(member, DW_AT_byte_size).value_or(type_size) - *from_top -
           number_of(member, DW_AT_bit_size).value_or(0);
}

}  // namespace dies

namespace {

using dies::dimensions_of, dies::name_of, dies::number_of, dies::referred_by, dies::start_of;

std::string type_name(const std::optional<Dwarf_Die>& type, unsigned depth = 0) {
    if (!type || depth > most_nesting)
        return "void";
    Dwarf_Die die = *type;
    if (const auto defined = referred_by(die, DW_AT_signature))
        return type_name(defined, depth + 1);
    if (std::string name = name_of(die); !name.empty())
        return name;
    const int tag = dwarf_tag(&die);
    if (is_record_tag(tag) || tag == DW_TAG_enumeration_type)
        return "(unnamed)";
    if (tag == DW_TAG_subroutine_type)
        return "function";
    std::string name = type_name(type_die_of(die), depth + 1);
    if (tag == DW_TAG_array_type) {
        for (const uint64_t count : dimensions_of(die))
            name += count != 0 ? fmt::format("[{}]", count) : "[]";
    }
    return name + (tag == DW_TAG_pointer_type ? "*" : tag == DW_TAG_reference_type ? "&" : "");
}

}  // namespace

bool is_record_tag(int tag) {
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

std::optional<Dwarf_Die> type_die_of(Dwarf_Die die) {
    return referred_by(die, DW_AT_type);
}

std::optional<Dwarf_Die> unqualified(Dwarf_Die type) {
    constexpr std::array wrappers = {
        DW_TAG_typedef,     DW_TAG_const_type,     DW_TAG_volatile_type, DW_TAG_restrict_type,
        DW_TAG_atomic_type, DW_TAG_immutable_type, DW_TAG_packed_type,   DW_TAG_shared_type};
    for (unsigned depth = 0; depth < most_nesting; depth++) {
        if (std::ranges::count(wrappers, dwarf_tag(&type)) == 0)
            return type;
        const auto inner = type_die_of(type);
        if (!inner)
            break;
        type = *inner;
    }
    return std::nullopt;
}

std::optional<Dwarf_Die> TypeLayout::peeled(Dwarf_Die qualified) const {
    const auto plain = unqualified(qualified);
    if (!plain)
        return std::nullopt;
    Dwarf_Die type = *plain;
    if (const auto in_type_unit = referred_by(type, DW_AT_signature))
        return in_type_unit;
    if (is_record_tag(dwarf_tag(&type)) && dwarf_hasattr(&type, DW_AT_declaration))
        return definer_(name_of(type));
    return type;
}

std::optional<uint64_t> TypeLayout::size_of(Dwarf_Die type, unsigned depth) const {
    const auto plain = peeled(type);
    if (!plain || depth > most_nesting)
        return std::nullopt;
    Dwarf_Die die = *plain;
    if (dwarf_tag(&die) != DW_TAG_array_type) {
        Dwarf_Word size = 0;
        return dwarf_aggregate_size(&die, &size) == 0 ? std::optional(size) : std::nullopt;
    }
    const auto element = type_die_of(die);
    uint64_t size = element ? size_of(*element, depth + 1).value_or(0) : 0;
    for (const uint64_t count : dimensions_of(die))
        size *= count;
    return size;
}

std::optional<DataField> TypeLayout::field_at(Dwarf_Die type, uint64_t offset) {
    steps_left_ = most_steps;
    auto field = descend(type, offset, 0);
    if (field)
        field->outer_type = type_name(type);
    return field;
}

std::optional<DataField> TypeLayout::descend(Dwarf_Die type, uint64_t offset, unsigned depth) {
    const auto plain = peeled(type);
    if (!plain || depth > most_nesting)
        return std::nullopt;
    Dwarf_Die die = *plain;
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_array_type)
        return in_array(die, offset, depth + 1);
    // The inside of a std::atomic is the library's business.
    const bool is_record = is_record_tag(tag) && !name_of(die).starts_with("atomic<");
    if (auto field = is_record ? in_record(die, offset, depth + 1) : std::nullopt)
        return field;
    if (offset >= size_of(die).value_or(0))
        return std::nullopt;
    return is_record ? DataField{fmt::format("+{:#x}", offset), "", "", 0}
                     : DataField{"", "", type_name(type), offset};
}

std::optional<DataField> TypeLayout::in_array(Dwarf_Die array, uint64_t offset, unsigned depth) {
    const auto element = type_die_of(array);
    const uint64_t size = element ? size_of(*element).value_or(0) : 0;
    const std::vector<uint64_t> counts = dimensions_of(array);
    if (!element || size == 0 || counts.empty())
        return std::nullopt;
    uint64_t index = offset / size;
    std::string path;
    for (size_t i = counts.size() - 1; i > 0; i--) {
        if (counts[i] == 0)
            return std::nullopt;
        path.insert(0, fmt::format("[{}]", index % counts[i]));
        index /= counts[i];
    }
    if (counts[0] != 0 && index >= counts[0])
        return std::nullopt;
    auto field = descend(*element, offset % size, depth);
    if (field)
        field->path = fmt::format("[{}]{}{}", index, path, field->path);
    return field;
}

bool TypeLayout::bits_touch(Dwarf_Die member, uint64_t offset) const {
    const uint64_t width = number_of(member, DW_AT_bit_size).value_or(0);
    const auto type = type_die_of(member);
    const uint64_t first =
        dies::first_bit_of(member, type ? size_of(*type).value_or(0) : 0, big_endian_);
    return width > 0 && first / 8 <= offset && offset <= (first + width - 1) / 8;
}

std::optional<DataField> TypeLayout::in_member(Dwarf_Die member, uint64_t offset, unsigned depth) {
    const auto start = start_of(member);
    const auto type = type_die_of(member);
    auto field =
        start && type && *start <= offset ? descend(*type, offset - *start, depth) : std::nullopt;
    const std::string name = name_of(member);
    // A base, an unnamed member and the inside of a std::array are not written in the source.
    if (field && !name.empty() && name != "_M_elems" && name != "__elems_")
        field->path.insert(0, "." + name);
    // The next member may lie in its padding.
    else if (field && field->path.starts_with('+'))
        return std::nullopt;
    return field;
}

std::optional<DataField> TypeLayout::in_record(Dwarf_Die record, uint64_t offset, unsigned depth) {
    const bool is_union = dwarf_tag(&record) == DW_TAG_union_type;
    std::optional<DataField> best;
    std::string bits;
    // Padding comes last, and in a union a member that starts at the offset comes first.
    const auto merit = [&](const DataField& field) {
        return field.type.empty() ? 0 : is_union && field.offset == 0 ? 2 : 1;
    };
    Dwarf_Die member;
    for (int end = dwarf_child(&record, &member); end == 0 && steps_left_ > 0;
         end = dwarf_siblingof(&member, &member)) {
        steps_left_--;
        const int tag = dwarf_tag(&member);
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_hasattr(&member, DW_AT_declaration))
            continue;
        if (dwarf_hasattr(&member, DW_AT_bit_size)) {
            if (bits_touch(member, offset))
                bits.append(bits.empty() ? "." : "|").append(name_of(member));
            continue;
        }
        auto field = in_member(member, offset, depth);
        // In a struct the later one wins, as an array of no length can mark an offset.
        if (field && (!best || merit(*field) + (is_union ? 0 : 1) > merit(*best)))
            best = std::move(field);
    }
    if (!bits.empty() && (!best || !is_union))
        return DataField{bits, "", "bit-field", 0};
    // Which member was meant is unknown, and so is where it starts.
    if (best && is_union)
        best->offset = 0;
    return best;
}

}  // namespace perfx
