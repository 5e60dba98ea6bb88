// SPDX-License-Identifier: GPL-2.0
#include "base/text_width.h"

#include <algorithm>

#include "base/text.h"

namespace perfx {
namespace {

bool starts_a_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

}  // namespace

size_t width_of(std::string_view text) {
    return static_cast<size_t>(std::ranges::count_if(text, starts_a_character));
}

std::string clipped(std::string_view text, size_t width) {
    size_t end = 0;
    while (end < text.size() && (!starts_a_character(text[end]) || width-- > 0))
        end++;
    return std::string(text.substr(0, end));
}

std::vector<std::string> wrapped(std::string_view text, size_t width) {
    if (width_of(text) <= width)
        return {std::string(text)};
    std::vector<std::string> lines(1);
    for (const std::string_view word : split(text, " ")) {
        if (!lines.back().empty() && width_of(lines.back()) + 1 + width_of(word) > width)
            lines.emplace_back(" ");
        lines.back().append(lines.back().empty() ? "" : " ").append(word);
    }
    return lines;
}

std::string shortened(std::string text, size_t size) {
    if (text.size() <= size)
        return text;
    for (size -= 3; size > 0 && !starts_a_character(text[size]);)
        size--;
    text.resize(size);
    return text + "...";
}

}  // namespace perfx
