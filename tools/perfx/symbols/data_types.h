// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <unordered_map>

#include "symbols/type_layout.h"

namespace perfx {

// Nothing for a variable on the stack, in a register or of one thread.
std::optional<uint64_t> fixed_address_of(Dwarf_Die variable);

// The variables and named types in one file's DWARF. Nothing indexes them, and a kernel has
// millions, so units are read only until the answer turns up.
class DataTypes {
public:
    // `shared` is the part that dwz moved out, or null.
    DataTypes(Dwarf* dwarf, Dwarf* shared, bool big_endian);

    std::optional<DataField> field_of_variable(uint64_t address, uint64_t offset);
    std::optional<uint64_t> size_of_type(const std::string& name);
    std::optional<DataField> field_of_type(const std::string& name, uint64_t offset);

private:
    std::optional<Dwarf_Die> variable_at(uint64_t address);
    void add_variables(Dwarf_Die scope, bool in_functions, unsigned depth);
    std::optional<Dwarf_Die> type_named(const std::string& name);

    std::vector<Dwarf_Die> units_;
    // The units are read twice: for what is outside functions, and then for the rest.
    size_t units_read_ = 0;
    std::unordered_map<uint64_t, Dwarf_Die> variables_;
    std::unordered_map<std::string, std::optional<Dwarf_Die>> types_;
    TypeLayout layout_;
};

}  // namespace perfx
