// SPDX-License-Identifier: GPL-2.0
// What DWARF says of one function: its code, where its variables are, and whom it calls.
#pragma once

#include "isa/isa.h"
#include "symbols/types/type_table.h"

namespace perfx {

// Where a variable, or a piece of one, is while the code from `start` up to `end` runs. Inlined
// functions' variables and parameters are among them. An empty range holds for a moment between
// two instructions.
struct VariablePlace {
    // This stands for the canonical frame address in place of a register.
    static constexpr isa::Register frame_address = isa::register_count;

    uint64_t start = 0;
    uint64_t end = 0;
    // The register plus the offset is the address of an object of `type`.
    isa::Register base = isa::no_register;
    uint64_t offset = 0;
    const DataType* type = nullptr;
    // If that object is the variable itself, these bytes of it are there. If the variable points
    // to it, `size` is 0.
    uint64_t first = 0;
    uint64_t size = 0;
};

struct FunctionFacts {
    // The first has the entry point.
    std::vector<CodeRange> ranges;
    // Outer scopes come before inner ones.
    std::vector<VariablePlace> places;
    // The scalars and pointers that are in registers. Here `type` is the variable's own.
    std::vector<VariablePlace> words;
    // The functions that are called, by the return address.
    std::unordered_map<uint64_t, Dwarf_Die> callees;
};

FunctionFacts read_function_facts(Dwarf_Die function, TypeTable& types);

// What a pointer at that offset leads to. It is null if there is none, or if a union has several
// that disagree.
const DataType* target_at(const DataType& holder, uint64_t offset, TypeTable& types);

}  // namespace perfx
