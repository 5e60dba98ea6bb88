// SPDX-License-Identifier: GPL-2.0
// The type and the field that an access touches.
#pragma once

#include "symbols/types/data_type.h"

namespace perfx {

// How an access was typed, or why it was not.
enum class Typing : uint8_t {
    by_code,
    by_address,
    // It pushes, pops, calls or returns, or it saves or restores a register for the caller.
    stack_operation,
    stack_canary,

    no_symbol,
    no_dwarf,
    no_code,
    no_access,
    no_variable,
    // It is a stack slot that DWARF gives to no variable.
    stack_temporary,
    conflict,
    // There is a type, but the offset, the stride or the width does not fit it.
    bad_offset,
    count,
};

constexpr bool is_typed(Typing typing) {
    return typing <= Typing::stack_canary;
}

struct TypedAccess {
    Typing typing = Typing::no_symbol;
    // Unless the typing is by code or by address, its type is null and the rest is empty.
    TypeOffset place = {};
    TypeField field = {};
    // The Binary::number of the binary whose DWARF has the type.
    uint32_t binary = 0;
};

// The one TypedAccess for a typing that has no type.
const TypedAccess& access_without_type(Typing typing);

}  // namespace perfx
