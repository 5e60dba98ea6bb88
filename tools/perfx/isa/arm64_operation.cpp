// SPDX-License-Identifier: GPL-2.0
// The fields have their names from the chapter "A64 Instruction Set Encoding" in Arm's manual.
#include <bit>

#include "isa/effects.h"

namespace perfx::isa {
namespace {

class Arm64Operation {
public:
    Arm64Operation(uint32_t word, const Instruction& instruction)
        : word_(word), instruction_(instruction), size_(bit(31) ? 64 : 32) {}

    Operation decode() {
        if (instruction_.flow != Flow::ordinary)
            branch();
        else if (is(0x0a000000, 0x08000000))
            load_or_store();
        else if (is(0x1c000000, 0x10000000))
            with_immediate();
        else if (is(0x0e000000, 0x0a000000))
            with_registers();
        else if (!is(0xfffff01f, 0xd503201f))  // hints
            made_.flags = Operation::Flags::unknown;
        return made_;
    }

private:
    using Kind = Operation::Kind;
    static constexpr Register sp = 31;

    unsigned field(unsigned high, unsigned low) const {
        return word_ >> low & ((1U << (high - low + 1)) - 1);
    }
    bool bit(unsigned number) const { return (word_ >> number & 1) != 0; }
    bool is(uint32_t mask, uint32_t value) const { return (word_ & mask) == value; }

    // Number 31 is the zero register, unless the field is one that can name the stack pointer.
    Input part(unsigned at, unsigned low, unsigned bits, bool is_signed = false, unsigned shift = 0,
               bool may_be_sp = false) const {
        const auto which = static_cast<Register>(field(at + 4, at));
        if (which == sp && !may_be_sp)
            return {};
        return {Input::Source::in_register,  which,
                static_cast<uint8_t>(low),   static_cast<uint8_t>(bits),
                static_cast<uint8_t>(shift), is_signed};
    }
    Input whole(unsigned at) const { return part(at, 0, size_); }
    Input whole_or_sp(unsigned at) const { return part(at, 0, size_, false, 0, true); }

    void compute(Kind kind, Input first, Input second = {}, bool sets_flags = false) {
        const auto to = static_cast<Register>(field(4, 0));
        made_ = {kind,
                 sets_flags ? Operation::Flags::set : Operation::Flags::kept,
                 static_cast<uint8_t>(size_),
                 instruction_.writes(to) ? to : no_register,
                 false,
                 first,
                 second};
    }
    void add_or_subtract(Input first, Input second) {
        compute(bit(30) ? Kind::subtract : Kind::add, first, second, bit(29));
    }
    void logical(Input second) {
        constexpr std::array kinds = {Kind::bit_and, Kind::bit_or, Kind::bit_xor, Kind::bit_and};
        if (field(30, 29) == 1 && field(9, 5) == sp)
            compute(Kind::move, second);
        else
            compute(kinds[field(30, 29)], whole(5), second, field(30, 29) == 3);
    }

    void branch() {
        const auto is_zero = [](bool, bool z, bool, bool) { return z; };
        if (is(0x7c000000, 0x34000000)) {  // cbz and tbz
            made_.kind = Kind::move;
            made_.first = bit(25) ? part(0, field(31, 31) * 32 + field(23, 19), 1) : whole(0);
            made_.taken_with = flags_with_which(is_zero, bit(24));
        } else if (instruction_.flow == Flow::conditional_jump) {
            made_.taken_with = flags_with_which(
                [&](bool n, bool z, bool c, bool v) {
                    return std::array{z, c, n, v, c && !z, n == v, !z && n == v, true}[field(3, 1)];
                },
                bit(0));
        } else if (is(0xffdffc1f, 0xd61f0000)) {  // br and blr
            made_.kind = Kind::move;
            made_.first = whole(5);
        }
    }

