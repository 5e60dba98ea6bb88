// SPDX-License-Identifier: GPL-2.0
#include "cmd/top.h"

#include <cerrno>
#include <climits>
#include <cstring>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/session/time_ranges.h"
#include "base/pending_file.h"
#include "base/text.h"
#include "cmd/terminal.h"
#include "live/counting/run.h"
#include "output/export/live_data.h"
#include "output/export/open_metrics.h"
#include "screen/live_screen.h"
#include "screen/screen_view.h"

namespace perfx {
namespace {

using TopFormat = TopOptions::Format;

// By its name or its heading.
std::string find_column(const Table& table, Text wanted) {
    std::vector<std::string> names;
    for (const Column& column : table.columns) {
        const std::string_view heading = column.heading;
        if (equal_ignoring_case(column.name, wanted) || equal_ignoring_case(heading, wanted) ||
            (heading.ends_with("/s") && equal_ignoring_case(heading, wanted + "/s")))
            return column.name;
        names.push_back(column.name);
    }
    throw UsageError(fmt::format("there is no column \"{}\"", wanted),
                     did_you_mean(wanted, names, "choose from " + join_with(names, "and")));
}

Error cannot_write(Text path) {
    return Error(fmt::format("cannot write {}: {}", path, strerror(errno)),
                 "it is replaced by a rename, so its directory must be writable and have room");
}

OutputPlace place_of(Text path) {
    auto place = OutputPlace::find(path, {.follows_last_link = false});
    if (!place)
        throw cannot_write(path);
    return std::move(*place);
}

// A collector that reads at any moment finds a whole file. It is another user's process.
void replace_file(Text path, std::string_view text) {
    const mode_t mask = umask(0);
    umask(mask);
    const OutputPlace place = place_of(path);
    PendingFile file(place);
    if (!file.fd() || fchmod(file.fd().get(), 0666 & ~mask) != 0 ||
        !write_all(file.fd().get(), text) || !file.commit())
        throw cannot_write(path);
}

void check_output(const TopOptions& options) {
    if (options.format != TopFormat::open_metrics)
        throw UsageError("--output is for --format openmetrics",
                         "redirect the other formats with >");
    const OutputPlace place = place_of(options.output);
    if (place.is_stream())
        throw UsageError(
            fmt::format("{} is not a regular file, and would be replaced by one", options.output),
            "name a file, or leave out --output to write to stdout");
    if (!PendingFile(place).fd())
        throw cannot_write(options.output);
}

// The source, with the screen's keys if there is a screen.
class Top : public Measurement {
public:
    Top(const TopOptions& options, LiveSource& source)
        : options_(options), choice_(options.choice), source_(source) {
        LiveTable first = source.empty_table();
        if (!choice_.order.empty())
            choice_.order = find_column(first.table, choice_.order);
        if (options.batch || options.format != TopFormat::text || !options.command.empty() ||
            isatty(STDIN_FILENO) == 0 || !is_smart_terminal(STDOUT_FILENO))
            return;
        first.table.caption.resize(1);
        first.table.caption.emplace_back("Measuring...");
        view_ = ScreenView(choice_);
        view_.show(std::move(first));
        screen_.emplace(view_, "--batch").draw();
    }

    void enable() override { source_.enable(); }
    void disable() override { source_.disable(); }
    std::optional<std::chrono::nanoseconds> poll_timeout() const override {
        return source_.poll_timeout();
    }
    bool is_full() const override { return screen_ && view_.wants_to_quit(); }

    std::vector<int> wakeup_fds() const override {
        std::vector<int> fds = source_.wakeup_fds();
        if (screen_)
            fds.push_back(STDIN_FILENO);
        return fds;
    }

    void drain() override {
        source_.drain();
        if (screen_)
            screen_->take_keys();
    }

    void show(std::chrono::nanoseconds now) {
        const double time = std::chrono::duration<double>(now).count();
        LiveTable live = source_.next_table(time - last_time_);
        live.time = time;
        live.seconds = time - last_time_;
        if (screen_) {
            keep_log(live);
            view_.show(std::move(live));
            screen_->draw();
        } else {
            write(live);
        }
        last_time_ = time;
    }

    // A screen would take its last interval with it.
    void finish(const Run& run) {
        const bool was_left = screen_ && (is_full() || !run.timed_out);
        screen_.reset();
        if (!was_left)
            show(run.elapsed);
    }

private:
    // A screen shows the latest lines, from however many intervals.
    void keep_log(LiveTable& live) {
        constexpr size_t most_lines = 100;
        std::ranges::move(live.log, std::back_inserter(log_));
        log_.erase(log_.begin(), log_.end() - static_cast<long>(std::min(log_.size(), most_lines)));
        live.log = log_;
    }

