// SPDX-License-Identifier: GPL-2.0
// Decodes arm64's flow, memory operands and written registers. The functions follow the groups of
// the chapter "A64 Instruction Set Encoding" in Arm's manual, and use its names for the fields.
#include "isa/effects.h"

namespace perfx::isa {
namespace {

class Arm64Decoder {
public:
    Arm64Decoder(uint32_t word, uint64_t address) : word_(word), address_(address) {
        result.length = 4;
    }

    // Returns false for an unallocated encoding.
    bool decode() {
        const unsigned group = field(28, 25);
        if ((group & 0b0101) == 0b0100)
            return load_or_store();
        if ((group & 0b1110) == 0b1010)
            return branch_or_system();
        if ((group & 0b1110) == 0b1000)
            with_immediate();
        else if ((group & 0b0111) == 0b0101)
            with_registers();
        else if ((group & 0b0111) == 0b0111)
            simd();
        else if (group == 0b0010)
            sve();
        else if (group == 0 && bit(31))
            sme();
        else if (word_ >> 16 == 0)
            result.flow = Flow::trap;
        else
            return false;
        return true;
    }

    Instruction result;
    Effects effects;

private:
    using Kind = MemoryOperand::Kind;
    static constexpr Register sp = 31;

    unsigned field(unsigned high, unsigned low) const {
        return word_ >> low & ((1U << (high - low + 1)) - 1);
    }
    int64_t signed_field(unsigned high, unsigned low) const {
        return static_cast<int32_t>(word_ << (31 - high)) >> (31 - high + low);
    }
    bool bit(unsigned number) const { return (word_ >> number & 1) != 0; }
    bool is(uint32_t mask, uint32_t value) const { return (word_ & mask) == value; }
    uint64_t relative(int64_t offset) const { return address_ + static_cast<uint64_t>(offset); }

    // Number 31 is the stack pointer in some fields, and the zero register in the others.
    Register or_sp(unsigned low) const { return static_cast<Register>(field(low + 4, low)); }
    Register or_zero(unsigned low) const { return or_sp(low) == sp ? no_register : or_sp(low); }
    void write(Register number) { result.written |= bit_of(number); }

    void with_immediate() {
        const unsigned kind = field(25, 23);
        const bool may_be_sp =
            (kind == 2 && !bit(29)) || (kind == 3 && !bit(22)) || (kind == 4 && field(30, 29) != 3);
        const Register to = may_be_sp ? or_sp(0) : or_zero(0);
        write(to);
        if (kind < 2) {
            const int64_t offset = signed_field(23, 5) * 4 + field(30, 29);
            result.reference =
                bit(31) ? relative(offset * 4096) & ~uint64_t{4095} : relative(offset);
        } else if (kind == 2 && bit(31)) {
            const int64_t amount = int64_t{field(21, 10)} << (bit(22) ? 12 : 0);
            effects.add({Effect::Kind::add, to, or_sp(5), bit(30) ? -amount : amount});
        } else if (is(0x7fc00000, 0x52800000)) {  // movz
            effects.add(
                {Effect::Kind::add, to, no_register, int64_t{field(20, 5)} << (bit(21) ? 16 : 0)});
        }
    }

    void with_registers() {
        const bool sets_only_flags =
            is(0x1fe00000, 0x1a400000) || (is(0x3fe00000, 0x3a000000) && field(15, 10) != 0);
        if (sets_only_flags)
            return;
        // The first is add or sub with an extended register, and the second is irg.
        write(is(0x3f200000, 0x0b200000) || is(0xffe0fc00, 0x9ac01000) ? or_sp(0) : or_zero(0));
        if (is(0xffe0ffe0, 0xaa0003e0))  // mov
            effects.add({Effect::Kind::add, or_zero(0), or_zero(16)});
        else if (is(0xbfe0fc00, 0x8b206000))
            effects.add({bit(30) ? Effect::Kind::subtract : Effect::Kind::add, or_sp(0), or_sp(5),
                         0, or_zero(16)});
    }

    // Only conversions, fmov, smov and umov have a general register as their result.
    void simd() {
        const unsigned opcode = field(18, 16);
        if ((is(0x5f20fc00, 0x1e200000) && opcode != 2 && opcode != 3 && opcode != 7) ||
            (is(0x5f200000, 0x1e000000) && opcode < 2) || is(0xbfe0ec00, 0x0e002c00))
            write(or_zero(0));
    }

