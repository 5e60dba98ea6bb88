// SPDX-License-Identifier: GPL-2.0
// What one column holds in one row of a table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace perfx {

// What a program gets for a cell. std::monostate means that the value is unknown. An address is
// text, in hexadecimal. The list of ints is a set of ids or CPUs, in rising order.
using Value = std::variant<std::monostate, std::string, int64_t, uint64_t, double, std::vector<int>,
                           std::vector<std::string>, bool>;

// A figure in a column of numbers. std::monostate means that it does not apply.
using Number = std::variant<std::monostate, uint64_t, int64_t, double>;

std::optional<double> as_double(const Number& number);
inline Number number_of(std::optional<double> value) {
    return value ? Number(*value) : Number();
}

// An entry in a column of keys, such as a symbol's name.
struct Cell {
    // What people see, as perf shows it.
    std::string text;
    Value value;
    // Orders cells that look the same, such as two static functions with one name.
    std::pair<uint32_t, uint64_t> identity = {};
};

// A key that is only an address. A table can have millions, so each gets its text only while it is
// being written.
struct BareAddress {
    uint64_t value;
    // The letter in "[k] 0xffff...", or 0 for the number alone.
    char mode;

    size_t text_size() const { return mode != 0 ? 22 : 18; }
    void write_text(char* out) const;
    Cell cell() const;
};

// "0x" and the address in hexadecimal, padded with zeros.
std::string address_text(uint64_t value, size_t least_digits = 0);

}  // namespace perfx
