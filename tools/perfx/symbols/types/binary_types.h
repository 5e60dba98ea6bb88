// SPDX-License-Identifier: GPL-2.0
// The types that one binary's instructions access, and those of its variables.
//
// DWARF says which registers and stack slots hold which variables, but optimized code reaches most
// data through temporaries that it does not list. So each function that is asked about is analysed
// once, as a whole, and its answers are kept:
//
//   dwarf_index.h      finds the function, the global variables and the definitions of structs
//   type_table.h       makes plain values (data_type.h) of the types
//   function_facts.h   lists where the function's variables are
//   function_code.h    cuts its code into blocks
//   type_flow.h        follows what each register holds (held_value.h) to each access
//   spill_types.h      then types the stack slots that are no variable's
#pragma once

#include <memory>

#include "symbols/symbols.h"
#include "symbols/types/typed_access.h"

namespace perfx {

// What a sample's address says of the instruction that made its access.
enum class SampledAt : uint8_t {
    access,
    // The same, but an x86 CPU runs a comparison and a jump as one, and may name the jump.
    access_or_fused_jump,
    // An x86 watchpoint traps when the access is over.
    after_access,
};

// Which of an instruction's two accesses is meant.
enum class AccessDirection : uint8_t { any, load, store };

// Any thread may call any method, but each takes the binary's lock. Every result lives as long as
// this object, and none depends on the order of the calls.
class BinaryTypes {
public:
    // Null if the object has no DWARF that can be read, or is for neither x86-64 nor arm64.
    static std::shared_ptr<BinaryTypes> of(const Object& object, uint32_t binary_number);
    virtual ~BinaryTypes() = default;

    virtual const TypedAccess& at_instruction(uint64_t symbol_address, SampledAt sampled,
                                              AccessDirection direction) = 0;
    // Null if DWARF does not have it.
    virtual const DataType* type_of(const Symbol& variable) = 0;
    // `place` is in a type from type_of().
    virtual const TypedAccess& at_data(const TypeOffset& place, unsigned width) = 0;
    // What a typedef that is outside all classes and namespaces stands for, or null.
    virtual const DataType* typedef_named(const std::string& name) = 0;
};

}  // namespace perfx