    void branch(Flow flow, int64_t words) {
        result.flow = flow;
        result.target = relative(words * 4);
    }

    bool branch_or_system() {
        if (is(0x7c000000, 0x14000000))
            branch(bit(31) ? Flow::call : Flow::jump, signed_field(25, 0));
        else if (is(0x7e000000, 0x34000000))
            branch(Flow::conditional_jump, signed_field(23, 5));
        else if (is(0x7e000000, 0x36000000))
            branch(Flow::conditional_jump, signed_field(18, 5));
        else if (is(0xff000000, 0x54000000))
            branch(field(3, 1) == 7 ? Flow::jump : Flow::conditional_jump, signed_field(23, 5));
        else if (is(0xffe00000, 0xd4000000))  // svc, hvc and smc leave their result in x0.
            write(0);
        else if (is(0xff000000, 0xd4000000))
            result.flow = Flow::trap;
        else if (is(0xffc00000, 0xd5000000))
            system();
        else if (!is(0xfe1f0000, 0xd61f0000) || !branch_to_register())
            return false;
        if (result.flow == Flow::call)
            write(link_register);
        return true;
    }

    bool branch_to_register() {
        switch (field(24, 21)) {
        case 0:
        case 8:
            result.flow = Flow::jump;
            return true;
        case 1:
        case 9:
            result.flow = Flow::call;
            return true;
        case 2:
            result.flow = Flow::ret;
            effects.returns_to = bit(11) ? link_register : or_zero(5);
            return true;
        case 4:
        case 5:
            result.flow = Flow::trap;
            return true;
        default:
            return false;
        }
    }

    void system() {
        if (bit(21)) {
            write(or_zero(0));
        } else if (is(0xffffff1f, 0xd503231f) || word_ == 0xd50320ff) {
            // These sign, check or strip the return address, which stays the same address.
            write(link_register);
            effects.add({Effect::Kind::add, link_register, link_register});
        } else if (is(0xffffff3f, 0xd503211f)) {  // pacia1716 and its kin
            write(17);
        } else if (is(0xffffffe0, 0xd50b7420)) {  // dc zva
            access(false, 0).base = or_zero(0);
        }
    }

    MemoryOperand& access(bool loads, unsigned width, int64_t displacement = 0) {
        MemoryOperand& operand = result.operands.at(result.operand_count++);
        operand = {.displacement = displacement,
                   .width = static_cast<uint16_t>(width),
                   .base = or_sp(5),
                   .reads = loads,
                   .writes = !loads};
        return operand;
    }

    void update_atomically(unsigned width) {
        MemoryOperand& operand = access(true, width);
        operand.writes = operand.atomic = true;
    }

    // Makes the displacement an increment of the base, before the access or after it.
    void write_back(MemoryOperand& operand, bool before) {
        operand.writeback = static_cast<int32_t>(operand.displacement);
        if (!before)
            operand.displacement = 0;
        write(operand.base);
        effects.add({Effect::Kind::add, operand.base, operand.base, operand.writeback});
    }

    void transfer(const MemoryOperand& operand, Register value, bool whole, int64_t further = 0) {
        if (operand.reads)
            write(value);
        if (whole && operand.index == no_register)
            effects.add({operand.reads ? Effect::Kind::load : Effect::Kind::store, value,
                         operand.base, operand.displacement + further});
    }

    bool load_or_store() {
        switch (field(29, 28)) {
        case 0:
            return bit(26) ? structures() : exclusive();
        case 1:
            return bit(24) ? newer_access() : literal();
        case 2:
            return pair();
        default:
            return !bit(24) && bit(21) && field(11, 10) != 2 ? atomic_or_signed() : single();
        }
    }

    bool structures() {
        static constexpr std::array<uint8_t, 16> registers = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
        unsigned width = registers[field(15, 12)] * (bit(30) ? 16 : 8);
        if (bit(24)) {
            const unsigned scale = field(15, 14) == 3   ? field(11, 10)
                                   : field(15, 14) == 2 ? 2 + field(10, 10)
                                                        : field(15, 14);
            width = (field(13, 13) * 2 + field(21, 21) + 1) << scale;
        }
        if (bit(31) || width == 0)
            return false;
        MemoryOperand& operand = access(bit(22), width);
        if (bit(23)) {
            operand.writeback_register = or_zero(16);
            operand.writeback = or_zero(16) == no_register ? operand.width : 0;
            write(operand.base);
        }
        return true;
    }

