// SPDX-License-Identifier: GPL-2.0
// Types for the stack slots that DWARF gives to no variable.
//
// The compiler spills registers there. Such a store has the type of the value that it stores: that
// of the variable in the register, or of the field that the register was just loaded from. A load
// has the type that all the function's stores to its slot agree on, or else that of the pointer
// that the data flow has found there.
#pragma once

#include "symbols/types/flow_machine.h"

namespace perfx {

// `found` has one item for each access of each step, and its stack temporaries get their types.
void type_spills(const FunctionCode& code, const FunctionFacts& facts,
                 std::vector<FlowAccess>& found);

}  // namespace perfx
