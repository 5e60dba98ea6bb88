// SPDX-License-Identifier: GPL-2.0
#include "table/cell.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/digits.h"

namespace perfx {

std::optional<double> as_double(const Number& number) {
    return std::visit(
        []<typename T>(const T& held) -> std::optional<double> {
            if constexpr (std::is_same_v<T, std::monostate>)
                return std::nullopt;
            else
                return static_cast<double>(held);
        },
        number);
}

// There can be millions of these, and fmt would parse its pattern for each.
std::string address_text(uint64_t value, size_t least_digits) {
    std::array<char, 16> digits;
    const auto size = static_cast<size_t>(
        std::to_chars(digits.begin(), digits.end(), value, 16).ptr - digits.data());
    return std::string("0x")
        .append(least_digits - std::min(size, least_digits), '0')
        .append(digits.data(), size);
}

void BareAddress::write_text(char* out) const {
    const std::array<char, 4> letter = {'[', mode, ']', ' '};
    std::memcpy(out, letter.data(), letter.size());
    out += mode != 0 ? letter.size() : 0;
    *out++ = '0';
    *out++ = 'x';
    write_16_hex_digits(value, out);
}

Cell BareAddress::cell() const {
    std::string text(text_size(), ' ');
    write_text(text.data());
    return {std::move(text), address_text(value)};
}

}  // namespace perfx
