// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/stat_changes.h"

#include <algorithm>
#include <array>
#include <fmt/format.h>

#include "base/text.h"
#include "base/text_width.h"
#include "output/perf_text/stat_text.h"

namespace perfx {
namespace {

// The cells are before, after, change, error, event, source and verdict.
using ChangeCells = std::array<std::string, 7>;
constexpr size_t numeric_change_cells = 4;

std::string verdict_in_words(const CallChange& change, std::optional<double> limit) {
    constexpr std::array words = {"higher",        "lower",           "within the noise",
                                  "noise unknown", "not in baseline", "not in this run"};
    return fmt::format("{}{}", words.at(static_cast<size_t>(change.verdict)),
                       limit && change.fails(*limit) ? ", FAILS" : "");
}

std::string aligned_changes(const std::vector<ChangeCells>& lines) {
    std::array<size_t, std::tuple_size_v<ChangeCells>> widths{};
    for (const ChangeCells& cells : lines) {
        for (size_t i = 0; i < cells.size(); i++)
            widths[i] = std::max(widths[i], width_of(cells[i]));
    }
    std::string out;
    for (const ChangeCells& cells : lines) {
        out += ' ';
        for (size_t i = 0; i < cells.size(); i++) {
            const std::string gap(widths[i] - width_of(cells[i]), ' ');
            out += "  " + (i < numeric_change_cells ? gap + cells[i] : cells[i] + gap);
        }
        out.erase(out.find_last_not_of(' ') + 1);
        out += '\n';
    }
    return out;
}

}  // namespace

std::string format_changes(const StatReport& report, std::string_view thousands) {
    if (!report.changes)
        return "";
    const CallChanges& changes = *report.changes;
    const auto figure = [&](std::optional<double> value) {
        return value ? with_thousands(fmt::format("{:.2f}", *value), thousands) : "-";
    };

    std::vector<ChangeCells> lines = {{"before", "after", "change", "error", "event", "in", ""}};
    bool has_error = false;
    bool lacks_error = false;
    for (size_t i = 0; i < changes.rows.size(); i++) {
        const CallChange& row = changes.rows[i];
        const std::optional<double> before = row.before ? row.before->per_call : std::nullopt;
        if (!before && !row.now.per_call)
            continue;
        lines.push_back(
            {figure(before), figure(row.now.per_call),
             row.percent ? fmt::format("{:+.2f}%", *row.percent) : "-",
             row.error ? fmt::format("+- {:.2f}%", *row.error) : "-",
             row.now.event + (report.events[report.rows[i].event].is_clock() ? " (ns)" : ""),
             row.now.source_label(), verdict_in_words(row, changes.limit)});
        has_error |= row.error.has_value();
        lacks_error |= row.verdict == CallChange::Verdict::unknown;
    }
    if (lines.size() == 1)
        return "";

    std::string legend;
    if (has_error)
        legend += " The error is that of the change, at 95% confidence.\n";
    if (lacks_error)
        legend += " To tell a change from the noise, measure both sides with -r.\n";
    return fmt::format(" Per call, against {}:\n\n{}\n{}{}", printable(changes.baseline_path),
                       aligned_changes(lines), legend, legend.empty() ? "" : "\n");
}

}  // namespace perfx
