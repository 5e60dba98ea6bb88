// SPDX-License-Identifier: GPL-2.0
#include "symbols/data_types.h"

#include <dwarf.h>

namespace perfx {

std::optional<uint64_t> fixed_address_of(Dwarf_Die variable) {
    Dwarf_Attribute location, indexed;
    Dwarf_Block block;
    // libdw keeps each expression that it parses, so the first byte is looked at here.
    if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
        dwarf_formblock(&location, &block) != 0 || block.length == 0 ||
        (block.data[0] != DW_OP_addr && block.data[0] != DW_OP_addrx &&
         block.data[0] != DW_OP_GNU_addr_index))
        return std::nullopt;
    Dwarf_Op* steps = nullptr;
    size_t count = 0;
    if (dwarf_getlocation(&location, &steps, &count) != 0 || count == 0)
        return std::nullopt;
    Dwarf_Addr address = steps[0].number;
    if (steps[0].atom != DW_OP_addr && (dwarf_getlocation_attr(&location, steps, &indexed) != 0 ||
                                        dwarf_formaddr(&indexed, &address) != 0))
        return std::nullopt;
    // Clang merges small variables into one block.
    if (count == 2 && steps[1].atom == DW_OP_plus_uconst)
        return address + steps[1].number;
    return count == 1 ? std::optional(address) : std::nullopt;
}

namespace {

constexpr unsigned most_depth = 64;

struct TypeSearch {
    std::string_view name;
    // Its whole name, or only the end of it.
    std::optional<Dwarf_Die> exact = {}, partial = {};

    // `prefix` is the scope's name with "::".
    void look_in(Dwarf_Die scope, const std::string& prefix, unsigned depth) {
        Dwarf_Die die;
        for (int end = dwarf_child(&scope, &die); end == 0 && !exact && depth < most_depth;
             end = dwarf_siblingof(&die, &die)) {
            const int tag = dwarf_tag(&die);
            if (tag != DW_TAG_namespace && tag != DW_TAG_typedef && !is_record_tag(tag))
                continue;
            const char* own = dwarf_diename(&die);
            if (own != nullptr && tag != DW_TAG_namespace && name.ends_with(own) &&
                !dwarf_hasattr(&die, DW_AT_declaration))
                consider(die, prefix + own);
            // A struct's members are many, so they are read only if the name leads there.
            if (tag == DW_TAG_namespace ||
                (own != nullptr && name.find(std::string(own) + "::") != std::string_view::npos))
                look_in(die, own != nullptr ? prefix + own + "::" : prefix, depth + 1);
        }
    }

    void consider(Dwarf_Die type, const std::string& whole) {
        // `typedef struct queue queue` says nothing in a unit that lacks the struct.
        const auto found = unqualified(type);
        if (!found)
            return;
        Dwarf_Die plain = *found;
        const char* target = dwarf_diename(&plain);
        if (dwarf_hasattr(&plain, DW_AT_declaration) && !dwarf_hasattr(&plain, DW_AT_signature) &&
            (target == nullptr || name.ends_with(target)))
            return;
        if (whole == name)
            exact = type;
        else if (!partial && whole.ends_with("::" + std::string(name)))
            partial = type;
    }
};

}  // namespace

DataTypes::DataTypes(Dwarf* dwarf, Dwarf* shared, bool big_endian)
    : layout_([this](const std::string& name) { return type_named(name); }, big_endian) {
    for (Dwarf* file : {dwarf, shared}) {
        Dwarf_CU* unit = nullptr;
        Dwarf_Die die;
        while (file != nullptr &&
               dwarf_get_units(file, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
            // The DIE of a unit of unknown version is blank.
            if (die.cu != nullptr)
                units_.push_back(die);
        }
    }
}

void DataTypes::add_variables(Dwarf_Die scope, bool in_functions, unsigned depth) {
    Dwarf_Die die;
    for (int end = dwarf_child(&scope, &die); end == 0 && depth < most_depth;
         end = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        if (tag == DW_TAG_variable) {
            if (const auto address = fixed_address_of(die)) {
                const auto [known, is_new] = variables_.emplace(*address, die);
                // One of no size shares its address with the next.
                const auto type = is_new ? std::nullopt : type_die_of(known->second);
                if (type && layout_.size_of(*type).value_or(0) == 0)
                    known->second = die;
            }
        } else if (tag == DW_TAG_namespace ||
                   (in_functions && (tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block))) {
            add_variables(die, in_functions, depth + 1);
        }
    }
}

std::optional<Dwarf_Die> DataTypes::variable_at(uint64_t address) {
    for (; !variables_.contains(address); units_read_++) {
        if (units_read_ == 2 * units_.size())
            return std::nullopt;
        add_variables(units_[units_read_ % units_.size()], units_read_ >= units_.size(), 0);
    }
    return variables_.at(address);
}

std::optional<Dwarf_Die> DataTypes::type_named(const std::string& name) {
    if (const auto known = types_.find(name); known != types_.end())
        return known->second;
    TypeSearch search = {name};
    for (size_t i = 0; i < units_.size() && !search.exact; i++)
        search.look_in(units_[i], "", 0);
    return types_[name] = search.exact ? search.exact : search.partial;
}

std::optional<DataField> DataTypes::field_of_variable(uint64_t address, uint64_t offset) {
    const auto variable = variable_at(address);
    const auto type = variable ? type_die_of(*variable) : std::nullopt;
    return type ? layout_.field_at(*type, offset) : std::nullopt;
}

std::optional<uint64_t> DataTypes::size_of_type(const std::string& name) {
    const auto type = type_named(name);
    return type ? layout_.size_of(*type) : std::nullopt;
}

std::optional<DataField> DataTypes::field_of_type(const std::string& name, uint64_t offset) {
    const auto type = type_named(name);
    return type ? layout_.field_at(*type, offset) : std::nullopt;
}

}  // namespace perfx
