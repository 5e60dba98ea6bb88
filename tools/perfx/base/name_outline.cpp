// SPDX-License-Identifier: GPL-2.0
#include "base/name_outline.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <utility>

namespace perfx {
namespace {

// An ellipsis would be no shorter than what such brackets hold.
constexpr size_t longest_kept_list = 3;

class NameOutline {
public:
    explicit NameOutline(std::string_view name) : name_(name) {
        // The mode of "[k] schedule" is no part of the name.
        if (name.size() > 4 && name[0] == '[' && name.substr(2, 2) == "] ")
            start_ = 4;
        for (size_t at = start_; at < name.size();)
            at += scan(at);
    }

    std::vector<NamePart> parts() {
        std::ranges::stable_sort(lists_, std::greater(), [](const List& list) {
            return std::pair(list.depth, list.inside.end - list.inside.first);
        });
        std::vector<NamePart> parts;
        parts.reserve(lists_.size() + scope_ends_.size() + 1);
        for (const List& list : lists_)
            parts.push_back(list.inside);
        // A space or a dot ends a scope only before a parameter list: "f.isra.0" has none.
        size_t first = start_;
        for (const size_t end : scope_ends_) {
            const bool is_certain = name_[end - 1] == ':' || name_[end - 1] == '/';
            if (parameters_ ? end < parameters_->first : is_certain)
                parts.push_back({std::exchange(first, end), end});
        }
        if (parameters_)
            parts.push_back(*parameters_);
        return parts;
    }

private:
    struct Bracket {
        size_t at;
        // It opens template arguments, parameters or a compiler's tag.
        bool opens_list;
    };
    struct List {
        NamePart inside;
        size_t depth;
    };

    // Takes in what starts at `at`, and returns its size.
    size_t scan(size_t at) {
        const std::string_view rest = name_.substr(at);
        if (is_word_byte(rest[0]))
            return scan_word(at);
        if (rest.starts_with("->"))
            return 2;
        const size_t size = rest.starts_with("::") ? 2 : 1;
        if (std::string_view("<([{").find(rest[0]) != std::string_view::npos)
            open_.push_back({at, opens_list(at)});
        else if (std::string_view(">)]}").find(rest[0]) != std::string_view::npos)
            close(at);
        else if (open_.empty() && !is_in_operator_ && !rest.starts_with(" <") &&
                 (size == 2 || rest[0] == ' ' || rest[0] == '.' || rest[0] == '/'))
            scope_ends_.push_back(at + size);
        return size;
    }

    // The signs of "operator<" and "operator()" are part of the word, and no brackets.
    size_t scan_word(size_t at) {
        constexpr auto signs = std::to_array<std::string_view>(
            {"()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"});
        const std::string_view rest = name_.substr(at);
        auto size =
            static_cast<size_t>(std::ranges::find_if_not(rest, is_word_byte) - rest.begin());
        if (rest.substr(0, size) == "operator") {
            const auto* sign = std::ranges::find_if(
                signs, [&](std::string_view one) { return rest.substr(size).starts_with(one); });
            size = sign != signs.end()
                       ? size + sign->size()
                       : std::min(rest.find_first_not_of("+-*/%^&|~!=,", size), rest.size());
            is_in_operator_ |= open_.empty();
            operator_end_ = at + size;
        }
        return size;
    }

    // Rust's "<T as Trait>::f", Go's "(*T).f" and "(anonymous namespace)" are scopes.
    bool opens_list(size_t at) const {
        const std::string_view rest = name_.substr(at);
        if (rest[0] == '[')
            return rest.starts_with("[clone ") || rest.starts_with("[abi:");
        if (rest[0] == '{' || at == start_)
            return false;
        const char before = name_[at - 1];
        return is_word_byte(before) || before == '>' || before == ']' || at == operator_end_ ||
               (rest[0] == '<' && (before == ':' || at - 1 == operator_end_));
    }

    void close(size_t at) {
        const char opener = std::string_view("<([{")[std::string_view(">)]}").find(name_[at])];
        // A "<" that is still open at another kind of bracket was a comparison.
        while (opener != '<' && !open_.empty() && name_[open_.back().at] == '<')
            open_.pop_back();
        if (open_.empty() || name_[open_.back().at] != opener)
            return;
        const Bracket bracket = open_.back();
        open_.pop_back();
        if (!bracket.opens_list)
            return;
        if (at - bracket.at - 1 > longest_kept_list)
            lists_.push_back({{bracket.at + 1, at}, open_.size()});
        if (opener == '(' && open_.empty()) {
            constexpr std::string_view qualifier = " const";
            const bool is_const = name_.substr(at + 1).starts_with(qualifier);
            parameters_ = {bracket.at, at + 1 + (is_const ? qualifier.size() : 0)};
            is_in_operator_ = false;
        }
    }

    const std::string_view name_;
    size_t start_ = 0;
    std::vector<Bracket> open_;
    std::vector<List> lists_;
    // Where the text after each outermost separator starts.
    std::vector<size_t> scope_ends_;
    // The last outermost parameter list, with its brackets.
    std::optional<NamePart> parameters_;
    size_t operator_end_ = SIZE_MAX;
    // The type in "operator std::string()" has no scopes to drop.
    bool is_in_operator_ = false;
};

}  // namespace

bool is_word_byte(char byte) {
    const auto code = static_cast<unsigned char>(byte);
    return code >= 0x80 || std::isalnum(code) != 0 || byte == '_' || byte == '$';
}

std::vector<NamePart> dispensable_parts(std::string_view name) {
    return NameOutline(name).parts();
}

}  // namespace perfx
