// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/type_table.h"

#include <algorithm>
#include <array>

namespace perfx {
namespace {

// TypeOffset has a bit for each level.
constexpr unsigned deepest_type = 64;
// Sums of sizes and offsets below this cannot overflow.
constexpr uint64_t largest_type = uint64_t{1} << 48;

bool is_pointer_tag(int tag) {
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

const char* keyword_of(int tag) {
    return tag == DW_TAG_structure_type     ? "struct "
           : tag == DW_TAG_union_type       ? "union "
           : tag == DW_TAG_enumeration_type ? "enum "
                                            : "";
}

}  // namespace

// A record goes by its own name, so that it is one type whichever typedef led to it. One with no
// name has that of the nearest typedef. A scalar keeps a typedef's name, such as size_t, unless
// that is a class's, such as value_type.
TypeTable::Peeled TypeTable::peel(std::optional<Dwarf_Die> type) {
    std::optional<Dwarf_Die> plain = type ? unqualified(*type) : std::nullopt;
    if (!type || !plain)
        return {};
    Dwarf_Die die = dies::referred_by(*plain, DW_AT_signature).value_or(*plain);
    const bool is_record = is_record_tag(dwarf_tag(&die));
    if (is_record && !dies::name_of(die).empty())
        return {die, die};
    Dwarf_Die named = die;
    for (; type && type->addr != plain->addr; type = type_die_of(*type)) {
        if (dwarf_tag(&*type) != DW_TAG_typedef)
            continue;
        if (is_record)
            named = *type;
        else if (index_.qualified_name(*type).find("::") == std::string::npos)
            return {die, type};
    }
    return {die, named};
}

std::string TypeTable::name_of(const std::optional<Dwarf_Die>& type, unsigned depth) {
    const Peeled peeled = peel(type);
    if (!peeled.named || depth > deepest_type)
        return "void";
    Dwarf_Die die = *peeled.named;
    const int tag = dwarf_tag(&die);
    if (const std::string name = index_.qualified_name(die); !name.empty())
        return keyword_of(tag) + name;
    if (tag == DW_TAG_subroutine_type)
        return "(function_type)";
    if (tag != DW_TAG_array_type && !is_pointer_tag(tag))
        return std::string(keyword_of(tag)) + "(unnamed)";
    return name_of(type_die_of(die), depth + 1) + (tag == DW_TAG_array_type     ? "[]"
                                                   : tag == DW_TAG_pointer_type ? "*"
                                                                                : "&");
}

DataType TypeTable::array_of(Dwarf_Die array) {
    const DataType* element = &of_thing(array);
    const std::vector<uint64_t> counts = dies::dimensions_of(array);
    DataType made;
    for (size_t i = counts.size(); i-- > 0;) {
        if (element->size == 0 || counts[i] > largest_type / element->size)
            return {};
        made = {.kind = DataType::Kind::array,
                .name = element->name + "[]",
                .size = counts[i] * element->size,
                .element = element,
                .members = {},
                .is_open_ended = counts[i] == 0,
                .depth = element->depth + 1};
        if (i > 0)
            element = &types_.emplace_back(made);
    }
    return made;
}

void TypeTable::add_members(Dwarf_Die record, DataType& made, unsigned depth) {
    for_each_child(record, [&](Dwarf_Die& die) {
        const int tag = dwarf_tag(&die);
        if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) && depth < 2) {
            made.is_union = true;
            add_members(die, made, depth + 1);
        }
        if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
            dwarf_hasattr(&die, DW_AT_declaration))
            return;
        const auto start = dies::start_of(die);
        const DataType& type = of_thing(die);
        TypeMember member = {dies::name_of(die),
                             &type,
                             start.value_or(largest_type),
                             type.size,
                             dies::number_of(die, DW_AT_bit_size).value_or(0),
                             tag == DW_TAG_inheritance};
        if (member.bits != 0) {
            const uint64_t first = dies::first_bit_of(die, type.size, false);
            member.offset = first / 8;
            member.size = (first % 8 + member.bits + 7) / 8;
        }
        // An empty class has a size of 1, and yet takes no room as a base.
        const bool is_empty = type.is(DataType::Kind::record) && type.members.empty();
        if (is_empty || member.offset > made.size || member.size > largest_type)
            return;
        made.depth = std::max(made.depth, type.depth + 1);
        made.members.push_back(std::move(member));
    });
}

// The nodes of libstdc++'s containers, and make_shared(), keep their value in a buffer of bytes.
void TypeTable::open_storage(Dwarf_Die record, DataType& made) {
    const std::string name = dies::name_of(record);
    if (!name.starts_with("__aligned_membuf<") && !name.starts_with("__aligned_buffer<"))
        return;
    for_each_child(record, [&](Dwarf_Die& die) {
        if (dwarf_tag(&die) != DW_TAG_template_type_parameter)
            return;
        if (const DataType& value = of_thing(die); value.size == made.size) {
            made.members = {{"", &value, 0, value.size}};
            made.depth = value.depth + 1;
        }
    });
}

