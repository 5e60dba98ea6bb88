// SPDX-License-Identifier: GPL-2.0
#include "output/export/page.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

#include "output/export/page_assets.h"

namespace perfx {
namespace {

constexpr size_t most_warnings = 200;

// Only the page's own script and style are allowed, and they cannot fetch or write markup.
constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '{}'; style-src '{}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>perfx</title>
<style>{}</style>
</head>
<body>
<noscript>This page is drawn by its own JavaScript. Without that, use --format text or csv.</noscript>
<script type="application/json" id="data">)";

// In JSON these occur only inside strings. With no "<" there is neither "</script>" nor "<!--".
std::string for_script_element(std::string_view json) {
    constexpr auto escapes =
        std::to_array<std::pair<std::string_view, std::string_view>>({{"<", "\\u003c"},
                                                                      {">", "\\u003e"},
                                                                      {"&", "\\u0026"},
                                                                      {"\xe2\x80\xa8", "\\u2028"},
                                                                      {"\xe2\x80\xa9", "\\u2029"}});
    std::string out;
    while (!json.empty()) {
        const auto* found = std::ranges::find_if(
            escapes, [&](const auto& escape) { return json.starts_with(escape.first); });
        out += found != escapes.end() ? found->second : json.substr(0, 1);
        json.remove_prefix(found != escapes.end() ? found->first.size() : 1);
    }
    return out;
}

Json warnings_of(const Page& page) {
    std::vector<Json> warnings;
    for (const Advice& warning : page.warnings) {
        if (warnings.size() == most_warnings) {
            warnings.push_back(json_object(
                {{"message", fmt::format("further warnings: {}",
                                         grouped(page.warnings.size() - most_warnings))},
                 {"hint", "they are all on stderr"}}));
            break;
        }
        warnings.push_back(json_object({{"message", warning.message}, {"hint", warning.hint}}));
    }
    return warnings;
}

}  // namespace

void write_page(const Page& page, KernelMask& mask, const Sink& sink) {
    std::vector<Json> sections;
    sections.reserve(page.sections.size());
    for (const Page::Section& section : page.sections)
        sections.push_back(
            json_object({{"id", section.id}, {"title", section.title}, {"views", section.views}}));
    sink(fmt::format(head, page_script.hash, page_style.hash, page_style.text));
    const std::function<std::string(std::string_view)> masked = [&](std::string_view text) {
        return mask.text(text);
    };
    std::string data;
    JsonWriter json(data, {.after_name = ":", .between_items = ",", .edit_text = &masked});
    json.open_object().members({{"title", page.title},
                                {"facts", facts_view(page.facts)},
                                {"warnings", warnings_of(page)},
                                {"notes", page.notes},
                                {"sections", sections}});
    json.name("code").encoded_value(
        json_text(page.code, {.after_name = ":", .between_items = ","}));
    json.close();
    sink(for_script_element(data));
    sink(fmt::format("</script>\n<script>{}</script>\n</body>\n</html>\n", page_script.text));
}

Json note_view(std::string_view text) {
    return json_object({{"kind", "note"}, {"text", text}});
}

Json remark_view(std::string_view text) {
    return json_object({{"kind", "remark"}, {"text", text}});
}

Json missing_view(const Advice& why) {
    return json_object({{"kind", "missing"}, {"message", why.message}, {"hint", why.hint}});
}

Json facts_view(const Facts& facts) {
    std::vector<std::vector<std::string>> known;
    for (const auto& [label, text] : facts) {
        if (!text.empty())
            known.push_back({label, text});
    }
    return json_object({{"kind", "facts"}, {"facts", known}});
}

Json fold_view(std::string_view title, bool is_open, const Views& views) {
    return json_object({{"kind", "fold"}, {"title", title}, {"open", is_open}, {"views", views}});
}

Json events_view(const std::vector<std::pair<std::string, Views>>& events, size_t all,
                 std::string_view first) {
    std::vector<Json> list;
    list.reserve(events.size());
    for (const auto& [name, views] : events)
        list.push_back(json_object({{"name", name}, {"views", views}}));
    return json_object(
        {{"kind", "events"},
         {"events", list},
         {"first", first},
         {"left_out", all > events.size()
                          ? fmt::format("Not on this page: {}. --format csv has them all.",
                                        grouped(all - events.size(), "further event"))
                          : ""}});
}

std::string grouped(uint64_t number) {
    std::string text = std::to_string(number);
    for (size_t at = text.size(); at > 3; at -= 3)
        text.insert(at - 3, ",");
    return text;
}

std::string grouped(uint64_t number, std::string_view noun) {
    return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

}  // namespace perfx
