// SPDX-License-Identifier: GPL-2.0
#include "unwind/frame_state.h"

#include <bit>

namespace perfx {
namespace {

constexpr uint8_t untracked = tracked_registers;

// From the number of a register's bit in attr.sample_regs_user to its number here.
uint8_t slot_of_sampled(Architecture architecture, unsigned bit) {
    constexpr unsigned arm64_pc = 32, arm64_vector_length = 46;
    if (architecture == Architecture::arm64)
        return bit <= arm64_pc              ? static_cast<uint8_t>(bit)
               : bit == arm64_vector_length ? vector_length_slot
                                            : untracked;
    // The flags and the segment registers come between ip and r8.
    constexpr auto first = std::to_array<uint8_t>({0, 3, 2, 1, 4, 5, 6, 7, 16});
    constexpr unsigned r8 = 16;
    return bit < first.size() ? first[bit]
           : bit - r8 < 8     ? static_cast<uint8_t>(bit - 8)
                              : untracked;
}

}  // namespace

void FrameRegisters::take(Architecture architecture, const Registers& sampled, uint64_t mask) {
    known_ = 0;
    for (size_t i = 0; i < sampled.values.size(); i++, mask &= mask - 1) {
        const uint8_t slot =
            slot_of_sampled(architecture, static_cast<unsigned>(std::countr_zero(mask)));
        if (slot != untracked)
            set(slot, sampled.values[i]);
    }
}

}  // namespace perfx
