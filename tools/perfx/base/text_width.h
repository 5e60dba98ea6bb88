// SPDX-License-Identifier: GPL-2.0
// Fits UTF-8 text into a width, without ever cutting inside a character.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace perfx {

// These widths are in columns, not bytes.
size_t width_of(std::string_view text);
std::string clipped(std::string_view text, size_t width);
// Breaks the text at spaces. The lines after the first are indented.
std::vector<std::string> wrapped(std::string_view text, size_t width);

// Cuts the text to at most `size` bytes, of which the last three are then "...".
std::string shortened(std::string text, size_t size);

}  // namespace perfx
