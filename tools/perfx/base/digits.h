// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>

namespace perfx {

// With leading zeros. It spreads eight digits over a word's bytes, and converts them at once.
inline void write_16_hex_digits(uint64_t value, char* out) {
    for (uint64_t digits : {value >> 32, value & UINT32_MAX}) {
        constexpr uint64_t ones = 0x0101010101010101;
        digits = (digits | digits << 16) & 0x0000ffff0000ffff;
        digits = (digits | digits << 8) & 0x00ff00ff00ff00ff;
        digits = (digits | digits << 4) & 15 * ones;
        digits += '0' * ones + ((digits + 6 * ones) >> 4 & ones) * ('a' - '9' - 1);
        if constexpr (std::endian::native == std::endian::little)
            digits = __builtin_bswap64(digits);
        std::memcpy(out, &digits, sizeof(digits));
        out += sizeof(digits);
    }
}

}  // namespace perfx
