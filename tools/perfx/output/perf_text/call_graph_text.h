// SPDX-License-Identifier: GPL-2.0
// The call graph beneath a row, in perf's layouts.
#pragma once

#include <map>

#include "output/perf_text/table_text.h"

namespace perfx {

// In perf's colour for a share of this size.
std::string colored(std::string_view text, double percent);

class CallGraphText {
public:
    // The table must have call graphs.
    CallGraphText(const Table& table, const TextStyle& style);

    void append(size_t row, std::string& out);

private:
    const std::string& whole_label(uint32_t frame);
    // For a line that has `indent` characters before the label.
    const std::string& label(uint32_t frame, size_t indent);
    std::string measure(uint64_t samples, uint64_t period, uint64_t whole) const;
    void append_tree(std::vector<Chain> chains, std::string& out);
    void append_branches(const CallNode& node, uint64_t whole, std::string& margin,
                         std::string& out);
    void append_list(std::vector<Chain> chains, std::string& out);

    const CallGraphs& graphs_;
    const CallGraphStyle& style_;
    const TextStyle& text_style_;
    const uint64_t whole_;
    std::vector<std::string> labels_;
    // All the labels, for each width that a terminal has left for one.
    std::map<size_t, std::vector<std::string>> short_labels_;
};

}  // namespace perfx
