// SPDX-License-Identifier: GPL-2.0
#include "table/csv.h"

#include <fmt/format.h>
#include <utility>

#include "base/ranges.h"
#include "base/text.h"

namespace perfx {

CsvWriter& CsvWriter::encoded(std::string_view field) {
    if (!std::exchange(is_at_start_, false))
        out_ += separator_;
    out_ += field;
    return *this;
}

void CsvWriter::end_line() {
    out_ += '\n';
    is_at_start_ = true;
}

std::string CsvWriter::encode(const Value& value) const {
    return std::visit(
        [&]<typename T>(const T& held) -> std::string {
            if constexpr (std::is_same_v<T, std::monostate>)
                return "";
            else if constexpr (std::is_same_v<T, std::string>)
                return encode_text(held);
            else if constexpr (std::is_same_v<T, std::vector<int>>)
                return encode_text(format_ranges({held.begin(), held.end()}));
            else if constexpr (std::is_same_v<T, std::vector<std::string>>)
                return encode_text(fmt::to_string(fmt::join(held, ";")));
            else
                return fmt::to_string(held);
        },
        value);
}

std::string CsvWriter::encode_text(std::string_view text) const {
    std::string field = printable(text);
    // A spreadsheet would run a field that starts with one of these as a formula.
    if (field.find_first_of("=+-@") == 0)
        field.insert(0, "'");
    if (field.find(separator_) == std::string::npos && field.find('"') == std::string::npos)
        return field;
    std::string quoted = "\"";
    for (const char c : field)
        quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
}

}  // namespace perfx
