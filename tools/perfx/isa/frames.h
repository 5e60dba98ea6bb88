// SPDX-License-Identifier: GPL-2.0
// What an unwinder can learn from code that has no call frame information.
#pragma once

#include <functional>

#include "isa/isa.h"

namespace perfx::isa {

// Returns the code from an address on, as much as is at hand, or no bytes. They must stay valid
// until the reader is called again.
using CodeReader = std::function<Bytes(uint64_t address)>;

// This says where the caller's value of a register is.
struct SavedRegister {
    enum class Place : uint8_t {
        unknown,
        in_register,  // It is in the register `number`, which is nearly always its own.
        on_stack,     // It is in memory, at the canonical frame address plus `offset`.
    };

    Place place = Place::unknown;
    Register number = no_register;
    int32_t offset = 0;

    bool operator==(const SavedRegister&) const = default;
};

// This is the like of a row of call frame information. The canonical frame address (CFA) is the
// stack pointer that the caller has after the return.
struct FrameRule {
    Register cfa_register = no_register;  // It is the stack pointer or the frame pointer.
    int32_t cfa_offset = 0;
    // This is never unknown. On arm64 the value may be signed, and the unwinder must strip it.
    SavedRegister return_address;
    // These are indexed by register. Only those that the C ABI has a callee preserve can be known.
    std::array<SavedRegister, register_count> registers = {};

    bool operator==(const FrameRule&) const = default;
};

// Finds the frame as it is just before the instruction at `address` runs, by following the code to
// the function's returns. For a caller's frame, give the return address itself, and set
// `after_call`. It returns nothing unless it is sure. A call takes tens of microseconds, and at
// worst a few milliseconds, so keep the answers.
std::optional<FrameRule> follow_to_return(Architecture architecture, const CodeReader& read,
                                          uint64_t address, bool after_call = false);

// Says whether a call instruction can end where `before` ends. Give it longest_instruction bytes,
// or as many as there are.
bool ends_with_call(Architecture architecture, Bytes before);

// Says whether `address` is at either instruction of the trampoline that calls rt_sigreturn.
bool is_signal_return(Architecture architecture, const CodeReader& read, uint64_t address);

}  // namespace perfx::isa
