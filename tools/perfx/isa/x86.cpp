// SPDX-License-Identifier: GPL-2.0
// Decodes x86-64 with Zydis.
#include "isa/effects.h"
#include "isa/zydis.h"

namespace perfx::isa {
namespace {

constexpr Register rax = 0, rbp = 6, rsp = 7;

Flow x86_flow(const ZydisDecodedInstruction& instruction) {
    switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return Flow::call;
    case ZYDIS_MNEMONIC_JMP:
        return Flow::jump;
    case ZYDIS_MNEMONIC_RET:
        return Flow::ret;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        return Flow::trap;
    case ZYDIS_MNEMONIC_XEND:
        return Flow::ordinary;
    default:
        return instruction.meta.category == ZYDIS_CATEGORY_COND_BR ? Flow::conditional_jump
                                                                   : Flow::ordinary;
    }
}

bool is_x86_hint(const ZydisDecodedInstruction& instruction) {
    switch (instruction.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLDEMOTE:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
        return true;
    default:
        return instruction.mnemonic == ZYDIS_MNEMONIC_CLFLUSH ||
               instruction.meta.isa_ext == ZYDIS_ISA_EXT_MPX ||
               instruction.meta.isa_set == ZYDIS_ISA_SET_AVX512PF_512;
    }
}

MemoryOperand::Kind x86_kind(const ZydisResult& decoded, const ZydisDecodedOperand& operand) {
    using enum MemoryOperand::Kind;
    const ZydisDecodedInstruction& instruction = decoded.instruction;
    if (operand.mem.type == ZYDIS_MEMOP_TYPE_VSIB)
        return gather;
    if (operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
        (dwarf_number(operand.mem.base) == rsp || instruction.mnemonic == ZYDIS_MNEMONIC_LEAVE))
        return stack;
    if (instruction.meta.category == ZYDIS_CATEGORY_STRINGOP ||
        instruction.meta.category == ZYDIS_CATEGORY_IOSTRINGOP)
        return string;
    switch (instruction.mnemonic) {
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_BTC:
    case ZYDIS_MNEMONIC_BTR:
    case ZYDIS_MNEMONIC_BTS:
        return decoded.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER ? bit_string : plain;
    case ZYDIS_MNEMONIC_XLAT:
        return bit_string;
    case ZYDIS_MNEMONIC_MASKMOVQ:
    case ZYDIS_MNEMONIC_MASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVDQU:
    case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD:
    case ZYDIS_MNEMONIC_VPMASKMOVD:
    case ZYDIS_MNEMONIC_VPMASKMOVQ:
        return masked;
    default:
        return instruction.avx.mask.reg > ZYDIS_REGISTER_K0 ? masked : plain;
    }
}

MemoryOperand x86_access(const ZydisResult& decoded, const ZydisDecodedOperand& operand) {
    const ZydisDecodedInstruction& instruction = decoded.instruction;
    MemoryOperand access = {
        .displacement = operand.mem.disp.value,
        .width = static_cast<uint16_t>(operand.size / 8),
        .base = dwarf_number(operand.mem.base),
        .index = dwarf_number(operand.mem.index),
        .shift = static_cast<uint8_t>(std::countr_zero(std::max<unsigned>(operand.mem.scale, 1))),
        .address_bits = instruction.address_width,
        .kind = x86_kind(decoded, operand),
        .reads = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
        .writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0,
        .atomic = (instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 ||
                  instruction.mnemonic == ZYDIS_MNEMONIC_XCHG};
    if (operand.mem.segment == ZYDIS_REGISTER_FS)
        access.segment = MemoryOperand::Segment::fs;
    else if (operand.mem.segment == ZYDIS_REGISTER_GS)
        access.segment = MemoryOperand::Segment::gs;

    if (access.kind == MemoryOperand::Kind::stack) {
        access.address_bits = 64;
        access.displacement = access.writes ? -int64_t{access.width} : 0;
        if (access.base == rsp)
            access.writeback = access.writes ? -access.width : access.width;
    } else if (instruction.mnemonic == ZYDIS_MNEMONIC_POP && access.base == rsp) {
        // The destination's address is computed after the pop.
        access.displacement += access.width;
    }
    return access;
}

Register whole_register(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.size == 64
               ? dwarf_number(operand.reg.value)
               : no_register;
}

// Returns the base of an operand that is only a base and a displacement.
Register lone_base(const ZydisDecodedOperand& operand) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.index != ZYDIS_REGISTER_NONE ||
        operand.mem.base < ZYDIS_REGISTER_RAX || operand.mem.segment == ZYDIS_REGISTER_FS ||
        operand.mem.segment == ZYDIS_REGISTER_GS)
        return no_register;
    return dwarf_number(operand.mem.base);
}

