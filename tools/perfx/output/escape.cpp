// SPDX-License-Identifier: GPL-2.0
#include "output/escape.h"

#include "base/text.h"

namespace perfx {
namespace {

// In double quotes, with `escape` before each of `special`.
std::string quoted(std::string_view text, std::string_view special, char escape) {
    std::string out = "\"";
    for (const char c : text) {
        if (special.find(c) != std::string_view::npos)
            out += escape;
        out += c;
    }
    return out + "\"";
}

}  // namespace

std::string csv_text(std::string_view text, std::string_view separator) {
    std::string cell = printable(text);
    if (cell.find_first_of("=+-@") == 0)
        cell.insert(0, "'");
    const bool plain =
        cell.find(separator) == std::string::npos && cell.find('"') == std::string::npos;
    return plain ? cell : quoted(cell, "\"", '"');
}

std::string json_text(std::string_view text) {
    return quoted(printable(text), "\"\\", '\\');
}

std::string shortened(std::string text, size_t size) {
    if (text.size() <= size)
        return text;
    for (size -= 3; size > 0 && (text[size] & 0xc0) == 0x80;)
        size--;
    text.resize(size);
    return text + "...";
}

}  // namespace perfx
