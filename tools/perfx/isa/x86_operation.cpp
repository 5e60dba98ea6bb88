// SPDX-License-Identifier: GPL-2.0
#include <bit>

#include "isa/effects.h"
#include "isa/zydis.h"

namespace perfx::isa {
namespace {

// Vector and segment registers are no inputs.
std::optional<Input> x86_input(const ZydisDecodedOperand& operand) {
    using enum Input::Source;
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return Input{.number = operand.imm.value.s};
    if (operand.size == 0 || operand.size > 64)
        return std::nullopt;
    const auto bits = static_cast<uint8_t>(operand.size);
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY)
        return Input{.source = in_memory, .bits = bits};
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
        dwarf_number(operand.reg.value) == no_register)
        return std::nullopt;
    const bool is_high =
        operand.reg.value >= ZYDIS_REGISTER_AH && operand.reg.value <= ZYDIS_REGISTER_BH;
    return Input{in_register, dwarf_number(operand.reg.value), is_high ? uint8_t{8} : uint8_t{0},
                 bits};
}

// The condition is in the opcode's low four bits, and its lowest negates it.
uint16_t x86_condition(const ZydisDecodedInstruction& jump) {
    constexpr unsigned parity = 5;
    const unsigned group = jump.opcode >> 4, test = jump.opcode >> 1 & 7;
    if ((group != 7 && group != 8) || test == parity)
        return 0;
    return flags_with_which(
        [&](bool n, bool z, bool c, bool v) {
            return std::array{v, c, z, c || z, n, false, n != v, z || n != v}[test];
        },
        (jump.opcode & 1) != 0);
}

Operation::Kind x86_arithmetic(ZydisMnemonic mnemonic) {
    using enum Operation::Kind;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_INC:
        return add;
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_DEC:
    case ZYDIS_MNEMONIC_CMP:
        return subtract;
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_TEST:
        return bit_and;
    case ZYDIS_MNEMONIC_OR:
        return bit_or;
    case ZYDIS_MNEMONIC_XOR:
        return bit_xor;
    default:
        return other;
    }
}

void set_x86_address(const ZydisResult& decoded, const Instruction& lea, Operation& operation) {
    const ZydisDecodedOperandMem& memory = decoded.operands[1].mem;
    operation.kind = Operation::Kind::move;
    if (lea.reference) {
        operation.first = {.number = static_cast<int64_t>(*lea.reference)};
        return;
    }
    operation.first = {.source = Input::Source::address};
    operation.address = {
        .displacement = memory.disp.value,
        .base = dwarf_number(memory.base),
        .index = dwarf_number(memory.index),
        .shift = static_cast<uint8_t>(std::countr_zero(std::max<unsigned>(memory.scale, 1))),
        .address_bits = decoded.instruction.address_width};
}

void set_x86_shift(ZydisMnemonic mnemonic, Input value, Input count, Operation& operation) {
    const auto amount = static_cast<uint8_t>(count.number & (value.bits == 64 ? 63 : 31));
    if (count.source != Input::Source::number || amount >= value.bits)
        return;
    operation.kind = Operation::Kind::move;
    if (mnemonic == ZYDIS_MNEMONIC_SHL) {
        value.shift = amount;
    } else {
        value.low += amount;
        value.bits -= amount;
        value.is_signed = mnemonic == ZYDIS_MNEMONIC_SAR;
    }
    operation.first = value;
}

// `to` is the first operand, which most instructions both read and write.
void set_x86_inputs(const ZydisResult& decoded, const Input& to, const Input& from,
                    Operation& operation) {
    const ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        operation.kind = Operation::Kind::move;
        operation.first = from;
        operation.first.is_signed =
            mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_MOVZX;
        return;
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SAR:
        return set_x86_shift(mnemonic, to, from, operation);
    case ZYDIS_MNEMONIC_IMUL:
        if (decoded.instruction.operand_count_visible < 2)
            return;
        operation.kind = Operation::Kind::multiply;
        operation.first = from;
        operation.second = decoded.instruction.operand_count_visible == 3
                               ? Input{.number = decoded.operands[2].imm.value.s}
                               : to;
        return;
    default:
        operation.kind = x86_arithmetic(mnemonic);
        if (operation.kind == Operation::Kind::other)
            return;
        operation.first = to;
        operation.second = from;
        operation.flags = mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC
                              ? Operation::Flags::set_but_carry
                              : Operation::Flags::set;
        // This is the usual way to clear a register, whatever it held.
        if (mnemonic == ZYDIS_MNEMONIC_XOR && to.source == Input::Source::in_register &&
            to.which == from.which && to.low == from.low)
            operation.first = operation.second = {};
    }
}

}  // namespace

Operation x86_operation(Bytes code, const Instruction& instruction) {
    ZydisResult decoded;
    Operation operation;
    if (!decoded.decode(code))
        return operation;
    constexpr ZydisAccessedFlagsMask four =
        ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF;
    if (const ZydisAccessedFlags* flags = decoded.instruction.cpu_flags;
        flags != nullptr &&
        ((flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & four) != 0)
        operation.flags = Operation::Flags::unknown;
    if (instruction.flow == Flow::conditional_jump)
        operation.taken_with = x86_condition(decoded.instruction);

    const ZydisDecodedOperand& first = decoded.operands[0];
    const std::optional<Input> to =
        decoded.instruction.operand_count >= 2 ? x86_input(first) : std::nullopt;
    if (!to || instruction.flow == Flow::conditional_jump || instruction.flow == Flow::ret)
        return operation;
    const ZydisMnemonic mnemonic = decoded.instruction.mnemonic;
    // An indirect branch moves its operand to the instruction pointer.
    if (instruction.flow != Flow::ordinary) {
        if (!instruction.target) {
            operation.kind = Operation::Kind::move;
            operation.first = *to;
        }
        return operation;
    }

    if (instruction.operands[0].kind == MemoryOperand::Kind::bit_string &&
        mnemonic != ZYDIS_MNEMONIC_XLAT) {
        operation.second = x86_input(decoded.operands[1]).value_or(Input());
        operation.second.is_signed = true;
        return operation;
    }
    if (mnemonic == ZYDIS_MNEMONIC_LEA)
        set_x86_address(decoded, instruction, operation);
    else if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC)
        set_x86_inputs(decoded, *to, {.number = 1}, operation);
    else if (const std::optional<Input> from = x86_input(decoded.operands[1]))
        set_x86_inputs(decoded, *to, *from, operation);
    if (operation.kind == Operation::Kind::other)
        return operation;
    operation.bits = to->bits;
    if ((first.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
        operation.to_memory = to->source == Input::Source::in_memory;
        // A narrower result keeps the rest of its register.
        operation.result = to->bits >= 32 ? to->which : no_register;
    }
    return operation;
}

}  // namespace perfx::isa
