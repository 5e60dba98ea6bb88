// SPDX-License-Identifier: GPL-2.0
#include "base/text.h"

#include <algorithm>
#include <charconv>
#include <fmt/core.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <numeric>

namespace perfx {
namespace {

constexpr size_t max_suggestions = 3;

// Swapping two neighbours counts as one edit. Any distance above `most` may stand for another.
size_t edit_distance(std::string_view a, std::string_view b, size_t most) {
    if (a.size() > b.size() + most || b.size() > a.size() + most)
        return most + 1;
    std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (size_t i = 1; i <= a.size(); i++) {
        older.swap(old);
        old.swap(row);
        row[0] = i;
        for (size_t j = 1; j <= b.size(); j++) {
            row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] != b[j - 1])});
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = std::min(row[j], older[j - 2] + 1);
        }
        if (std::ranges::min(row) > most)
            return most + 1;
    }
    return row.back();
}

// The bytes of the first character, or 0 if it is a control character or not UTF-8.
size_t printable_length(std::string_view text) {
    const auto lead = static_cast<uint8_t>(text[0]);
    if (lead < 0x80)
        return lead >= 0x20 && lead != 0x7f ? 1 : 0;

    const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || text.size() < length)
        return 0;
    uint32_t code = lead & (0x7fU >> length);
    for (const char byte : text.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (byte & 0x3fU);
    }
    const uint32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
    const bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= least && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

std::string_view trim(std::string_view text) {
    constexpr std::string_view space = " \t\r\n";
    const size_t first = text.find_first_not_of(space);
    if (first == std::string_view::npos)
        return {};
    return text.substr(first, text.find_last_not_of(space) - first + 1);
}

std::string to_lower(std::string_view text) {
    std::string lower(text);
    for (char& c : lower) {
        if (c >= 'A' && c <= 'Z')
            c = static_cast<char>(c - 'A' + 'a');
    }
    return lower;
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
    return a.size() == b.size() && to_lower(a) == to_lower(b);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> pieces;
    for (size_t start = 0; start < text.size();) {
        const size_t end = std::min(text.find_first_of(separators, start), text.size());
        if (const auto piece = trim(text.substr(start, end - start)); !piece.empty())
            pieces.push_back(piece);
        start = end + 1;
    }
    return pieces;
}

std::string join_with(const std::vector<std::string>& items, std::string_view conjunction) {
    if (items.size() < 2)
        return items.empty() ? "" : items[0];
    return fmt::format("{} {} {}", fmt::join(items.begin(), items.end() - 1, ", "), conjunction,
                       items.back());
}

std::string counted(uint64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<uint64_t> parse_unsigned(std::string_view text, int base) {
    uint64_t value = 0;
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, value, base);
    if (error != std::errc() || end != last)
        return std::nullopt;
    return value;
}

std::optional<uint64_t> parse_decimal_or_hex(std::string_view text) {
    if (text.starts_with("0x") || text.starts_with("0X"))
        return parse_unsigned(text.substr(2), 16);
    return parse_unsigned(text);
}

bool is_glob(std::string_view text) {
    return text.find_first_of("*?[") != std::string_view::npos;
}

bool glob_match(std::string_view pattern, std::string_view text) {
    return fnmatch(std::string(pattern).c_str(), std::string(text).c_str(), 0) == 0;
}

std::vector<std::string> similar(std::string_view word,
                                 const std::vector<std::string>& candidates) {
    const std::string typed = to_lower(word);
    const size_t tolerance = std::min<size_t>(1 + typed.size() / 5, 3);
    std::vector<std::pair<size_t, std::string>> ranked;
    for (const std::string& candidate : candidates) {
        const std::string lower = to_lower(candidate);
        const size_t distance = edit_distance(typed, lower, tolerance);
        if (distance <= tolerance)
            ranked.emplace_back(distance, candidate);
        else if (typed.size() >= 3 && lower.find(typed) != std::string::npos)
            ranked.emplace_back(tolerance + 1, candidate);
    }
    std::stable_sort(ranked.begin(), ranked.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });

    std::vector<std::string> best;
    for (const auto& [rank, candidate] : ranked) {
        if (rank == ranked[0].first && best.size() < max_suggestions &&
            std::find(best.begin(), best.end(), candidate) == best.end())
            best.push_back(candidate);
    }
    return best;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates,
                         std::string_view otherwise) {
    const auto best = similar(word, candidates);
    return best.empty() ? std::string(otherwise)
                        : fmt::format("did you mean {}?", join_with(best, "or"));
}

std::string printable(std::string_view text) {
    if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }))
        return std::string(text);
    std::string out;
    while (!text.empty()) {
        const size_t length = printable_length(text);
        if (length > 0)
            out += text.substr(0, length);
        else
            out += fmt::format("\\x{:02x}", static_cast<uint8_t>(text[0]));
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return out;
}

}  // namespace perfx