    bool exclusive() {
        if (bit(24))
            return false;
        const unsigned size = 1U << field(31, 30);
        const bool ordered = bit(23), loads = bit(22), second = bit(21);
        if (second && (ordered || !bit(31))) {  // cas and casp
            update_atomically(ordered ? size : size * 8);
            write(or_zero(16));
            if (!ordered && or_sp(16) < 30)
                write(or_sp(16) + 1);
            return true;
        }
        access(loads, second ? size * 2 : size).atomic = !ordered;
        if (loads)
            write(or_zero(0));
        if (loads && second)
            write(or_zero(10));
        if (!loads && !ordered)
            write(or_zero(16));
        return true;
    }

    bool literal() {
        const unsigned opc = field(31, 30);
        const uint64_t address = relative(signed_field(23, 5) * 4);
        result.reference = address;
        if (opc == 3)
            return !bit(26);  // prfm
        MemoryOperand& operand =
            access(true, bit(26) || opc < 2 ? 4U << opc : 4, static_cast<int64_t>(address));
        operand.base = no_register;
        operand.pc_relative = true;
        if (!bit(26))
            write(or_zero(0));
        return true;
    }

    bool newer_access() {
        const unsigned opc = field(23, 22), op2 = field(11, 10);
        if (is(0x3f200c00, 0x19000000)) {  // ldapur and stlur
            transfer(access(opc != 0, 1U << field(31, 30), signed_field(20, 12)), or_zero(0),
                     false);
        } else if (is(0xff200000, 0xd9200000) && op2 == 0) {  // These touch only memory tags.
            if (bit(22))
                write(or_zero(0));
        } else if (is(0xff200000, 0xd9200000)) {  // stg, stzg, st2g and stz2g
            MemoryOperand& operand = access(false, bit(23) ? 32 : 16, signed_field(20, 12) * 16);
            if (op2 != 2)
                write_back(operand, op2 == 3);
        } else if (is(0xfb200c00, 0x19000400)) {
            copy_or_set(opc != 3);
        } else {
            return false;
        }
        return true;
    }

    // Between its three instructions, a copy keeps its registers in a form that the CPU chooses.
    void copy_or_set(bool copies) {
        write(or_zero(5));
        for (unsigned i = 0; i < (copies ? 2 : 1); i++) {
            MemoryOperand& operand = access(i == 1, 0);
            operand.base = or_zero(i * 16);
            operand.kind = Kind::scalable;
            write(operand.base);
        }
    }

    bool pair() {
        const unsigned opc = field(31, 30);
        if (opc == 3)
            return false;
        const bool vector = bit(26), loads = bit(22), tags = !vector && opc == 1 && !loads;
        const unsigned size = vector ? 4U << opc : opc == 2 || tags ? 8 : 4;
        MemoryOperand& operand = access(loads, size * 2, signed_field(21, 15) * (tags ? 16 : size));
        if (bit(23))
            write_back(operand, bit(24));
        if (!vector) {
            transfer(operand, or_zero(0), size == 8);
            transfer(operand, or_zero(10), size == 8, 8);
        }
        return true;
    }

    bool atomic_or_signed() {
        if (bit(26))
            return false;
        const unsigned size = 1U << field(31, 30), operation = field(15, 12);
        if (bit(10)) {  // ldraa and ldrab
            MemoryOperand& operand =
                access(true, 8, (signed_field(22, 22) * 512 + field(20, 12)) * 8);
            if (bit(11))
                write_back(operand, true);
        } else if (operation <= 8) {
            update_atomically(size);
        } else if (operation == 12) {  // ldapr
            access(true, size);
        } else if (operation == 13) {  // ld64b
            access(true, 64);
            result.written |= 0xffU << or_sp(0) & ~bit_of(sp);
        } else if (operation <= 11) {  // st64b and its kin
            access(false, 64);
            write(or_zero(16));
            return true;
        } else {
            return false;
        }
        write(or_zero(0));
        return true;
    }

