// SPDX-License-Identifier: GPL-2.0
// What the analysis of a function needs to know of the rest of its binary.
#pragma once

#include "symbols/types/held_value.h"
#include "symbols/types/linkage.h"
#include "symbols/types/type_table.h"

namespace perfx {

struct TypedVariable {
    const DataType* type;
    uint64_t start;
};

// One thread at a time may use it.
struct ProgramFacts {
    // Keeps the references. `linked` is as for Linkage.
    ProgramFacts(const Object& its_object, const DebugInfo& debug, std::unique_ptr<DwarfFile> file,
                 ElfPointer linked, Architecture its_architecture)
        : object(its_object),
          layout(debug.layout()),
          architecture(its_architecture),
          index(std::move(file), debug),
          linkage(std::move(linked), debug.file(), its_architecture) {}

    // The variable that holds an ELF address, or a thread-local offset, for the code at `code`.
    std::optional<TypedVariable> variable_for(uint64_t code, uint64_t address, bool of_thread);
    // The type of the variable that has this symbol, or null.
    const DataType* type_of(const Symbol& variable);
    // The same for a variable of another binary.
    const DataType* type_of_import(std::string_view name);
    // The name of the symbol at an ELF address, with no "@plt". It is empty if there is none.
    std::string_view name_at(uint64_t address) const;

    const Object& object;
    const Layout& layout;
    const Architecture architecture;
    DwarfIndex index;
    TypeTable types{index};
    const Linkage linkage;

private:
    const Symbol* symbol_at(uint64_t address) const;
    std::optional<TypedVariable> holder_among(const std::vector<PlacedVariable>& variables,
                                              uint64_t address);
};

}  // namespace perfx
