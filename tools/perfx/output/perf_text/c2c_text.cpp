// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/c2c_text.h"

#include <fmt/format.h>

#include "base/parallel.h"
#include "base/text.h"
#include "output/perf_text/table_text.h"

namespace perfx {
namespace {

class ContentionText {
public:
    ContentionText(const ContentionReport& report, const ContentionStyle& style,
                   size_t terminal_width, const Sink& sink)
        : report_(report),
          style_(style),
          terminal_width_(terminal_width),
          tables_(report, style),
          out_(sink) {}

    void write(const std::vector<std::string>& notes) {
        write_summary();
        for (const std::string& note : notes)
            out_ += "\n# " + printable(note) + "\n";
        if (!style_.only_summary && !report_.lines.empty()) {
            // A batch bounds the memory of a report with very many lines.
            constexpr size_t batch = 256;
            for (size_t first = 0; first < report_.lines.size(); first += batch)
                write_lines(first, std::min(batch, report_.lines.size() - first));
        }
        out_.flush();
    }

private:
    struct Details {
        std::vector<std::pair<std::string, std::string>> facts;
        ContentionTable offsets, code;
    };

    // The first batch comes with the table of all lines.
    void write_lines(size_t first, size_t count) {
        const auto lines = std::span(report_.lines).subspan(first, count);
        std::vector<Details> details(count);
        ContentionTable overview;
        const unsigned jobs = report_.session.options().read.jobs;
        parallel_for(2 + count, jobs, [&](size_t task, unsigned) {
            if (task == 0) {
                // Symbols get their numbers in order of appearance, so these are one task.
                for (size_t i = 0; i < count; i++)
                    details[i].code = tables_.code(lines[i]);
            } else if (task >= 2) {
                details[task - 2].facts = tables_.facts(lines[task - 2]);
                details[task - 2].offsets = tables_.offsets(lines[task - 2]);
            } else if (first == 0) {
                overview = tables_.lines();
            }
        });
        if (first == 0) {
            out_ += "\n";
            banner("Shared Data Cache Line Table");
            write_table(overview, style_.color);
            out_ += "\n";
            banner("Shared Cache Line Distribution Pareto");
        }
        for (size_t i = 0; i < count; i++) {
            write_details(first + i, details[i]);
            out_.flush_if_full();
        }
    }

    void banner(std::string_view title) {
        constexpr size_t width = 49;
        out_ += fmt::format("{0:=<{1}}\n{2:>{3}}\n{0:=<{1}}\n", "", width, title,
                            (width + title.size()) / 2);
    }

    void write_summary() {
        const auto line = [&](std::string_view label, const auto& value) {
            out_ += fmt::format("  {:<34}: {:>10}\n", label, value);
        };
        banner("Trace Event Information");
        for (const SummaryCount& count : summary_of(report_)) {
            if (count.is_basic || count.value > 0 || style_.only_summary)
                line(count.label, count.text.empty() ? std::to_string(count.value) : count.text);
        }
        std::string_view label = "Events";
        for (const std::string& event : report_.event_names())
            line(std::exchange(label, ""), printable(event));
        line("Cachelines sort on", ranking_of(report_));
    }

    void write_details(size_t index, const Details& details) {
        const DetailedLine& line = report_.lines[index];
        out_ += "\n" + tables_.title(index) + "\n";
        // Scripts parse the piped text, so its layout is fixed.
        if (terminal_width_ > 0)
            out_ += "  " + line.verdict.padding().answer + "\n";
        for (const auto& [label, text] : details.facts) {
            if (!text.empty())
                out_ += fmt::format("  {:<9} {}\n", label, printable(text));
        }
        out_ += "\n";
        write_table(details.offsets, false);
        out_ += "\n";
        write_table(details.code, false);
    }

    // Without the spacing that a long table gets.
    void write_table(const ContentionTable& part, bool color) {
        TextStyle style;
        style.color = color;
        style.terminal_width = terminal_width_;
        std::string all;
        write_text(part.table, style, [&](std::string_view piece) { all += piece; });
        for (size_t at = 0; at < all.size(); at = all.find('\n', at) + 1) {
            std::string_view line(all.data() + at, all.find('\n', at) - at);
            line = line.substr(0, line.find_last_not_of(' ') + 1);
            if (line.size() > 1)
                out_.append(line).push_back('\n');
        }
        if (!part.left_out.empty())
            out_ += "# " + part.left_out + "\n";
    }

    const ContentionReport& report_;
    const ContentionStyle& style_;
    const size_t terminal_width_;
    ContentionTables tables_;
    BufferedText out_;
};

}  // namespace

void write_contention_text(const ContentionReport& report, const std::vector<std::string>& notes,
                           ContentionStyle style, size_t terminal_width, const Sink& sink) {
    // On a terminal the tables get whole names, which are then shortened from the middle.
    style.full_symbols |= terminal_width > 0;
    ContentionText(report, style, terminal_width, sink).write(notes);
}

}  // namespace perfx
