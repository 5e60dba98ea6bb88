// SPDX-License-Identifier: GPL-2.0
// Weighs what DWARF says of a register against what the data flow has found.
//
// A register often holds several variables at once: a pointer to a struct, and an inlined
// function's pointer to one of its members. The outermost type wins, since it names the field.
// Where the two do not fit together the program has made a cast, and then DWARF's variable wins.
#pragma once

#include <span>

#include "symbols/types/function_facts.h"
#include "symbols/types/held_value.h"

namespace perfx {

using Claims = std::span<const VariablePlace* const>;

// All the claims are about the register that holds `value`.
HeldValue with_claims(const HeldValue& value, Claims claims);

// The same for a value that has just been read from memory, which was declared to hold a pointer to
// `declared`. That can be null.
HeldValue with_declared_type(const HeldValue& value, const DataType* declared);

}  // namespace perfx
