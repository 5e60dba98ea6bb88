// SPDX-License-Identifier: GPL-2.0
#include "isa/operation.h"

#include "isa/effects.h"

namespace perfx::isa {

unsigned flags_in(Architecture architecture, uint64_t status) {
    if (architecture == Architecture::arm64)
        return status >> 28 & flag::all;
    const auto at = [&](unsigned bit, unsigned which) { return (status >> bit & 1) * which; };
    return static_cast<unsigned>(at(0, flag::carry) | at(6, flag::zero) | at(7, flag::negative) |
                                 at(11, flag::overflow));
}

uint64_t Input::value_from(uint64_t whole) const {
    const uint64_t at_top = whole >> low << (64 - bits);
    const uint64_t extended =
        is_signed ? static_cast<uint64_t>(static_cast<int64_t>(at_top) >> (64 - bits))
                  : at_top >> (64 - bits);
    return extended << shift;
}

std::optional<Computation> decode_computation(Architecture architecture, Bytes code,
                                              uint64_t address) {
    const std::optional<Instruction> instruction = decode(architecture, code, address);
    if (!instruction)
        return std::nullopt;
    return Computation{*instruction, architecture == Architecture::x86_64
                                         ? x86_operation(code, *instruction)
                                         : arm64_operation(arm64_word(code), *instruction)};
}

}  // namespace perfx::isa
