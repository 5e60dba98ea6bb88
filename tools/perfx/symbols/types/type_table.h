// SPDX-License-Identifier: GPL-2.0
// From the DIEs of types to DataTypes.
#pragma once

#include <deque>

#include "symbols/types/data_type.h"
#include "symbols/types/dwarf_index.h"

namespace perfx {

// A type is made with all that lies inside it. What its pointers lead to is made only when that is
// asked for. One thread at a time may use it.
class TypeTable {
public:
    // Keeps the reference.
    explicit TypeTable(DwarfIndex& index) : index_(index) {}

    // With no DIE, it is void.
    const DataType& of(const std::optional<Dwarf_Die>& type);
    // The type of a variable, or that which a function returns.
    const DataType& of_thing(Dwarf_Die thing) { return of(type_die_of(thing)); }
    // What a pointer or a reference leads to. It is void for any other type.
    const DataType& target_of(const DataType& pointer);
    // DWARF need not have this type, and target_of() does not know it.
    const DataType& pointer_to(const DataType& target);
    // What a function of this type returns. It is void for any other type.
    const DataType& result_of(const DataType& function);

private:
    // The DIE that has a type's layout, and the one that has its name.
    struct Peeled {
        std::optional<Dwarf_Die> plain, named;
    };

    Peeled peel(std::optional<Dwarf_Die> type);
    std::string name_of(const std::optional<Dwarf_Die>& type, unsigned depth);
    const DataType& make(Dwarf_Die plain, Dwarf_Die named);
    DataType array_of(Dwarf_Die array);
    void add_members(Dwarf_Die record, DataType& made, unsigned depth);
    void open_storage(Dwarf_Die record, DataType& made);
    void open_vector(Dwarf_Die record, DataType& made);
    const DataType& pointer_to_elements(Dwarf_Die typed);
    const DataType& inner_type(const DataType& outer, bool is_wanted);

    DwarfIndex& index_;
    const DataType void_ = {.name = "void", .members = {}};
    std::deque<DataType> types_;
    // By where the DIE lies. A type that is being made is void, so none can hold itself.
    std::unordered_map<const void*, const DataType*> by_die_;
    // Of pointers and functions.
    std::unordered_map<const DataType*, Dwarf_Die> dies_;
    std::unordered_map<const DataType*, DataType> pointers_;
    // The pointers to a vector's elements, and the arrays that they lead to once those are made.
    std::unordered_map<const DataType*, const DataType*> elements_;
    unsigned nesting_ = 0;
};

}  // namespace perfx
