// SPDX-License-Identifier: GPL-2.0
// How to get from one frame to its caller's. Registers have the numbers that DWARF gives them.
#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.h"
#include "isa/isa.h"

namespace perfx {

// The general registers of both architectures, the program counter, and arm64's vector length.
inline constexpr unsigned tracked_registers = 34;
inline constexpr unsigned vector_length_slot = 33;

// The registers that an architecture's calling convention gives a meaning.
struct RegisterRoles {
    uint8_t stack_pointer;
    uint8_t frame_pointer;
    // The link register on arm64. On x86-64 it is a number that stands for the return address.
    uint8_t return_address;
    uint8_t program_counter;
    // A bit for each register that a call preserves.
    uint64_t callee_saved;

    static constexpr RegisterRoles of(Architecture architecture) {
        return architecture == Architecture::x86_64 ? RegisterRoles{7, 6, 16, 16, 0xf048}
                                                    : RegisterRoles{31, 29, 30, 32, 0x2'3ff8'0000};
    }
};

// How to find one value. The CFA, or canonical frame address, is the caller's stack pointer.
struct Recovery {
    enum class How : uint8_t {
        undefined,
        // It is `source` plus `number`.
        from_register,
        // It is in memory at the CFA plus `number`, or is that sum itself.
        at_offset,
        is_offset,
        // The same for the result of `expression`, which is `number` bytes long.
        at_expression,
        is_expression,
    };

    How how = How::undefined;
    uint8_t source = 0;
    // The register that gets the value.
    uint8_t target = 0;
    int32_t number = 0;
    const std::byte* expression = nullptr;

    bool is_in_register(unsigned which) const {
        return how == How::from_register && source == which;
    }
};

struct FrameRule {
    Recovery cfa;
    // It is undefined in a thread's outermost frame.
    Recovery return_address;
    // The registers that differ in the caller.
    std::vector<Recovery> restored;
    // The frame is the kernel's record of a signal, so its "caller" was interrupted and made no
    // call.
    bool is_signal = false;

    // Null if the register is as the caller left it.
    const Recovery* of_register(unsigned which) const {
        const auto found = std::ranges::find(restored, which, &Recovery::target);
        return found != restored.end() ? &*found : nullptr;
    }
};

}  // namespace perfx
