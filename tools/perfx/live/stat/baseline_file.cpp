// SPDX-License-Identifier: GPL-2.0
#include "live/stat/baseline_file.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fmt/format.h>
#include <jansson.h>
#include <map>
#include <memory>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_width.h"

namespace perfx {
namespace {

constexpr const char* how_to_write_one =
    "write one with `perfx stat -I IRQS -r 5 -j -o FILE COMMAND`";

// One line that holds a count.
class CountLine {
public:
    CountLine(const std::string& path, std::string_view line) : path_(path), line_(line) {
        // A workload's last words may have no line break after them.
        for (const char* start : {R"({"interval")", R"({"cpu")", R"({"counter-value")", "{"}) {
            if (const size_t at = line.find(start); at != std::string_view::npos) {
                line_ = line.substr(at);
                break;
            }
        }
        json_error_t error;
        object_.reset(json_loadb(line_.data(), line_.size(), JSON_DECODE_INT_AS_REAL, &error));
        if (!json_is_object(object_.get()))
            refuse("a count is not a whole JSON object on one line");
    }

    bool has(const char* name) const { return member(name) != nullptr; }

    std::string text(const char* name) const {
        if (!json_is_string(member(name)))
            refuse(fmt::format("\"{}\" is {}", name, has(name) ? "not a text" : "missing"));
        return printable(json_string_value(member(name)));
    }

    // A member that is missing or null has no number.
    std::optional<double> number(const char* name, double least = -largest) const {
        if (!has(name) || json_is_null(member(name)))
            return std::nullopt;
        const double value = json_number_value(member(name));
        if (!json_is_number(member(name)))
            refuse(fmt::format("\"{}\" is not a number", name));
        if (value < least || value > largest)
            refuse(fmt::format("\"{}\" is out of range", name));
        return value;
    }

private:
    // This is about the most that a 64-bit counter holds.
    static constexpr double largest = 1.8e19;

    const json_t* member(const char* name) const { return json_object_get(object_.get(), name); }

    [[noreturn]] void refuse(std::string_view cause) const {
        throw Error(fmt::format("the baseline {} is damaged: {}, at `{}`", printable(path_), cause,
                                shortened(printable(line_), 60)),
                    how_to_write_one);
    }

    struct Release {
        void operator()(json_t* json) const { json_decref(json); }
    };

    const std::string& path_;
    std::string_view line_;
    std::unique_ptr<json_t, Release> object_;
};

CallFigure figure_in(const CountLine& line) {
    CallFigure figure = {.event = line.text("event"),
                         .irq = line.text("irq"),
                         .handler = line.text("handler"),
                         .scope = line.text("scope"),
                         .cpu = line.has("cpu") ? line.text("cpu") : "",
                         .backend = line.text("backend"),
                         .calls = line.number("calls", 0).value_or(0),
                         .per_call = line.number("per-call"),
                         .fixed = line.number("fixed")};
    // Version 0.1.0 has only "variance", which is the total's and says nothing of one call.
    if (const auto error = line.number("per-call-variance", 0)) {
        figure.error_percent = *error;
        figure.runs = static_cast<size_t>(line.number("per-call-runs", 1).value_or(1));
    }
    return figure;
}

// Keeps the rows of the last result that has each identity, in the order of the file.
class LatestRows {
public:
    // Nothing marks where a result ends, and one result can have two IRQs of one name. Those were
    // counted for the very same time, which tells them from an IRQ that got a new number.
    void add(CallFigure figure, std::optional<double> runtime) {
        Namesakes& known = by_identity_[figure.identity()];
        if (known.runtime != runtime || known.places.contains(figure.irq)) {
            for (const auto& [irq, place] : known.places)
                rows_.erase(place);
            known = {runtime, {}};
        }
        known.places[figure.irq] = added_;
        rows_[added_++] = std::move(figure);
    }

    std::vector<CallFigure> rows() const {
        std::vector<CallFigure> all;
        all.reserve(rows_.size());
        for (const auto& [place, row] : rows_)
            all.push_back(row);
        return all;
    }

private:
    struct Namesakes {
        std::optional<double> runtime;
        std::map<std::string, size_t> places;
    };

    std::map<CallFigure::Identity, Namesakes> by_identity_;
    std::map<size_t, CallFigure> rows_;
    size_t added_ = 0;
};

}  // namespace

StatBaseline parse_stat_baseline(const std::string& path, std::string_view text) {
    const auto refuse = [&](std::string_view cause, const char* hint = how_to_write_one) {
        throw Error(fmt::format("the baseline {} {}", printable(path), cause), hint);
    };
    if (trim(text).empty())
        refuse("is empty");
    if (text.starts_with("PERFILE2"))
        refuse("is a recording", "compare recordings with `perfx report --baseline`");

    LatestRows latest;
    std::string_view lack = "has no counts in JSON";
    for (const std::string_view candidate : split(text, "\n")) {
        if (candidate.find(R"("counter-value")") == std::string_view::npos)
            continue;
        const CountLine line(path, candidate);
        if (!line.has("irq"))
            lack = "was counted without -I";
        else if (line.has("interval"))
            lack = "has the intervals of --interval-print, and no whole run";
        else
            latest.add(figure_in(line), line.number("event-runtime"));
    }

    StatBaseline baseline = {path, latest.rows()};
    if (baseline.rows.empty())
        refuse(lack);
    if (std::ranges::none_of(baseline.rows, [](auto& row) { return row.per_call.has_value(); }))
        refuse(std::ranges::any_of(baseline.rows, [](auto& row) { return row.calls > 0; })
                   ? "has interrupts, but no event that was counted in them"
                   : "has no interrupts in which an event was counted",
               "measure it again, with a command that makes the handler run");
    return baseline;
}

StatBaseline read_stat_baseline(const std::string& path) {
    const std::optional<std::string> text = read_text(path);
    if (!text) {
        const int error = errno;
        throw Error(
            fmt::format("cannot read the baseline {}: {}", printable(path), strerror(error)),
            error == EACCES ? "give --baseline a file that you may read" : how_to_write_one);
    }
    return parse_stat_baseline(path, *text);
}

}  // namespace perfx
