// SPDX-License-Identifier: GPL-2.0
#include "live/selftest/parsed_json.h"

#include <fmt/core.h>
#include <jansson.h>

#include "base/error.h"
#include "base/text.h"

namespace perfx {

ParsedJson ParsedJson::parse(std::string_view text) {
    json_error_t error;
    json_t* const root = json_loadb(text.data(), text.size(), JSON_DECODE_INT_AS_REAL, &error);
    if (root == nullptr)
        throw Error(fmt::format("the command's output is no JSON, in line {}", error.line));
    return {std::shared_ptr<json_t>(root, json_delete), root};
}

std::vector<ParsedJson> ParsedJson::parse_lines(std::string_view text) {
    std::vector<ParsedJson> documents;
    for (const std::string_view line : split(text, "\n"))
        documents.push_back(parse(line));
    return documents;
}

ParsedJson ParsedJson::operator[](const std::string& member) const {
    return {document_, json_object_get(value_, member.c_str())};
}

std::vector<ParsedJson> ParsedJson::items() const {
    std::vector<ParsedJson> all;
    all.reserve(json_array_size(value_));
    for (size_t i = 0; i < json_array_size(value_); i++)
        all.push_back({document_, json_array_get(value_, i)});
    return all;
}

std::optional<double> ParsedJson::number() const {
    return json_is_number(value_) ? std::optional(json_number_value(value_)) : std::nullopt;
}

std::string ParsedJson::text() const {
    return json_is_string(value_) ? json_string_value(value_) : "";
}

}  // namespace perfx
