// SPDX-License-Identifier: GPL-2.0
// What an instruction computes, for the few kinds that make addresses and decide branches.
#pragma once

#include "isa/isa.h"

namespace perfx::isa {

// The four condition flags, as arm64 orders them. x86-64 has them in other bits.
namespace flag {
inline constexpr unsigned overflow = 1, carry = 2, zero = 4, negative = 8, all = 15;
}

// This takes the value of EFLAGS or PSTATE.
unsigned flags_in(Architecture architecture, uint64_t status);

// The value is `bits` bits of the source from bit `low` on, extended to 64 and shifted left.
struct Input {
    enum class Source : uint8_t {
        number,
        in_register,
        in_memory,  // It is what the instruction's first access reads.
        address,    // It is Operation::address, as x86's lea computes it.
    };

    Source source = Source::number;
    Register which = no_register;
    uint8_t low = 0;
    uint8_t bits = 64;
    uint8_t shift = 0;
    bool is_signed = false;
    int64_t number = 0;

    uint64_t value_from(uint64_t whole) const;
};

// An indirect jump or call is a move of its target, with no result. x86's bt and its kin have the
// number of their bit in memory as `second`.
struct Operation {
    enum class Kind : uint8_t {
        other,  // Whatever it writes is unknown.
        move,   // This gives `first`. Loads, stores, extensions and constant shifts are all moves.
        add,
        subtract,
        bit_and,
        bit_or,
        bit_xor,
        multiply,  // This gives first * second + addend.
    };
    enum class Flags : uint8_t { kept, unknown, set, set_but_carry };

    Kind kind = Kind::other;
    Flags flags = Flags::kept;
    // The result is cut to this size.
    uint8_t bits = 64;
    // The result becomes the whole value of this register. A comparison or a store has none.
    Register result = no_register;
    // The result is what the instruction's last access writes.
    bool to_memory = false;
    Input first = {}, second = {}, addend = {};
    MemoryOperand address = {};

    // Of a conditional jump: bit N is set if it is taken with the flags N. With the kind `move`, as
    // for arm64's cbz and tbz, the zero flag stands for whether the result is 0. It is 0 for a
    // condition that is not understood.
    uint16_t taken_with = 0;
};

struct Computation {
    Instruction instruction;
    Operation operation;
};

// This is decode(), with the operation.
std::optional<Computation> decode_computation(Architecture architecture, Bytes code,
                                              uint64_t address);

}  // namespace perfx::isa