    void write(const LiveTable& live) {
        const std::vector<size_t> rows = choice_.rows(live);
        const TopFormat format = options_.format;
        const std::string text = format == TopFormat::open_metrics ? metrics_.add(live, rows)
                                 : format == TopFormat::json       ? live_table_json(live, rows)
                                 : format == TopFormat::csv
                                     ? live_table_csv(live, rows, last_time_ == 0)
                                     : live_table_text(live, rows);
        if (options_.output.empty())
            print(text);
        else
            replace_file(options_.output, text);
        // These have no room for notes. Those that go on are told once.
        for (const std::string& note : live.notes) {
            if ((format == TopFormat::csv || format == TopFormat::open_metrics) &&
                std::ranges::count(last_notes_, note) == 0)
                write_all(STDERR_FILENO, complaint(note, ""));
        }
        last_notes_ = live.notes;
        for (const std::string& line : live.log) {
            if (format == TopFormat::csv || format == TopFormat::open_metrics)
                write_all(STDERR_FILENO, line + "\n");
        }
    }

    const TopOptions& options_;
    RowChoice choice_;
    LiveSource& source_;
    ScreenView view_{RowChoice()};
    std::optional<LiveScreen> screen_;
    OpenMetrics metrics_;
    double last_time_ = 0;
    std::vector<std::string> last_notes_;
    std::vector<std::string> log_;
};

}  // namespace

std::chrono::milliseconds parse_delay(Text text, uint64_t least) {
    constexpr uint64_t most = 86'400'000;
    std::string_view number = trim(text);
    const bool is_in_ms = number.ends_with("ms");
    number.remove_suffix(is_in_ms ? 2 : number.ends_with('s') ? 1 : 0);
    const auto delay = parse_scaled(trim(number), is_in_ms ? 1 : 1000);
    if (!delay || *delay < least || *delay > most)
        throw UsageError(fmt::format("--delay cannot be \"{}\"", text),
                         fmt::format("give seconds from {} to a day's, as in -d 0.5",
                                     static_cast<double>(least) / 1000));
    return std::chrono::milliseconds(*delay);
}

std::vector<Option> TopOptions::table() {
    static constexpr OptionValue formats = one_of("FORMAT", "text csv json openmetrics");
    // clang-format off
    return {
        {'d', "delay", "SECONDS", "the length of an interval; the default is 1",
         [&](Text t) { delay = parse_delay(t, 10); }},
        {'n', "iterations", "COUNT", "stop after this many intervals",
         [&](Text t) { count = option_number("--iterations", t, 1, INT_MAX); }},
        {'b', "batch", "", "print each interval, in place of the live screen",
         [&](Text) { batch = true; }},
        {0, "format", formats, "text, csv, json or openmetrics; all but text imply --batch",
         [&](Text t) { format = static_cast<TopFormat>(formats.choose("--format", t)); }},
        {'o', "output", file_value, "replace this file with each interval's OpenMetrics",
         [&](Text t) { output = t; format = format == TopFormat::text ? TopFormat::open_metrics : format; }},
        {'s', "sort", "COLUMN", "order the rows by this column",
         [&](Text t) { choice.order = trim(t); }},
        {'r', "reverse", "", "reverse their order",
         [&](Text) { choice.reversed = true; }},
        {0, "match", "TEXT", "show only rows with this text or pattern in a name",
         [&](Text t) { choice.filter = t; }},
    };
    // clang-format on
}

int run_top(const TopOptions& options, LiveSource& source) {
    if (!options.output.empty())
        check_output(options);
    Signals signals;
    std::optional<Workload> workload;
    if (!options.command.empty())
        workload.emplace(options.command, options.format != TopFormat::text);
    Top top(options, source);
    const Run run = run_measured(
        {},
        {.interval = options.delay, .interval_count = options.count, .delay = {}, .timeout = {}},
        top, workload ? &*workload : nullptr, signals,
        [&](std::chrono::nanoseconds now) { top.show(now); });
    top.finish(run);
    run.die_if_interrupted();
    return run.exit_status();
}

std::string as_note(std::string_view what, const Error& error) {
    return fmt::format("{}: {}{}", what, error.what(),
                       error.hint().empty() ? "." : " (hint: " + error.hint() + ").");
}

}  // namespace perfx
