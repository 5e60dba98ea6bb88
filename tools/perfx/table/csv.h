// SPDX-License-Identifier: GPL-2.0
// The one CSV writer. Names from a recording stay text in it, also for a spreadsheet.
#pragma once

#include <string_view>

#include "table/cell.h"

namespace perfx {

// Appends to `out`, which the caller may empty between any two calls.
class CsvWriter {
public:
    explicit CsvWriter(std::string& out, std::string_view separator = ",")
        : out_(out), separator_(separator) {}

    // Each of these adds a field to the line. An unknown value is an empty field.
    CsvWriter& value(const Value& value) { return encoded(encode(value)); }
    CsvWriter& text(std::string_view text) { return encoded(encode_text(text)); }
    // The field is written as it is, so it must be a formatted number or come from encode().
    CsvWriter& encoded(std::string_view field);
    void end_line();

    // A set of numbers becomes ranges, as in 0-3,8, and a list of texts is joined by semicolons.
    std::string encode(const Value& value) const;

private:
    std::string encode_text(std::string_view text) const;

    std::string& out_;
    const std::string_view separator_;
    bool is_at_start_ = true;
};

}  // namespace perfx
