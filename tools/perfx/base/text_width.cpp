// SPDX-License-Identifier: GPL-2.0
#include "base/text_width.h"

#include <climits>
#include <cwchar>

#include "base/text.h"

namespace perfx {
namespace {

bool starts_a_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

// The columns that begin at this byte. Only a screen sets the locale that knows of wide characters.
size_t columns_at(std::string_view text, size_t at) {
    if ((text[at] & 0x80) == 0 || !starts_a_character(text[at]))
        return starts_a_character(text[at]) ? 1 : 0;
    std::mbstate_t state{};
    wchar_t character = 0;
    const bool is_known =
        std::mbrtowc(&character, &text[at], text.size() - at, &state) <= MB_LEN_MAX;
    const int width = is_known ? wcwidth(character) : -1;
    return width < 0 ? 1 : static_cast<size_t>(width);
}

}  // namespace

size_t width_of(std::string_view text) {
    size_t width = 0;
    for (size_t at = 0; at < text.size(); at++)
        width += columns_at(text, at);
    return width;
}

std::string clipped(std::string_view text, size_t width) {
    size_t end = 0;
    for (size_t used = 0; end < text.size() && (used += columns_at(text, end)) <= width;)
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
