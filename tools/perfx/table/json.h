// SPDX-License-Identifier: GPL-2.0
// The one JSON writer. Names from a recording stay text in it, whatever bytes they hold.
//
// Large documents are streamed through JsonWriter. Small parts that are put together before they
// are written are trees of Json, which JsonWriter writes too.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "table/cell.h"

namespace perfx {

// A real number that is written with exactly this many decimals.
struct Decimal {
    double value;
    int decimals;
};

struct JsonMember;
using JsonMembers = std::vector<JsonMember>;

// A JSON value, which is null by default. Copies share their items, so they are cheap.
class Json {
public:
    Json() = default;
    Json(std::string text) : kind_(Kind::text), text_(std::move(text)) {}
    Json(std::string_view text) : Json(std::string(text)) {}
    Json(const char* text) : Json(std::string(text)) {}
    Json(bool truth) : text_(truth ? "true" : "false") {}
    Json(double number);
    Json(Decimal number);
    template <std::integral T>
    Json(T number) : text_(std::to_string(number)) {}
    Json(const Value& value);

    template <typename T>
    Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
    Json(std::vector<Json> items);
    template <typename T>
    Json(const std::vector<T>& items) : Json(std::vector<Json>(items.begin(), items.end())) {}

private:
    friend class JsonWriter;
    friend Json json_object(JsonMembers members);

    enum class Kind { literal, text, array, object };

    Kind kind_ = Kind::literal;
    // A literal as it is written, or a text before it is escaped.
    std::string text_ = "null";
    std::shared_ptr<const std::vector<Json>> items_;
    std::shared_ptr<const JsonMembers> members_;
};

struct JsonMember {
    std::string name;
    Json value;
};

Json json_object(JsonMembers members);

// Returns `value` if it is known, and otherwise null.
template <typename T>
Json json_if(bool is_known, const T& value) {
    return is_known ? Json(value) : Json();
}

struct JsonStyle {
    std::string_view after_name = ": ";
    std::string_view between_items = ", ";
    // If it is set, each text that is a value passes through it.
    const std::function<std::string(std::string_view)>* edit_text = nullptr;
};

// The spacing of `perf stat --json`.
inline constexpr JsonStyle perf_stat_json = {.after_name = " : "};

// Appends to `out`, which the caller may empty between any two calls.
class JsonWriter {
public:
    explicit JsonWriter(std::string& out, JsonStyle style = {}) : out_(out), style_(style) {}

    JsonWriter& open_object() { return open('{', '}'); }
    JsonWriter& open_array() { return open('[', ']'); }
    // Closes the innermost object or array.
    JsonWriter& close();

    JsonWriter& name(std::string_view text);
    JsonWriter& value(const Json& json);
    // Adds members to the open object.
    JsonWriter& members(const JsonMembers& all);
    // Starts the next name or value on a new line, after this many spaces.
    JsonWriter& new_line(size_t indent);

    // These take the result of json_text(), so that what repeats is escaped only once.
    JsonWriter& encoded_name(std::string_view encoded);
    JsonWriter& encoded_value(std::string_view encoded);

private:
    JsonWriter& open(char opener, char closer);

    std::string& out_;
    const JsonStyle style_;
    // The bracket that closes each open object and array, innermost last.
    std::string closers_;
    // What must come before the next name or value.
    std::string_view separator_;
    std::optional<size_t> indent_;
};

// The value on one line, with no line break after it.
std::string json_text(const Json& json, JsonStyle style = {});

}  // namespace perfx
