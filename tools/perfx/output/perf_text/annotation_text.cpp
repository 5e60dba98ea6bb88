// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/annotation_text.h"

#include <fmt/format.h>

#include "base/text.h"
#include "output/perf_text/call_graph_text.h"

namespace perfx {
namespace {

// In percent. Less is neither coloured nor marked with its source line.
constexpr double least_notable_share = 0.5;

class AnnotationText {
public:
    AnnotationText(const Annotation& annotation, const AnnotationStyle& style)
        : annotation_(annotation),
          style_(style),
          figure_width_(style.figure == AnnotationStyle::Figure::period ? 11 : 7),
          width_((figure_width_ + 1) * annotation.events.size()),
          address_width_(fmt::formatted_size(
              "{:x}", style.is_brief ? annotation.instructions.back().offset
                                     : annotation.instructions.back().address)) {
        for (const AnnotatedInstruction& one : annotation.instructions)
            most_bytes_ = std::max(most_bytes_, one.bytes.size());
    }

    std::string make(std::string_view label) {
        if (style_.with_line_summary)
            add_line_summary();
        if (style_.is_brief)
            add_brief_heading(label);
        else
            add_heading(label);
        for (const std::string& note : annotation_.notes)
            add_remark("", note);
        if (!annotation_.section.empty())
            add_remark("", fmt::format("Disassembly of section {}:", annotation_.section));
        add_remark("", fmt::format("{:016x} <{}>:", annotation_.instructions[0].address,
                                   annotation_.name));
        for (const AnnotatedInstruction& one : annotation_.instructions) {
            if (style_.with_source && one.line && one.starts_line)
                add_source(one, *one.line);
            add_instruction(one);
        }
        return std::move(out_);
    }

private:
    std::string path_text(std::string_view path) const {
        return printable(style_.full_paths ? path : path.substr(path.rfind('/') + 1));
    }
    std::string line_text(const SourceLine& line) const {
        return fmt::format("{}:{}", path_text(line.path), line.line);
    }
    std::string in_color(const std::string& text, double percent) const {
        return style_.color ? colored(text, percent) : text;
    }
    double share(const Hits& hits, size_t event) const {
        return style_.percent_type.of(hits, annotation_.events[event]);
    }
    std::string_view figure_name() const {
        return std::array{"Percent", "Samples", "Period"}.at(static_cast<size_t>(style_.figure));
    }
    std::string percent_name() const {
        return fmt::format("{} {}", style_.percent_type.is_global ? "global" : "local",
                           style_.percent_type.of_samples ? "hits" : "period");
    }
    // The binary, or the file that stood in for it.
    std::string code_name() const {
        return annotation_.binary->is_of_the_kernel() ? annotation_.code_path
                                                      : annotation_.binary->long_name;
    }

    void add_line_summary() {
        std::map<std::pair<std::string, unsigned>, std::vector<double>> lines;
        for (const AnnotatedInstruction& one : annotation_.instructions) {
            if (!one.line)
                continue;
            std::vector<double>& shares = lines[{one.line->path, one.line->line}];
            shares.resize(one.events.size());
            for (size_t i = 0; i < shares.size(); i++)
                shares[i] += share(one.events[i].hits, i);
        }
        std::multimap<std::vector<double>, SourceLine, std::greater<>> hottest;
        for (const auto& [line, shares] : lines) {
            if (std::ranges::max(shares) > least_notable_share)
                hottest.emplace(shares, SourceLine{line.first, line.second});
        }
        out_ +=
            fmt::format("\nSorted summary for file {}\n{:-<46}\n\n", printable(code_name()), "");
        if (hottest.empty())
            out_ += lines.empty() ? " No source lines are known\n" : " Nothing higher than 0.5%\n";
        for (const auto& [shares, line] : hottest) {
            for (const double percent : shares)
                out_ += in_color(fmt::format(" {:7.2f}", percent), percent);
            out_ += fmt::format(" {}\n", line_text(line));
        }
    }

    void add_heading(std::string_view label) {
        const std::string heading = fmt::format(
            " {:<{}}|\tSource code & Disassembly of {} for {} ({} samples, percent: {})\n",
            figure_name(), width_, path_text(code_name()), printable(label),
            annotation_.events[0].of_function.samples, percent_name());
        out_ += heading + std::string(heading.size() + 4, '-') + '\n';
    }

