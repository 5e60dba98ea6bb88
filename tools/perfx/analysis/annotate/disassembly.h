// SPDX-License-Identifier: GPL-2.0
// A function's bytes as instructions, with names for the code and data that they refer to.
#pragma once

#include "analysis/session/session.h"
#include "isa/isa.h"
#include "symbols/code.h"

namespace perfx {

struct ListedInstruction {
    // Where it leads, or the data that it names.
    struct Referent {
        // A module's file does not know the address of what is outside the section.
        std::optional<uint64_t> address;
        // "main+0x24", or empty if nothing has a name there.
        std::string name;
        // It is the target of a branch, or what arm64's adr computes, and so ends the operands.
        bool is_operand = false;
    };

    // This counts from the function's start, and the address is as in MachineCode.
    uint64_t offset = 0;
    uint64_t address = 0;
    std::string bytes;
    isa::Flow flow = isa::Flow::ordinary;
    std::string mnemonic;
    // If the referent is an operand, these end just before it.
    std::string operands;
    std::optional<Referent> referent;
    // The offset that it jumps to, if that is in the same function.
    std::optional<uint64_t> jumps_to;
    bool is_jumped_to = false;

    // As objdump has them: "1170 <main+0x24>" or "0x2ea9(%rip),%rax        # 4020 <x>".
    std::string whole_operands() const;
    // The same with offsets and names in place of addresses: "24" or "0x2ea9(%rip),%rax  # x".
    std::string brief_operands() const;
};

std::vector<ListedInstruction> disassemble_function(const Session& session, const Binary& binary,
                                                    const MachineCode& code,
                                                    Architecture architecture, isa::Syntax syntax);

}  // namespace perfx