    // These are the plain loads and stores of one general register.
    void load_or_store() {
        if (is(0xfb200c00, 0x19000400))  // Copies keep their progress in the flags.
            made_.flags = Operation::Flags::unknown;
        const bool is_single =
            is(0x3c000000, 0x38000000) && (bit(24) || !bit(21) || field(11, 10) == 2);
        const bool is_ordered = is(0x3fa00000, 0x08800000);
        if ((!is_single && !is_ordered) || instruction_.operand_count != 1)
            return;
        const unsigned bits = instruction_.operands[0].width * 8U;
        made_.kind = Kind::move;
        if (instruction_.operands[0].writes) {
            made_.first = part(0, 0, bits);
            made_.bits = static_cast<uint8_t>(bits);
            made_.to_memory = true;
            return;
        }
        const bool is_signed = is_single && bit(23);
        made_.first = {.source = Input::Source::in_memory,
                       .bits = static_cast<uint8_t>(bits),
                       .is_signed = is_signed};
        made_.bits = is_signed && bit(22) ? 32 : 64;
        made_.result = part(0, 0, 64).which;
    }

    // This is DecodeBitMasks(): a run of ones, rotated, and repeated.
    std::optional<uint64_t> bit_mask() const {
        const unsigned element = std::bit_floor(field(22, 22) << 6 | (~field(15, 10) & 63));
        if (element < 2 || element > size_ || (field(15, 10) & (element - 1)) == element - 1)
            return std::nullopt;
        uint64_t mask = (uint64_t{2} << (field(15, 10) & (element - 1))) - 1;
        for (unsigned filled = element; filled < 64; filled *= 2)
            mask |= mask << filled;
        return std::rotr(mask, static_cast<int>(field(21, 16)));
    }

    void with_immediate() {
        const unsigned kind = field(25, 23), opc = field(30, 29);
        const unsigned immr = field(21, 16), imms = field(15, 10);
        if (instruction_.reference) {
            compute(Kind::move, {.number = static_cast<int64_t>(*instruction_.reference)});
            made_.bits = 64;
        } else if (kind == 2) {
            add_or_subtract(whole_or_sp(5),
                            {.number = int64_t{field(21, 10)} << (bit(22) ? 12 : 0)});
        } else if (kind == 4 && bit_mask()) {
            logical({.number = static_cast<int64_t>(bit_mask().value_or(0))});
        } else if (kind == 5 && opc % 2 == 0) {  // movn and movz
            const uint64_t number = uint64_t{field(20, 5)} << 16 * field(22, 21);
            compute(Kind::move, {.number = static_cast<int64_t>(opc == 0 ? ~number : number)});
        } else if (kind == 6 && opc % 2 == 0 && immr < size_ && imms < size_) {  // sbfm and ubfm
            compute(Kind::move, imms >= immr ? part(5, immr, imms - immr + 1, opc == 0)
                                             : part(5, 0, imms + 1, opc == 0, size_ - immr));
        }
    }

    Input shifted() const {
        const unsigned amount = field(15, 10);
        return field(23, 22) == 0 ? part(16, 0, size_, false, amount)
                                  : part(16, amount, size_ - amount, bit(23));
    }

    void with_registers() {
        const bool is_plain_shift = !bit(21) && field(23, 22) != 3 && field(15, 10) < size_;
        if (is(0x1f000000, 0x0a000000) && is_plain_shift) {
            logical(shifted());
        } else if (is(0x1f000000, 0x0b000000) && is_plain_shift) {
            add_or_subtract(whole(5), shifted());
        } else if (is(0x1fe00000, 0x0b200000)) {
            add_or_subtract(whole_or_sp(5),
                            part(16, 0, 8U << field(14, 13), bit(15), field(12, 10)));
        } else if (is(0x7fe08000, 0x1b000000) ||
                   is(0xff608000, 0x9b200000)) {  // madd, smaddl, umaddl
            const unsigned bits = bit(21) ? 32 : size_;
            compute(Kind::multiply, part(5, 0, bits, !bit(23)), part(16, 0, bits, !bit(23)));
            made_.addend = whole(10);
        } else if (bit(29)) {
            made_.flags = Operation::Flags::unknown;
        }
    }

    const uint32_t word_;
    const Instruction& instruction_;
    const unsigned size_;
    Operation made_;
};

}  // namespace

Operation arm64_operation(uint32_t word, const Instruction& instruction) {
    return Arm64Operation(word, instruction).decode();
}

}  // namespace perfx::isa
