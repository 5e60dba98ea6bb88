// SPDX-License-Identifier: GPL-2.0
#include "symbols/types/program_facts.h"

namespace perfx {

const Symbol* ProgramFacts::symbol_at(uint64_t address) const {
    const std::optional<uint64_t> symbol_address = layout.symbol_address_of(address);
    return symbol_address ? object.find(*symbol_address) : nullptr;
}

std::string_view ProgramFacts::name_at(uint64_t address) const {
    const Symbol* symbol = symbol_at(address);
    return symbol != nullptr ? symbol->name.substr(0, symbol->name.find('@')) : "";
}

std::optional<TypedVariable> ProgramFacts::holder_among(
    const std::vector<PlacedVariable>& variables, uint64_t address) {
    for (const PlacedVariable& variable : variables) {
        if (const DataType& type = types.of_thing(variable.die);
            address - variable.start < type.size)
            return TypedVariable{&type, variable.start};
    }
    return std::nullopt;
}

const DataType* ProgramFacts::type_of_import(std::string_view name) {
    const auto declared = index.declared_variable(name);
    const DataType* type = declared ? &types.of_thing(*declared) : nullptr;
    return type != nullptr && !type->is(DataType::Kind::opaque) ? type : nullptr;
}

std::optional<TypedVariable> ProgramFacts::variable_for(uint64_t code, uint64_t address,
                                                        bool of_thread) {
    if (const auto own = holder_among(index.variables_near(code, address, of_thread), address))
        return own;
    if (const auto any = holder_among(index.variables_near(address, of_thread), address))
        return any;
    // On arm64, compilers give a thread-local variable no location.
    if (const Symbol* own = of_thread ? linkage.thread_symbol_at(address) : nullptr) {
        const auto die = index.unplaced_variable(own->name);
        const DataType& type = types.of(die ? type_die_of(*die) : std::nullopt);
        if (type.size == own->end - own->start)
            return TypedVariable{&type, own->start};
    }
    // A copy relocation gives a library's variable a place in the program, which only declares it.
    const Symbol* symbol = of_thread ? nullptr : symbol_at(address);
    const DataType* type = symbol != nullptr ? type_of_import(symbol->name) : nullptr;
    const auto start = type != nullptr ? layout.address_of(symbol->start) : std::nullopt;
    if (!start || !type->covers(address - *start))
        return std::nullopt;
    return TypedVariable{type, *start};
}

const DataType* ProgramFacts::type_of(const Symbol& variable) {
    const std::optional<uint64_t> address = layout.address_of(variable.start);
    if (!address)
        return nullptr;
    auto found = holder_among(index.variables_near(*address, false), *address);
    if (const DataType* declared = found ? nullptr : type_of_import(variable.name))
        return declared;
    if (!found)
        found = holder_among(index.static_variables_at(*address), *address);
    return found && found->start == *address ? found->type : nullptr;
}

}  // namespace perfx