    void add_brief_heading(std::string_view label) {
        Hits all;
        for (const AnnotatedEvent& event : annotation_.events)
            all += event.of_function;
        out_ += fmt::format(
            "Samples: {}  of event{} '{}', Event count (approx.): {}, [percent: {}]\n{}{} {}\n{}\n",
            all.samples, annotation_.events.size() > 1 ? "s" : "", printable(label), all.period,
            percent_name(), printable(annotation_.name),
            annotation_.name.find('(') == std::string::npos ? "()" : "", printable(code_name()),
            figure_name());
    }

    void add_remark(std::string_view number, std::string_view text) {
        out_ += fmt::format(" {:{}}{} {:<{}} {}", "", width_, style_.is_brief ? ' ' : ':',
                            style_.is_brief ? "" : number, address_width_, printable(text));
        out_.erase(out_.find_last_not_of(' ') + 1) += '\n';
    }

    // A file is named where the lines change over to it, as they do for inlined code.
    void add_source(const AnnotatedInstruction& one, const SourceLine& line) {
        if (one.source.empty() || line.path != last_path_)
            add_remark("", line_text(line));
        last_path_ = line.path;
        for (const ShownSource& source : one.source)
            add_remark(std::to_string(source.number), source.text);
    }

    std::string figure_text(const Hits& hits, double percent) const {
        if (style_.is_brief && hits.samples == 0)
            return std::string(figure_width_ + 1, ' ');
        if (style_.figure == AnnotationStyle::Figure::percent)
            return fmt::format(" {:{}.2f}", percent, figure_width_);
        return fmt::format(
            " {:{}}", style_.figure == AnnotationStyle::Figure::period ? hits.period : hits.samples,
            figure_width_);
    }

    static std::string_view arrow_of(const AnnotatedInstruction& one) {
        if (one.jumps_to)
            return *one.jumps_to > one.offset ? "↓" : "↑";
        if (one.flow == isa::Flow::ret)
            return "←";
        return one.flow == isa::Flow::ordinary || one.flow == isa::Flow::trap ? " " : "→";
    }

    void add_instruction(const AnnotatedInstruction& one) {
        double largest = 0;
        for (size_t i = 0; i < one.events.size(); i++) {
            const double percent = share(one.events[i].hits, i);
            largest = std::max(largest, percent);
            out_ += in_color(figure_text(one.events[i].hits, percent), percent);
        }
        if (style_.is_brief)
            out_ += fmt::format("  {:>{}} {} ",
                                one.is_jumped_to ? fmt::format("{:x}:", one.offset) : "",
                                address_width_ + 1, arrow_of(one));
        else
            out_ += fmt::format(" :   {:{}x}:   ", one.address, address_width_);
        if (style_.with_bytes) {
            const std::vector<uint8_t> bytes(one.bytes.begin(), one.bytes.end());
            out_ += fmt::format("{:<{}}", fmt::format("{:02x}", fmt::join(bytes, " ")),
                                3 * most_bytes_ + 2);
        }
        const std::string operands = style_.is_brief ? one.brief_operands() : one.whole_operands();
        out_ += operands.empty() ? one.mnemonic
                                 : fmt::format("{:<6} {}", one.mnemonic, printable(operands));
        add_comments(one, largest);
        out_ += '\n';
    }

    void add_comments(const AnnotatedInstruction& one, double largest) {
        if (!one.data_type.empty())
            out_ += "\t\t# data-type: " + printable(one.data_type);
        if (style_.with_line_summary && one.line && largest > least_notable_share) {
            const std::string line = line_text(*one.line);
            if (std::exchange(last_marked_, line) != line)
                out_ += in_color(" // " + line, largest);
        }
        for (size_t i = 0; i < one.events.size(); i++) {
            if (const std::string text = access_text(one.events[i]); !text.empty())
                out_ += printable(fmt::format(
                    "  // {}{}", one.events.size() > 1 ? annotation_.events[i].label + ": " : "",
                    text));
        }
    }

    const Annotation& annotation_;
    const AnnotationStyle& style_;
    // Of one event's figure, of all figures, and of an address.
    const size_t figure_width_, width_, address_width_;
    size_t most_bytes_ = 0;
    std::string last_path_, last_marked_;
    std::string out_;
};

}  // namespace

std::string annotation_text(const Annotation& annotation, std::string_view label,
                            const AnnotationStyle& style) {
    return AnnotationText(annotation, style).make(label);
}

}  // namespace perfx
