// SPDX-License-Identifier: GPL-2.0
#include "table/json.h"

#include <fmt/format.h>

#include "base/text.h"

namespace perfx {
namespace {

// printable() leaves no control character, so only two characters need escaping.
std::string json_string(std::string_view text) {
    std::string out = "\"";
    for (const char c : printable(text)) {
        if (c == '"' || c == '\\')
            out += '\\';
        out += c;
    }
    return out + '"';
}

}  // namespace

Json::Json(double number) : text_(fmt::to_string(number)) {}

Json::Json(Decimal number) : text_(fmt::format("{:.{}f}", number.value, number.decimals)) {}

Json::Json(const Value& value)
    : Json(std::visit(
          []<typename T>(const T& held) {
              if constexpr (std::is_same_v<T, std::monostate>)
                  return Json();
              else
                  return Json(held);
          },
          value)) {}

Json::Json(std::vector<Json> items)
    : kind_(Kind::array), items_(std::make_shared<std::vector<Json>>(std::move(items))) {}

Json json_object(JsonMembers members) {
    Json object;
    object.kind_ = Json::Kind::object;
    object.members_ = std::make_shared<JsonMembers>(std::move(members));
    return object;
}

JsonWriter& JsonWriter::encoded_value(std::string_view encoded) {
    if (indent_) [[unlikely]] {
        out_.append(separator_.substr(0, separator_.find_last_not_of(' ') + 1)) += '\n';
        out_.append(*indent_, ' ');
        indent_.reset();
    } else {
        out_ += separator_;
    }
    out_ += encoded;
    separator_ = style_.between_items;
    return *this;
}

JsonWriter& JsonWriter::encoded_name(std::string_view encoded) {
    encoded_value(encoded);
    separator_ = style_.after_name;
    return *this;
}

JsonWriter& JsonWriter::open(char opener, char closer) {
    encoded_value({&opener, 1});
    separator_ = {};
    closers_ += closer;
    return *this;
}

JsonWriter& JsonWriter::close() {
    out_ += closers_.back();
    closers_.pop_back();
    separator_ = style_.between_items;
    return *this;
}

JsonWriter& JsonWriter::name(std::string_view text) {
    return encoded_name(json_string(text));
}

JsonWriter& JsonWriter::value(const Json& json) {
    if (json.kind_ == Json::Kind::literal)
        return encoded_value(json.text_);
    if (json.kind_ == Json::Kind::text)
        return encoded_value(json_string(
            style_.edit_text != nullptr ? (*style_.edit_text)(json.text_) : json.text_));
    if (json.kind_ == Json::Kind::object)
        return open_object().members(*json.members_).close();
    open_array();
    for (const Json& item : *json.items_)
        value(item);
    return close();
}

JsonWriter& JsonWriter::members(const JsonMembers& all) {
    for (const JsonMember& member : all)
        name(member.name).value(member.value);
    return *this;
}

JsonWriter& JsonWriter::new_line(size_t indent) {
    indent_ = indent;
    return *this;
}

std::string json_text(const Json& json, JsonStyle style) {
    std::string out;
    JsonWriter(out, style).value(json);
    return out;
}

}  // namespace perfx
