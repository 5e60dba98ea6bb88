// SPDX-License-Identifier: GPL-2.0
// One HTML file that needs nothing else. Its markup is fixed, and all that a recording says is
// data, which the page's script puts in text nodes.
#pragma once

#include "base/sink.h"
#include "model/advice.h"
#include "output/export/kernel_mask.h"
#include "table/json.h"

namespace perfx {

// Each is an object whose `kind` web/page.js knows how to draw.
using Views = std::vector<Json>;
// Labels and their texts.
using Facts = std::vector<std::pair<std::string, std::string>>;

struct Page {
    struct Section {
        // What links call it.
        std::string_view id;
        std::string_view title;
        Views views;
    };

    std::string title;
    Facts facts;
    std::vector<Advice> warnings;
    std::vector<std::string> notes;
    std::vector<Section> sections;
    // It is from page_code.h, or null.
    Json code;
};

// Every text of the page passes through `mask`, but for its code, which has done so as it was made.
void write_page(const Page& page, KernelMask& mask, const Sink& sink);

Json note_view(std::string_view text);
// It stands out more than a note.
Json remark_view(std::string_view text);
// In place of a view that has no data.
Json missing_view(const Advice& why);
// Without those whose text is empty.
Json facts_view(const Facts& facts);
// Its views are drawn when it is first opened.
Json fold_view(std::string_view title, bool is_open, const Views& views);

// A page has views of only so many events.
inline constexpr size_t most_page_events = 50;

// Names are whole, and a template's can run to many kilobytes. So a table ends at this many bytes
// of them, and so do the flame graphs of all events together.
inline constexpr size_t most_name_bytes = size_t{10} << 20;

// One event's views at a time, starting with `first`. `all` counts those that are not given too.
Json events_view(const std::vector<std::pair<std::string, Views>>& events, size_t all,
                 std::string_view first);

// "1,234,567".
std::string grouped(uint64_t number);
// "1 row", "2,000 rows".
std::string grouped(uint64_t number, std::string_view noun);

}  // namespace perfx
