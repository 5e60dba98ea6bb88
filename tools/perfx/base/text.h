// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perfx {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);

// The trimmed, non-empty pieces between any of the characters in `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// "a", "a or b", "a, b or c".
std::string join_with(const std::vector<std::string>& items, std::string_view conjunction);

// "1 row", "2 rows".
std::string counted(uint64_t count, std::string_view noun);

// The whole of `text` as a number. A leading 0 does not mean octal.
std::optional<uint64_t> parse_unsigned(std::string_view text, int base = 10);
std::optional<uint64_t> parse_decimal_or_hex(std::string_view text);

bool is_glob(std::string_view text);
bool glob_match(std::string_view pattern, std::string_view text);

// The few candidates that someone who typed `word` may have meant, best first.
std::vector<std::string> similar(std::string_view word, const std::vector<std::string>& candidates);
// "did you mean a or b?", or `otherwise` if nothing is similar.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates,
                         std::string_view otherwise);

// `text` as valid UTF-8 that cannot steer a terminal: other bytes become \xNN.
std::string printable(std::string_view text);

}  // namespace perfx
