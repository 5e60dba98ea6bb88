// SPDX-License-Identifier: GPL-2.0
// Data flow over a function's blocks, until what each register and stack slot holds is stable.
//
// A block starts with what all paths to it agree on. flow_machine.h then runs its instructions. The
// targets of jump tables are not known, so a block that nothing else leads to starts with what all
// the function's indirect jumps have in common. A last run over each block types its accesses.
#pragma once

#include "symbols/types/flow_machine.h"

namespace perfx {

// One for each access of each step, in their order.
std::vector<FlowAccess> find_accesses(const FunctionCode& code, const FunctionFacts& facts,
                                      ProgramFacts& program);

}  // namespace perfx