void add_x86_effects(const ZydisResult& decoded, Effects& effects) {
    using enum Effect::Kind;
    if (decoded.instruction.operand_width != 64 || decoded.instruction.operand_count < 2)
        return;
    const ZydisDecodedOperand &to = decoded.operands[0], &from = decoded.operands[1];
    const Register first = whole_register(to), second = whole_register(from);
    switch (decoded.instruction.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        effects.add(
            {push, decoded.instruction.operand_count_visible > 0 ? first : no_register, rsp, -8});
        effects.add({add, rsp, rsp, -8});
        // A push of a dead register is a short way to align the stack.
        effects.read &= ~bit_of(first);
        break;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        effects.add({add, rsp, rsp, 8});
        if (decoded.instruction.operand_count_visible > 0)
            effects.add({load, first, rsp, 0});
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        effects.add({add, rsp, rbp, 8});
        effects.add({load, rbp, rbp, 0});
        break;
    case ZYDIS_MNEMONIC_ADD:
        if (from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            effects.add({add, first, first, from.imm.value.s});
        break;
    case ZYDIS_MNEMONIC_SUB:
        if (from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            effects.add({add, first, first, -from.imm.value.s});
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (lone_base(from) != no_register)
            effects.add({add, first, lone_base(from), from.mem.disp.value});
        break;
    case ZYDIS_MNEMONIC_MOV:
        if (first != no_register && second != no_register)
            effects.add({add, first, second});
        else if (lone_base(from) != no_register)
            effects.add({load, first, lone_base(from), from.mem.disp.value});
        else if (lone_base(to) != no_register)
            effects.add({store, second, lone_base(to), to.mem.disp.value});
        break;
    default:
        break;
    }
}

uint32_t x86_inputs(const ZydisResult& decoded) {
    uint32_t read = 0;
    if (is_x86_hint(decoded.instruction))
        return read;
    for (const ZydisDecodedOperand& operand : decoded.all()) {
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
            read |=
                bit_of(dwarf_number(operand.mem.base)) | bit_of(dwarf_number(operand.mem.index));
        else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
                 (operand.actions & ZYDIS_OPERAND_ACTION_READ) != 0)
            read |= bit_of(dwarf_number(operand.reg.value));
    }
    return read;
}

}  // namespace

Register dwarf_number(ZydisRegister name) {
    static constexpr std::array<Register, 8> first_eight = {0, 2, 1, 3, 7, 6, 4, 5};
    if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15)
        return no_register;
    if (name < ZYDIS_REGISTER_RAX)
        name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    const auto encoding = static_cast<Register>(name - ZYDIS_REGISTER_RAX);
    return encoding < first_eight.size() ? first_eight[encoding] : encoding;
}

bool ZydisResult::decode(Bytes code) {
    static const ZydisDecoder decoder = [] {
        ZydisDecoder made;
        ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        return made;
    }();
    // Zydis also knows the Xeon Phi coprocessor's encodings, which no x86-64 CPU takes.
    return !code.empty() &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction,
                                               operands)) &&
           instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNC &&
           instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNCE &&
           instruction.meta.isa_ext != ZYDIS_ISA_EXT_KNCV;
}

std::optional<Instruction> decode_x86(Bytes code, uint64_t address, Effects* effects) {
    ZydisResult decoded;
    if (!decoded.decode(code))
        return std::nullopt;
    const ZydisDecodedInstruction& instruction = decoded.instruction;
    Instruction result;
    result.length = instruction.length;
    result.flow = x86_flow(instruction);
    result.repeated = (instruction.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE |
                                                 ZYDIS_ATTRIB_HAS_REPNE)) != 0;
    const uint64_t next = address + instruction.length;
    const bool accesses = !is_x86_hint(instruction) && result.flow != Flow::trap;

    for (const ZydisDecodedOperand& operand : decoded.all()) {
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0)
                result.written |= bit_of(dwarf_number(operand.reg.value));
        } else if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            if (operand.imm.is_relative)
                result.target = next + operand.imm.value.u;
        } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
            MemoryOperand access = x86_access(decoded, operand);
            if (operand.mem.base == ZYDIS_REGISTER_RIP || operand.mem.base == ZYDIS_REGISTER_EIP) {
                const uint64_t whole = next + static_cast<uint64_t>(access.displacement);
                const uint64_t cut = access.address_bits == 32 ? whole & UINT32_MAX : whole;
                result.reference = cut;
                access.displacement = static_cast<int64_t>(cut);
                access.pc_relative = true;
            }
            if (access.kind == MemoryOperand::Kind::string)
                result.written |= bit_of(access.base);
            if (accesses && (access.reads || access.writes) &&
                operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
                result.operand_count < result.operands.size())
                result.operands[result.operand_count++] = access;
        }
    }
    // The kernel's result arrives there.
    if (instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
        instruction.mnemonic == ZYDIS_MNEMONIC_INT)
        result.written |= bit_of(rax);
    if (effects != nullptr) {
        effects->read = x86_inputs(decoded);
        add_x86_effects(decoded, *effects);
    }
    return result;
}

}  // namespace perfx::isa
