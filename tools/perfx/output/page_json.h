// SPDX-License-Identifier: GPL-2.0
// The data of a page, which the scripts in web/ draw.
#pragma once

#include <fmt/format.h>
#include <string>
#include <vector>

#include "base/text.h"
#include "output/escape.h"

namespace perfx {

struct Json {
    std::string encoded;
};

// A template's name can run to many kilobytes.
inline constexpr size_t longest_page_text = 500;

inline Json to_json(Json json) {
    return json;
}

inline Json to_json(std::string_view text) {
    return {json_text(shortened(printable(text), longest_page_text))};
}

template <typename T>
requires std::is_arithmetic_v<T> Json to_json(T number) {
    return {fmt::to_string(number)};
}

template <typename T>
Json to_json(const std::vector<T>& items) {
    std::string list = "[";
    for (const T& item : items)
        list.append(list.size() > 1 ? "," : "").append(to_json(item).encoded);
    return {list + "]"};
}

struct JsonMember {
    template <typename T>
    JsonMember(std::string_view name, const T& value)
        : encoded(fmt::format("\"{}\":{}", name, to_json(value).encoded)) {}

    std::string encoded;
};

inline Json json_object(std::initializer_list<JsonMember> members) {
    std::string object = "{";
    for (const JsonMember& member : members)
        object.append(object.size() > 1 ? "," : "").append(member.encoded);
    return {object + "}"};
}

}  // namespace perfx
