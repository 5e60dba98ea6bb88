// SPDX-License-Identifier: GPL-2.0
// Scanning for the two formats that list a symbol on each line.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace perfx {

inline std::string_view take_line(std::string_view& text) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r'))
        line.remove_suffix(1);
    return line;
}

inline void skip_blanks(std::string_view& line) {
    while (!line.empty() && (line[0] == ' ' || line[0] == '\t'))
        line.remove_prefix(1);
}

// A hexadecimal number, with or without 0x, and the blanks that must follow it.
inline std::optional<uint64_t> take_hex_field(std::string_view& line) {
    static constexpr auto values = [] {
        std::array<uint8_t, 256> table{};
        table.fill(16);
        for (uint8_t i = 0; i < 16; i++) {
            table[static_cast<uint8_t>("0123456789abcdef"[i])] = i;
            table[static_cast<uint8_t>("0123456789ABCDEF"[i])] = i;
        }
        return table;
    }();

    if (line.starts_with("0x") || line.starts_with("0X"))
        line.remove_prefix(2);
    uint64_t number = 0;
    size_t digits = 0;
    for (const char c : line) {
        const uint8_t value = values[static_cast<uint8_t>(c)];
        if (value == 16)
            break;
        number = number << 4 | value;
        digits++;
    }
    line.remove_prefix(digits);
    const size_t before_blanks = line.size();
    skip_blanks(line);
    if (digits == 0 || digits > 16 || line.size() == before_blanks)
        return std::nullopt;
    return number;
}

}  // namespace perfx
