// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace perfx {

// With leading zeros. It converts them all at once, as the bytes of a vector.
inline void write_16_hex_digits(uint64_t value, char* out) {
    using Halves = uint64_t __attribute__((vector_size(16)));
    using Nibbles = signed char __attribute__((vector_size(16)));
    const auto bytes_of_word = [](uint64_t word) {
        const bool is_little = std::endian::native == std::endian::little;
        return std::bit_cast<Nibbles>(Halves{is_little ? __builtin_bswap64(word) : word, 0});
    };
    const Nibbles high = bytes_of_word(value >> 4), low = bytes_of_word(value);
    Nibbles digits =
        __builtin_shufflevector(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23) &
        15;
    digits += '0' + ((digits > 9) & ('a' - '9' - 1));
    std::memcpy(out, &digits, sizeof(digits));
}

// The two functions that follow write a number at the right of `width` characters, and return its
// end. They do not branch on its length, which cannot be predicted. For that they write beyond its
// end, within `number_room` bytes from `out`.
inline constexpr size_t widest_number = 16, number_room = 32;

inline char* write_hex_field(char* out, uint64_t value, size_t width, char fill) {
    const auto zeros = static_cast<size_t>(std::countl_zero(value | 1)) / 4;
    const size_t size = std::max(width, 16 - zeros);
    std::memset(out, fill, widest_number);
    write_16_hex_digits(value << 4 * zeros, out + size - (16 - zeros));
    return out + size;
}

// `value` is below this.
inline constexpr uint32_t nine_digits = 100'000'000;

inline char* write_decimal_field(char* out, uint32_t value, size_t width, char fill) {
    // Each step divides all parts of the word at once: by 10,000, by 100 and by 10.
    uint64_t digits = value / 10'000 | uint64_t{value % 10'000} << 32;
    uint64_t high = digits * 10'486 >> 20 & 0x0000007f0000007f;
    digits = high | (digits - high * 100) << 16;
    high = digits * 103 >> 10 & 0x000f000f000f000f;
    digits = high | (digits - high * 10) << 8;

    const auto zeros = static_cast<size_t>(std::countr_zero(digits | uint64_t{1} << 56)) / 8;
    const size_t size = std::max(width, 8 - zeros);
    digits = digits >> 8 * zeros | 0x3030303030303030;
    if constexpr (std::endian::native == std::endian::big)
        digits = __builtin_bswap64(digits);
    std::memset(out, fill, widest_number);
    std::memcpy(out + size - (8 - zeros), &digits, sizeof(digits));
    return out + size;
}

}  // namespace perfx
