// SPDX-License-Identifier: GPL-2.0
#include "live/stat/call_figure.h"

#include <algorithm>

#include "base/text.h"
#include "base/text_width.h"

namespace perfx {
namespace {

std::vector<std::string> sorted_parts(std::string_view joined) {
    const auto pieces = split(joined, "+");
    std::vector<std::string> parts(pieces.begin(), pieces.end());
    std::ranges::sort(parts);
    return parts;
}

}  // namespace

CallFigure::Identity CallFigure::identity() const {
    // The handler of "all+softirq:BLOCK" is just "all", so the sources without numbers count too.
    std::vector<std::string> named_sources = sorted_parts(irq);
    std::erase_if(named_sources, [](const std::string& source) {
        return source.find_first_of("0123456789") != std::string::npos;
    });
    return {{event, scope, cpu}, sorted_parts(handler), named_sources};
}

std::string CallFigure::source_label() const {
    constexpr size_t longest_name = 48;
    const bool has_no_name = handler == "all" || irq == "other";
    std::string text = shortened(has_no_name ? irq : handler, longest_name);
    if (!has_no_name && (scope == "thread" || scope == "whole-thread"))
        text = (scope == "thread" ? "thread of " : "whole thread of ") + text;
    return cpu.empty() ? text : text + " on CPU " + cpu;
}

}  // namespace perfx
