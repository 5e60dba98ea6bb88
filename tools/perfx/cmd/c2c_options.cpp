// SPDX-License-Identifier: GPL-2.0
#include "cmd/c2c_options.h"

#include <charconv>
#include <fmt/core.h>
#include <unistd.h>

#include "base/text.h"

namespace perfx {
namespace {

constexpr OptionValue hit_kinds = one_of("HITS", "tot lcl rmt peer");
constexpr OptionValue coalesced_fields = one_of("FIELDS", "pid tid dso iaddr");

Coalescing parse_coalescing(Text text) {
    Coalescing by = {.iaddr = false};
    const auto words = split(text, ",");
    for (const std::string_view word : words.empty() ? std::vector{std::string_view()} : words) {
        const size_t choice = coalesced_fields.choose("--coalesce", word);
        *std::array{&by.pid, &by.tid, &by.dso, &by.iaddr}[choice] = true;
    }
    return by;
}

double parse_limit(Text text) {
    std::string_view digits = trim(text);
    digits.remove_suffix(digits.ends_with('%') ? 1 : 0);
    double limit = -1;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, limit).ptr != end || !(limit >= 0 && limit <= 100))
        throw UsageError(fmt::format("--percent-limit cannot be \"{}\"", text),
                         "give a percentage from 0 to 100");
    return limit;
}

SegmentType parse_segment_type(Text text) {
    SegmentType result;
    const size_t equals = std::min(text.find('='), text.size());
    std::string_view mapping = trim(std::string_view(text).substr(0, equals));
    std::string_view type = std::string_view(text).substr(std::min(equals + 1, text.size()));
    // A plus with no number after it is part of a name, as in libstdc++.
    if (const size_t plus = mapping.rfind('+'); plus != std::string_view::npos) {
        if (const auto start = parse_decimal_or_hex(mapping.substr(plus + 1))) {
            result.start = *start;
            mapping = mapping.substr(0, plus);
        }
    }
    const size_t at = type.find('@');
    if (at != std::string_view::npos)
        result.file = type.substr(at + 1);
    type = trim(type.substr(0, at));
    result.is_array = type.ends_with("[]");
    type.remove_suffix(result.is_array ? 2 : 0);
    for (const std::string_view keyword : {"struct ", "class ", "union ", "::"})
        type = trim(type.substr(type.starts_with(keyword) ? keyword.size() : 0));
    if (mapping.empty() || type.empty() || (at != std::string_view::npos && result.file.empty()))
        throw UsageError(fmt::format("--type-of cannot be \"{}\"", text),
                         "write MAPPING=STRUCT, as in /dev/shm/queue=ring");
    result.mapping = mapping;
    result.type = type;
    return result;
}

// Here -c and -d are perf c2c's, and nothing has a call chain or a time to show.
std::vector<Option> shared_options(Reading& reading) {
    std::vector<Option> options =
        joined({reading.input_options(), reading.selection_options(0), reading.symbol_options(),
                reading.header_options(), reading.format_options(Reading::Format::html)});
    std::ranges::find(options, "comms", &Option::name)->letter = 0;
    std::erase_if(options, [](const Option& option) {
        return std::ranges::count(split("max-stack ns itrace no-itrace", " "), option.name) > 0;
    });
    return options;
}

}  // namespace

std::vector<Option> ContentionOptions::table() {
    // clang-format off
    const std::vector<Option> own = {
        {'d', "display", hit_kinds, "rank by HITM (tot, lcl or rmt) or by peer; by default as the data suits",
         [&](Text t) { measure = &hit_measures.at(hit_kinds.choose("--display", t)); }},
        {'c', "coalesce", coalesced_fields, "what makes a row of code: pid, tid, dso, iaddr (default)",
         [&](Text t) { coalescing = parse_coalescing(t); }},
        {0, "type-of", "MAPPING=STRUCT", "name the fields in a mapping; also MAPPING+OFFSET, STRUCT[], STRUCT@FILE",
         [&](Text t) { types.push_back(parse_segment_type(t)); }},
        {0, "baseline", file_value, "compare with an earlier recording, by variable",
         [&](Text t) { baseline = t; }},
        {0, "double-cl", "", "take lines in pairs of 128 bytes, as some prefetchers do",
         [&](Text) { least_line_size = 128; }},
        {0, "percent-limit", "PERCENT", "leave out lines under this share of the hits; by default 0.1",
         [&](Text t) { chosen_limit_ = parse_limit(t); }},
        {0, "show-all", "", "show every contended line, and all its code and threads",
         [&](Text) { style.shows_all = true; }},
        {0, "stats", "", "show only the totals",
         [&](Text) { style.only_summary = true; }},
        {'N', "node-info", "", "show each node's share of a row of code; twice, its CPUs",
         [&](Text) { style.node_detail++; }},
        {0, "full-symbols", "", "do not cut long names short",
         [&](Text) { style.full_symbols = true; }},
        {0, "no-source", "", "do not look up source lines",
         [&](Text) { style.with_source = false; }},
    };
    // clang-format on
    return joined({own, reading.browser_options(), shared_options(reading)});
}

void ContentionOptions::finish(const Arguments& operands) {
    reading.finish(operands, Reading::Inputs::many);
    percent_limit = chosen_limit_.value_or(style.shows_all ? 0 : percent_limit);
    style.color = uses_color();
    if (baseline && style.only_summary)
        throw UsageError("--stats cannot be compared with a baseline",
                         "--baseline alone shows the totals of both runs");
    if (reading.format == Reading::Format::html && reading.header_only)
        throw UsageError("--header-only is text, and does not go with --format html",
                         "leave one out; the page names the machine");
    reading.refuse_terminal();
    reading.session.itrace = Itrace::memory_only();
    reading.session.times_accesses = true;
}

}  // namespace perfx
