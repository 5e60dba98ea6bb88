// SPDX-License-Identifier: GPL-2.0
// Keeping names as text, whoever chose them.
#pragma once

#include <string>
#include <string_view>

namespace perfx {

// Quoted if it holds the separator, and never a spreadsheet's formula.
std::string csv_text(std::string_view text, std::string_view separator);

// With its quotes.
std::string json_text(std::string_view text);

// To at most `size` bytes with "..." at the end, and never inside a character.
std::string shortened(std::string text, size_t size);

}  // namespace perfx