// The elements have the type that the DIE refers to. That is made later, as it can hold the vector.
const DataType& TypeTable::pointer_to_elements(Dwarf_Die typed) {
    const DataType& pointer =
        types_.emplace_back(DataType{.kind = DataType::Kind::pointer,
                                     .name = name_of(type_die_of(typed), 0) + "*",
                                     .size = 8,
                                     .members = {}});
    dies_.emplace(&pointer, typed);
    elements_.emplace(&pointer, nullptr);
    return pointer;
}

// A vector's pointers are known to lead into an array. Rust's is declared as a pointer to bytes.
void TypeTable::open_vector(Dwarf_Die record, DataType& made) {
    const std::string name = dies::name_of(record);
    if (name.starts_with("_Vector_impl") || name.starts_with("vector<")) {
        constexpr auto bounds =
            std::to_array<std::string_view>({"_M_start", "_M_finish", "__begin_", "__end_"});
        for (TypeMember& member : made.members) {
            if (const auto die = dies_.find(member.type);
                die != dies_.end() && member.size == 8 &&
                std::ranges::count(bounds, member.name) > 0)
                member.type = &pointer_to_elements(die->second);
        }
    }
    const auto raw = std::ranges::find(made.members, "inner", &TypeMember::name);
    if (!name.starts_with("RawVec<") || raw == made.members.end())
        return;
    for_each_child(record, [&](Dwarf_Die& die) {
        if (dwarf_tag(&die) != DW_TAG_template_type_parameter || dies::name_of(die) != "T")
            return;
        DataType inner = *raw->type;
        for (TypeMember& member : inner.members) {
            if (member.name == "ptr" && member.size == 8)
                member.type = &pointer_to_elements(die);
        }
        raw->type = &types_.emplace_back(std::move(inner));
    });
}

const DataType& TypeTable::make(Dwarf_Die plain, Dwarf_Die named) {
    const int tag = dwarf_tag(&plain);
    if (is_record_tag(tag) && dwarf_hasattr(&plain, DW_AT_declaration)) {
        if (const auto defined = index_.record_named(index_.qualified_name(plain)))
            return of(defined);
    }
    DataType made;
    made.size = dies::number_of(plain, DW_AT_byte_size).value_or(is_pointer_tag(tag) ? 8 : 0);
    if (tag == DW_TAG_array_type) {
        made = array_of(plain);
    } else if (is_record_tag(tag) && made.size > 0) {
        made.kind = DataType::Kind::record;
        made.is_union = tag == DW_TAG_union_type;
        add_members(plain, made, 0);
        open_storage(plain, made);
        open_vector(plain, made);
        std::ranges::stable_sort(made.members, {}, &TypeMember::offset);
        // An array of no length elsewhere in a struct only marks an offset.
        const size_t count = made.members.size();
        made.is_open_ended = count > 0 && made.members.back().type->is_open_ended;
        std::erase_if(made.members, [&, last = count > 0 ? made.members.back().offset
                                                         : 0](const TypeMember& member) {
            return member.size == 0 && member.type->is_open_ended && !made.is_union &&
                   (member.offset < last || !made.is_open_ended);
        });
    } else if (made.size > 0) {
        made.kind = is_pointer_tag(tag) ? DataType::Kind::pointer : DataType::Kind::scalar;
    }
    if (made.size > largest_type || made.depth > deepest_type)
        made = {};
    made.name = name_of(named, 0);
    made.position = dwarf_dieoffset(&named);
    const DataType& kept = types_.emplace_back(std::move(made));
    if (is_pointer_tag(tag) || tag == DW_TAG_subroutine_type)
        dies_.emplace(&kept, plain);
    return kept;
}

const DataType& TypeTable::of(const std::optional<Dwarf_Die>& type) {
    if (!type || nesting_ > 4 * deepest_type)
        return void_;
    if (const auto known = by_die_.find(type->addr); known != by_die_.end())
        return *known->second;
    by_die_[type->addr] = &void_;
    const Peeled peeled = peel(type);
    if (!peeled.plain || !peeled.named)
        return void_;
    nesting_++;
    const DataType& made =
        peeled.named->addr != type->addr ? of(peeled.named) : make(*peeled.plain, *peeled.named);
    nesting_--;
    return *(by_die_[type->addr] = &made);
}

const DataType& TypeTable::inner_type(const DataType& outer, bool is_wanted) {
    const auto found = is_wanted ? dies_.find(&outer) : dies_.end();
    return found != dies_.end() ? of_thing(found->second) : void_;
}

const DataType& TypeTable::target_of(const DataType& pointer) {
    const DataType& target = inner_type(pointer, pointer.is(DataType::Kind::pointer));
    const auto array = elements_.find(&pointer);
    if (array == elements_.end() || !target.is(DataType::Kind::record))
        return target;
    if (array->second == nullptr)
        array->second = &types_.emplace_back(DataType{.kind = DataType::Kind::array,
                                                      .name = target.name + "[]",
                                                      .element = &target,
                                                      .members = {},
                                                      .is_open_ended = true,
                                                      .depth = target.depth + 1});
    return *array->second;
}

const DataType& TypeTable::pointer_to(const DataType& target) {
    const DataType made = {
        .kind = DataType::Kind::pointer, .name = target.name + "*", .size = 8, .members = {}};
    return pointers_.try_emplace(&target, made).first->second;
}

const DataType& TypeTable::result_of(const DataType& function) {
    return inner_type(function, function.is(DataType::Kind::opaque));
}

}  // namespace perfx
