// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.h"

namespace perfx {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) {
    return std::as_bytes(std::span(text));
}

inline std::string_view text_of(Bytes bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Up to the first NUL, or all of it.
inline std::string_view text_before_nul(Bytes bytes) {
    return text_of(bytes).substr(0, text_of(bytes).find('\0'));
}

// Two lower-case digits for each.
inline std::string hex_of(Bytes bytes) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const std::byte byte : bytes) {
        text += digits[std::to_integer<size_t>(byte) >> 4];
        text += digits[std::to_integer<size_t>(byte) & 15];
    }
    return text;
}

template <typename T>
T byte_swapped(T value) {
    if constexpr (sizeof(T) == 8)
        return static_cast<T>(__builtin_bswap64(static_cast<uint64_t>(value)));
    else if constexpr (sizeof(T) == 4)
        return static_cast<T>(__builtin_bswap32(static_cast<uint32_t>(value)));
    else if constexpr (sizeof(T) == 2)
        return static_cast<T>(__builtin_bswap16(static_cast<uint16_t>(value)));
    else
        return value;
}

// An integer at any alignment. `swapped` means that its writer had the other byte order.
template <typename T>
T load(const std::byte* from, bool swapped) {
    T value;
    std::memcpy(&value, from, sizeof(value));
    return swapped ? byte_swapped(value) : value;
}

// Reads a record from front to back, and never past its end.
class ByteReader {
public:
    explicit ByteReader(Bytes bytes, bool swapped = false) : rest_(bytes), swapped_(swapped) {}

    Bytes take(uint64_t size) {
        if (size > rest_.size())
            throw Error("a record is shorter than its fields");
        const Bytes taken = rest_.first(size);
        rest_ = rest_.subspan(size);
        return taken;
    }

    // Only integers change their byte order.
    template <typename T>
    T read() {
        T value;
        std::memcpy(&value, take(sizeof(value)).data(), sizeof(value));
        if constexpr (std::is_integral_v<T>)
            return swapped_ ? byte_swapped(value) : value;
        return value;
    }

    // Takes the NUL too.
    std::string_view text_to_nul() {
        const std::string_view text = text_before_nul(rest_);
        take(text.size() + 1);
        return text;
    }

    Bytes rest() const { return rest_; }
    bool swapped() const { return swapped_; }

private:
    Bytes rest_;
    bool swapped_;
};

}  // namespace perfx
