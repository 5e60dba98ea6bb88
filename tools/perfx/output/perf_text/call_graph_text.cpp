// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/call_graph_text.h"

#include <algorithm>
#include <bit>
#include <fmt/core.h>

#include "base/percent.h"
#include "base/short_names.h"
#include "base/text.h"
#include "base/text_width.h"

namespace perfx {
namespace {

using Form = CallGraphStyle::Form;

constexpr std::string_view first_margin = "            ";
constexpr std::string_view flat_margin = "                ";
constexpr std::string_view level = "          ";

size_t at_most(size_t count, size_t limit) {
    return limit == 0 ? count : std::min(count, limit);
}

// Without the escapes of colored().
size_t size_on_screen(std::string_view amount) {
    return amount.size() - (amount.starts_with('\033') ? colored("", 100).size() : 0);
}

}  // namespace

std::string colored(std::string_view text, double percent) {
    if (percent <= 0.5)
        return std::string(text);
    return fmt::format("\033[{}m{}\033[m", percent >= 5 ? 31 : 32, text);
}

CallGraphText::CallGraphText(const Table& table, const TextStyle& style)
    : graphs_(*table.call_graphs),
      style_(graphs_.style),
      text_style_(style),
      whole_(table.whole),
      labels_(graphs_.labels->size()) {}

const std::string& CallGraphText::whole_label(uint32_t frame) {
    std::string& text = labels_[frame];
    if (text.empty()) {
        text = printable((*graphs_.labels)[frame]);
        // Java's names have semicolons, which would read as further frames.
        if (style_.form == Form::folded && text_style_.separator.empty())
            std::ranges::replace(text, ';', ':');
    }
    return text;
}

const std::string& CallGraphText::label(uint32_t frame, size_t indent) {
    const std::string& whole = whole_label(frame);
    const size_t line = text_style_.terminal_width;
    // A deep branch has to be scrolled to, and there its names should still be readable.
    const size_t width = indent + least_name_width <= line ? line - indent : scrolled_name_width;
    if (line == 0 || !text_style_.separator.empty() || width_of(whole) <= width)
        return whole;
    // All labels are shortened together, so the widths go in steps: 24, 32, 48, 64, 96 and so on.
    const size_t power = std::bit_floor(width), step = power | (width & power / 2);
    std::vector<std::string>& labels = short_labels_[step];
    if (labels.empty()) {
        for (uint32_t other = 0; other < labels_.size(); other++)
            whole_label(other);
        labels = short_names(labels_, step, terminal_ellipsis);
    }
    return labels[frame];
}

std::string CallGraphText::measure(uint64_t samples, uint64_t period, uint64_t whole) const {
    if (style_.measure != CallGraphStyle::Measure::percent)
        return std::to_string(style_.measure == CallGraphStyle::Measure::count ? samples : period);
    const double percent = percent_of(period, whole);
    const std::string text = fmt::format("{:.2f}%", percent);
    return text_style_.color ? colored(text, percent) : text;
}

void CallGraphText::append(size_t row, std::string& out) {
    std::vector<Chain> chains = graphs_.of_row(row);
    if (chains.empty())
        return;
    if (style_.form == Form::flat || style_.form == Form::folded)
        append_list(std::move(chains), out);
    else
        append_tree(std::move(chains), out);
}

void CallGraphText::append_list(std::vector<Chain> chains, std::string& out) {
    chains = distinct_chains(std::move(chains), style_, whole_);
    const std::string between = text_style_.separator.empty() ? ";" : text_style_.separator;
    for (const Chain& chain :
         std::span(chains).first(at_most(chains.size(), style_.most_branches))) {
        const std::string amount = measure(chain.samples, chain.period, whole_);
        if (style_.form == Form::flat) {
            out += "           " + amount + "\n";
            for (const uint32_t frame : chain.frames)
                out.append(flat_margin).append(label(frame, flat_margin.size())) += '\n';
        } else {
            out += amount;
            for (const uint32_t& frame : chain.frames)
                out.append(&frame == chain.frames.data() ? " " : between)
                    .append(whole_label(frame));
        }
        out += '\n';
    }
}

void CallGraphText::append_tree(std::vector<Chain> chains, std::string& out) {
    uint64_t row_period = 0;
    for (const Chain& chain : chains)
        row_period += chain.period;
    const CallNode root = call_tree(std::move(chains), style_, whole_);

    const size_t size_before = out.size();
    std::string margin(first_margin);
    const CallNode* top = &root;
    // What all the row's samples share needs no figure.
    if (root.children.size() == 1 && root.children[0].run.period == row_period) {
        top = root.children.data();
        const auto frames = top->run.frames.subspan(style_.row_names_first_frame ? 1 : 0);
        for (const uint32_t& frame : frames.first(at_most(frames.size(), style_.most_branches))) {
            if (&frame == frames.data()) {
                out += fmt::format("{0}|\n{0}---", margin);
                margin += "   ";
            } else {
                out += margin;
            }
            out.append(label(frame, margin.size())) += '\n';
        }
    }
    append_branches(*top, style_.form == Form::fractal ? row_period : whole_, margin, out);
    if (out.size() > size_before)
        out += '\n';
}

void CallGraphText::append_branches(const CallNode& node, uint64_t whole, std::string& margin,
                                    std::string& out) {
    const bool is_relative = style_.form == Form::fractal;
    const size_t margin_size = margin.size();
    uint64_t samples_left = node.deeper_samples, period_left = whole;
    const size_t shown = at_most(node.children.size(), style_.most_branches);
    for (const CallNode& child : std::span(node.children).first(shown)) {
        samples_left -= child.run.samples;
        period_left -= child.run.period;
        const bool is_last = &child == &node.children.back() && (!is_relative || period_left == 0);
        const char stem = is_last ? ' ' : '|';
        const std::string amount = measure(child.run.samples, child.run.period, whole);
        // The stem and four dashes stand before the name too.
        out += fmt::format("{0}|{1}\n{0}{2}--{3}--{4}\n", margin, level, stem, amount,
                           label(child.run.frames[0], margin_size + 5 + size_on_screen(amount)));
        margin.append(1, stem).append(level);
        for (const uint32_t frame : child.run.frames.subspan(1))
            out.append(margin).append(label(frame, margin.size())) += '\n';
        append_branches(child, is_relative ? child.deeper_period : whole, margin, out);
        margin.resize(margin_size);
    }
    const bool by_count = style_.measure == CallGraphStyle::Measure::count;
    if (is_relative && shown > 0 && (by_count ? samples_left : period_left) > 0)
        out += fmt::format("{} --{}--[...]\n", margin, measure(samples_left, period_left, whole));
}

}  // namespace perfx
