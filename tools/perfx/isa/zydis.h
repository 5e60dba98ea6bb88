// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <Zydis/Zydis.h>
#include <span>

#include "base/bytes.h"

namespace perfx::isa {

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
