// SPDX-License-Identifier: GPL-2.0
// What each architecture's decoder gives the rest of this folder.
#pragma once

#include <bit>

#include "isa/operation.h"

namespace perfx::isa {

// An effect is one of the few things that code does to make and undo a frame. All effects of an
// instruction take their inputs from before it. Any other write leaves its register unknown.
struct Effect {
    enum class Kind : uint8_t {
        add,       // value = base + offset + index, where either register may be missing
        subtract,  // value = base - index
        load,      // value = the 8 bytes at base + offset
        store,     // the 8 bytes at base + offset = value, which may be missing
        push,      // This is a store that the stack pointer moves to.
    };

    Kind kind = Kind::add;
    Register value = no_register;
    Register base = no_register;
    int64_t offset = 0;
    Register index = no_register;
};

struct Effects {
    std::array<Effect, 3> list = {};
    uint8_t count = 0;
    // Bit N is set if the instruction may read register N. Only x86-64 fills this in.
    uint32_t read = 0;
    // An arm64 return takes its address from this register.
    Register returns_to = no_register;

    void add(const Effect& effect) { list.at(count++) = effect; }
};

constexpr uint32_t bit_of(Register number) {
    return number < register_count ? uint32_t{1} << number : 0;
}

// `effects` may be null.
std::optional<Instruction> decode_x86(Bytes code, uint64_t address, Effects* effects);
std::optional<Instruction> decode_arm64(Bytes code, uint64_t address, Effects* effects);

// `instruction` is what decode() made of the same code.
Operation x86_operation(Bytes code, const Instruction& instruction);
Operation arm64_operation(uint32_t word, const Instruction& instruction);

// Gives Operation::taken_with for `holds(negative, zero, carry, overflow)`, or for its opposite.
template <typename Test>
uint16_t flags_with_which(const Test& holds, bool is_negated) {
    unsigned table = 0;
    for (unsigned flags = 0; flags <= flag::all; flags++) {
        const auto has = [&](unsigned one) { return (flags & one) != 0; };
        if (holds(has(flag::negative), has(flag::zero), has(flag::carry), has(flag::overflow)) !=
            is_negated)
            table |= 1U << flags;
    }
    return static_cast<uint16_t>(table);
}

Text disassemble_x86(Bytes code, uint64_t address, Syntax syntax);
Text disassemble_arm64(Bytes code, uint64_t address);

// Instructions of arm64 are little-endian even where its data is not.
inline uint32_t arm64_word(Bytes code) {
    return load<uint32_t>(code.data(), std::endian::native != std::endian::little);
}

}  // namespace perfx::isa
