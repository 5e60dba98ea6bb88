// SPDX-License-Identifier: GPL-2.0
// Machine instructions of x86-64 and arm64, on a host of either kind: where each one leads, the
// memory that it touches, and its text. Every function here may be called from any thread, and
// takes any bytes. frames.h has what an unwinder needs, and operation.h what they compute.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace perfx {

enum class Architecture : uint8_t { x86_64, arm64 };

// This takes ELF's e_machine. The x32 and ILP32 ABIs have the same instructions.
std::optional<Architecture> architecture_of_elf(unsigned machine);
// This takes what `uname -m` prints, or a recording's name for it.
std::optional<Architecture> architecture_of_uname(std::string_view machine);

namespace isa {

// A general register has its DWARF number. On x86-64, 0 to 15 are rax, rdx, rcx, rbx, rsi, rdi,
// rbp, rsp and r8 to r15. On arm64, 0 to 30 are x0 to x30, and 31 is sp.
using Register = uint8_t;
constexpr Register no_register = 0xff;
constexpr size_t register_count = 32;
constexpr Register link_register = 30;  // Only arm64 has one.

constexpr Register stack_pointer(Architecture architecture) {
    return architecture == Architecture::x86_64 ? 7 : 31;
}

constexpr Register frame_pointer(Architecture architecture) {
    return architecture == Architecture::x86_64 ? 6 : 29;
}

constexpr size_t longest_instruction = 15;

enum class Flow : uint8_t {
    ordinary,  // System calls are ordinary too.
    call,
    jump,
    conditional_jump,
    ret,
    trap,  // The next instruction is not meant to run: ud2, int3, hlt, brk, udf or eret.
};

// The address is segment + base + (extended index << shift) + displacement, and the part after the
// segment is cut to `address_bits`. The registers have their values from before the instruction.
struct MemoryOperand {
    enum class Segment : uint8_t { none, fs, gs };
    enum class Extend : uint8_t { none, unsigned_32, signed_32 };
    enum class Kind : uint8_t {
        plain,
        stack,   // This is the implicit operand of push, pop, call, ret, enter or leave.
        string,  // The base moves by the width, as the direction flag says, for each repetition.
        masked,  // A mask decides which bytes of the width are touched.
        // The general registers do not give the whole address of the remaining kinds.
        gather,      // A gather or scatter has a vector of addresses.
        scalable,    // The CPU decides the width, and SVE's displacement counts vectors.
        bit_string,  // Some register is added in another way, as by x86's bt and xlat.
    };

    // With `pc_relative` there is no base, and this is the whole address.
    int64_t displacement = 0;
    // The instruction adds this to the base, by pre-indexing, post-indexing, push or pop.
    int32_t writeback = 0;
    uint16_t width = 0;  // This counts bytes, and is 0 if the instruction does not say.
    Register base = no_register;
    Register index = no_register;
    Register writeback_register = no_register;  // arm64's ld1 and its kin can add a register.
    uint8_t shift = 0;
    uint8_t address_bits = 64;
    Extend extend = Extend::none;
    Segment segment = Segment::none;
    Kind kind = Kind::plain;
    bool pc_relative = false;
    bool reads = false;
    bool writes = false;
    bool atomic = false;  // It is a locked read-modify-write, or half of an exclusive pair.
};

struct Instruction {
    uint8_t length = 0;
    Flow flow = Flow::ordinary;
    uint8_t operand_count = 0;
    bool repeated = false;  // It is a string operation with a rep prefix.
    // Bit N is set if the instruction may write any part of register N. What a callee does is
    // not included.
    uint32_t written = 0;
    // A direct call or jump leads here.
    std::optional<uint64_t> target;
    // This is any other address that is relative to the instruction's own, whether it is accessed
    // or only computed, as by lea and adr. For adrp it is the page.
    std::optional<uint64_t> reference;
    std::array<MemoryOperand, 2> operands = {};

    // Hints such as lea, nop and prefetch access nothing.
    std::span<const MemoryOperand> accesses() const { return {operands.data(), operand_count}; }
    bool writes(Register number) const {
        return number < register_count && (written >> number & 1) != 0;
    }
};

// Decodes the instruction at the start of `code`, which is at `address`, and allocates nothing. It
// returns nothing if the bytes are too few, or are no instruction. On arm64 it tells only the
// unallocated groups of encodings from instructions, and not each unallocated word.
std::optional<Instruction> decode(Architecture architecture, Bytes code, uint64_t address);

enum class Syntax : uint8_t { att, intel };  // arm64 has only one.

// The text is in the manner of objdump's. Instruction::target, and on arm64 Instruction::reference,
// is the last operand, in hexadecimal with no "0x", so that a caller can append " <name+0x10>". On
// x86-64 a reference stays relative to %rip, and objdump would append "  # ADDRESS <name>".
struct Text {
    std::string mnemonic;  // This includes prefixes, as in "lock cmpxchg".
    std::string operands;
    // This is at least 1, unless `code` is empty. Bytes that are no instruction have the mnemonic
    // "(bad)" on x86-64 and ".inst" on arm64, and the length is then how many to skip.
    uint8_t length = 0;
};

// For arm64 this throws an Error if VIXL's library is not installed.
Text disassemble(Architecture architecture, Bytes code, uint64_t address,
                 Syntax syntax = Syntax::att);

}  // namespace isa
}  // namespace perfx
