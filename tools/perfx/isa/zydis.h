// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <Zydis/Zydis.h>
#include <span>

#include "isa/isa.h"

namespace perfx::isa {

// Any part of a general register has the number of the whole. The others have none.
Register dwarf_number(ZydisRegister name);

// This is an x86-64 instruction as Zydis gives it.
struct ZydisResult {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    bool decode(Bytes code);
    std::span<const ZydisDecodedOperand> all() const {
        return {operands, instruction.operand_count};
    }
};

}  // namespace perfx::isa