    bool single() {
        const bool vector = bit(26);
        const unsigned opc = field(23, 22);
        const unsigned scale = field(31, 30) + (vector && bit(23) ? 4 : 0);
        if (scale > 4 || (!vector && scale >= 2 && opc == 3))
            return false;
        if (!vector && scale == 3 && opc == 2)
            return true;  // prfm
        MemoryOperand& operand = access(vector ? bit(22) : opc != 0, 1U << scale);
        if (bit(24)) {
            operand.displacement = int64_t{field(21, 10)} << scale;
        } else if (bit(21)) {
            operand.index = or_zero(16);
            operand.shift = static_cast<uint8_t>(bit(12) ? scale : 0);
            if (!bit(13))
                operand.extend =
                    bit(15) ? MemoryOperand::Extend::signed_32 : MemoryOperand::Extend::unsigned_32;
        } else {
            operand.displacement = signed_field(20, 12);
            if (bit(10))
                write_back(operand, bit(11));
        }
        if (!vector)
            transfer(operand, or_zero(0), scale == 3);
        return true;
    }

    void sve() {
        if (bit(31))
            sve_access();
        else if (is(0xffa0f000, 0x04205000))  // addvl and addpl
            write(or_sp(0));
        // These are rdvl, the counts of elements, cntp, incp and its kin, and lasta and its kin.
        else if (is(0xfffff000, 0x04bf5000) || is(0xff20e000, 0x0420e000) ||
                 is(0xff3fc000, 0x25208000) || is(0xff38f800, 0x25288800) ||
                 is(0xff2ee000, 0x0520a000))
            write(or_zero(0));
    }

    void scalable(bool loads, int64_t vectors) { access(loads, 0, vectors).kind = Kind::scalable; }

    void scalable_with_index(bool loads, unsigned shift) {
        scalable(loads, 0);
        result.operands[0].index = or_zero(16);
        result.operands[0].shift = static_cast<uint8_t>(shift);
    }

    bool is_sve_prefetch() const {
        if (bit(29))
            return false;
        const bool with_offsets = field(24, 23) == 0 && bit(21);
        if (bit(30))
            return (with_offsets && (!bit(15) || bit(22))) || is(0x0060e000, 0x0000e000);
        return (with_offsets && !bit(15)) || is(0x01c08000, 0x01c00000) ||
               is(0x0060c000, 0x0000c000);
    }

    void sve_access() {
        // This gives the size of an element in memory for each value of the field dtype.
        static constexpr std::array<uint8_t, 16> scales = {0, 0, 0, 0, 2, 1, 1, 1,
                                                           1, 1, 2, 2, 0, 0, 0, 3};
        const unsigned group = field(30, 29), form = field(15, 13);
        const bool loads = group != 3, contiguous = bit(29);
        if (is_sve_prefetch())
            return;
        if (is(0x9fc0a000, 0x85800000) && (group == 0 || group == 3)) {  // ldr and str
            scalable(loads, signed_field(21, 16) * 8 + field(12, 10));
        } else if (group == 0 && bit(22) && bit(15)) {  // ld1r
            const unsigned scale = scales[field(24, 23) * 4 + field(14, 13)];
            access(true, 1U << scale, int64_t{field(21, 16)} << scale).kind = Kind::masked;
        } else if (group == 1 && form == 1) {  // ld1rq and ld1ro
            const unsigned width = bit(21) ? 32 : 16;
            access(true, width, signed_field(19, 16) * width).kind = Kind::masked;
        } else if (contiguous && (form == 2 || form == 3)) {
            scalable_with_index(loads, loads ? scales[field(24, 21)] : field(24, 23));
        } else if (group == 1 && (form == 0 || form == 6)) {
            scalable_with_index(true, field(24, 23));
        } else if (group == 1 || (contiguous && form == 7)) {
            const bool several = form == 7 && bit(20) != loads;
            scalable(loads, signed_field(19, 16) * (several ? field(22, 21) + 1 : 1));
        } else {
            MemoryOperand& operand = access(loads, 1U << field(24, 23));
            operand.base = no_register;
            operand.kind = Kind::gather;
        }
    }

    void sme() {
        if (is(0xff000000, 0xe0000000) || is(0xffc00000, 0xe1c00000))
            scalable_with_index(!bit(21), field(23, 22) + field(24, 24));
        else if (is(0xffc00000, 0xe1000000))
            scalable(!bit(21), field(3, 0));
    }

    uint32_t word_;
    uint64_t address_;
};

}  // namespace

std::optional<Instruction> decode_arm64(Bytes code, uint64_t address, Effects* effects) {
    if (code.size() < 4)
        return std::nullopt;
    Arm64Decoder decoder(arm64_word(code), address);
    if (!decoder.decode())
        return std::nullopt;
    if (effects != nullptr)
        *effects = decoder.effects;
    return decoder.result;
}

}  // namespace perfx::isa
