// SPDX-License-Identifier: GPL-2.0
// Reads the JSON of perfx's own commands, through Jansson.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct json_t;

namespace perfx {

// A value in a document. A member that is missing is null, and null has no members or items.
class ParsedJson {
public:
    // Each throws if the text is no JSON. The second takes a document from each line.
    static ParsedJson parse(std::string_view text);
    static std::vector<ParsedJson> parse_lines(std::string_view text);

    ParsedJson operator[](const std::string& member) const;
    std::vector<ParsedJson> items() const;
    std::optional<double> number() const;
    // Empty unless it is a string.
    std::string text() const;

private:
    ParsedJson(std::shared_ptr<json_t> document, json_t* value)
        : document_(std::move(document)), value_(value) {}

    std::shared_ptr<json_t> document_;
    json_t* value_;
};

}  // namespace perfx
