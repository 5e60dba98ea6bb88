// SPDX-License-Identifier: GPL-2.0
#include "cmd/stat_options.h"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <clocale>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "sys/event_parser.h"
#include "sys/event_terms.h"

namespace perfx {
namespace {

using Text = const std::string&;

// What each -d adds.
constexpr std::array detailed_events = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

// perf has these, and perfx leaves them to it.
constexpr std::string_view only_in_perf =
    "-b -G -M -T --bpf-counters --bpf-prog --cgroup --control --cputype --for-each-cgroup "
    "--hybrid-merge --interval-clear --iostat --metric-only --metrics --no-merge --per-cache "
    "--per-cluster --per-core --per-die --per-node --per-socket --per-thread --post --pre --quiet "
    "--smi-cost --summary --table --td-level --topdown --transaction";

// As in perf, 0 turns it off.
std::optional<std::chrono::milliseconds> milliseconds(std::string_view option, Text text) {
    const std::chrono::milliseconds time(option_number(option, text, 0, INT_MAX));
    return time.count() > 0 ? std::optional(time) : std::nullopt;
}

void add_ids(std::string_view option, Text text, std::vector<int>& ids) {
    for (const int id : option_ids(option, text, 1))
        ids.push_back(id);
}

std::optional<IrqBackend> backend_named(Text text) {
    for (const IrqBackend backend : {IrqBackend::kernel, IrqBackend::tracepoint}) {
        if (text == name_of(backend))
            return backend;
    }
    if (text == "auto")
        return std::nullopt;
    throw UsageError(fmt::format("there is no backend \"{}\"", text),
                     "choose auto, kernel or tracepoint");
}

std::string locale_thousands() {
    setlocale(LC_NUMERIC, "");
    // A dot would read as the decimal point, which is a dot here in every locale.
    const std::string separator = localeconv()->thousands_sep;
    setlocale(LC_NUMERIC, "C");
    return separator == "." ? " " : separator;
}

class Builder {
public:
    StatOptions build(const Arguments& arguments) {
        o_.format.thousands = locale_thousands();
        o_.command = parse_options({"stat", "[--] [COMMAND [ARGUMENT]...]", true, only_in_perf},
                                   table(), arguments);
        choose_target();
        check_timing_and_output();
        finish_events();
        return std::move(o_);
    }

private:
    std::vector<Option> table() {
        // clang-format off
        return {
            {'e', "event", "EVENTS", "what to count; see `perfx list`",
             [&](Text t) { add_events(t); }},
            {0, "pfm-events", "EVENTS", "the same as -e, which takes libpfm4's names too",
             [&](Text t) { add_events(t); }},
            {0, "filter", "FILTER", "count only these hits of the last -e's tracepoints",
             [&](Text t) { add_filter(t); }},
            {'d', "detailed", "", "add cache events; up to three times",
             [&](Text) { detail_++; }},
            {'n', "null", "", "count nothing, and only time the command",
             [&](Text) { null_ = true; }},
            {0, "all-user", "", "count in user space only",
             [&](Text) { levels_ += "u"; }},
            {0, "all-kernel", "", "count in the kernel only",
             [&](Text) { levels_ += "k"; }},

            {'a', "all-cpus", "", "count on every CPU",
             [&](Text) { o_.all_cpus = true; }},
            {'C', "cpu", "CPUS", "count on these CPUs, as in 0-3,8",
             [&](Text t) { o_.cpus = option_cpus(t); }},
            {'p', "pid", "PIDS", "count in these processes",
             [&](Text t) { add_ids("--pid", t, o_.processes); }},
            {'t', "tid", "TIDS", "count in these threads",
             [&](Text t) { add_ids("--tid", t, o_.threads); }},
            {'i', "no-inherit", "", "leave out child processes and new threads",
             [&](Text) { o_.inherit = false; }},

            {0, "irq", "IRQS", "count only in these IRQs' handlers: numbers, names, patterns, all",
             [&](Text t) { o_.irqs.push_back({t, false}); }},
            {'I', "", "IRQS", "the same as --irq (in perf, -I is --interval-print)",
             [&](Text t) { o_.irqs.push_back({t, true}); }},
            {0, "per-irq", "", "show each IRQ by itself",
             [&](Text) { o_.per_irq = true; }},
            {0, "backend", "METHOD", "how to count in handlers: auto, kernel or tracepoint",
             [&](Text t) { o_.backend = backend_named(t); }},
            {0, "mmap-pages", "PAGES", "the tracepoint method's buffer on each CPU",
             [&](Text t) { o_.ring_pages = std::bit_ceil(option_number("--mmap-pages", t, 1, 1 << 20)); }},

            {'r', "repeat", "N", "run the command N times and show the mean; 0 is for ever",
             [&](Text t) { o_.repeat = option_number("--repeat", t, 0, INT_MAX); }},
            {'S', "sync", "", "call sync() before each run",
             [&](Text) { o_.sync = true; }},
            {0, "interval-print", "MS", "print the counts of each interval",
             [&](Text t) { o_.interval = milliseconds("--interval-print", t); }},
            {0, "interval-count", "N", "stop after N intervals",
             [&](Text t) { o_.interval_count = option_number("--interval-count", t, 1, INT_MAX); }},
            {'D', "delay", "MS", "wait before counting",
             [&](Text t) { o_.delay = milliseconds("--delay", t); }},
            {0, "timeout", "MS", "stop after this long",
             [&](Text t) { o_.timeout = milliseconds("--timeout", t); }},

            {'A', "no-aggr", "", "show each CPU by itself",
             [&](Text) { o_.per_cpu = true; }},
            {0, "scale", "", "estimate the whole of a multiplexed count (the default)",
             [&](Text) { o_.scale = true; }},
            {0, "no-scale", "", "show only what was counted",
             [&](Text) { o_.scale = false; }},
            {'x', "field-separator", "SEP", "print CSV, with this separator",
             [&](Text t) { set_format(StatFormat::Kind::csv, t == "\\t" ? "\t" : t); }},
            {'j', "json-output", "", "print a JSON object on each line",
             [&](Text) { set_format(StatFormat::Kind::json, ""); }},
            {'B', "big-num", "", "separate thousands as the locale does (the default)",
             [&](Text) { o_.format.thousands = locale_thousands(); }},
            {0, "no-big-num", "", "do not separate thousands",
             [&](Text) { o_.format.thousands = ""; }},
            {'o', "output", "FILE", "print to this file, not to stderr",
             [&](Text t) { o_.output = t; }},
            {0, "append", "", "add to the file of -o",
             [&](Text) { o_.append = true; }},
            {0, "log-fd", "FD", "print to this descriptor, not to stderr",
             [&](Text t) { o_.log_fd = option_number("--log-fd", t, 0, INT_MAX); }},
            {'v', "verbose", "", "show each event's encoding, and each raw count",
             [&](Text) { o_.verbose = true; }},
        };
        // clang-format on
    }

    void add_events(std::string_view text) {
        last_option_start_ = o_.list.events.size();
        parser_.parse(text, o_.list);
    }

    void add_filter(Text filter) {
        const auto events = std::span(o_.list.events).subspan(last_option_start_);
        if (events.empty() || events.back().attr.type != PERF_TYPE_TRACEPOINT)
            throw UsageError("--filter has no tracepoint before it",
                             "write -e irq:irq_handler_entry --filter 'irq == 30'");
        for (Event& event : events) {
            if (event.attr.type == PERF_TYPE_TRACEPOINT)
                event.filter = event.filter.empty()
                                   ? filter
                                   : fmt::format("({}) && ({})", event.filter, filter);
        }
    }

    void set_format(StatFormat::Kind kind, Text separator) {
        if (o_.format.kind != StatFormat::Kind::text && o_.format.kind != kind)
            throw UsageError("-x and -j are different formats", "choose one");
        if (kind == StatFormat::Kind::csv && separator.empty())
            throw UsageError("the separator of -x is empty", "write -x,");
        o_.format.kind = kind;
        o_.format.separator = separator;
    }

    void choose_target() {
        if (o_.irqs.empty() && (o_.per_irq || o_.backend || o_.ring_pages > 0))
            throw UsageError("--per-irq, --backend and --mmap-pages need IRQs", "add --irq all");
        if (o_.watches_tasks() && !o_.irqs.empty())
            throw UsageError("an interrupt handler belongs to no process",
                             "drop -p and -t, or for perf's -I write --interval-print");
        if (o_.watches_tasks() && o_.watches_cpus()) {
            o_.notes.emplace_back("-p and -t override -a and -C, as in perf");
            o_.all_cpus = false;
            o_.cpus.reset();
        }

        if (o_.cpus)
            o_.all_cpus = false;
        else if (!o_.irqs.empty() || (o_.command.empty() && !o_.watches_tasks()))
            o_.all_cpus = true;
        if (o_.per_cpu && !o_.watches_cpus())
            throw UsageError("-A splits counts by CPU, so it needs whole CPUs", "add -a or -C");
    }

    void check_timing_and_output() const {
        if (o_.repeat != 1 && o_.command.empty())
            throw UsageError("--repeat needs a command to repeat", "add one, such as `sleep 1`");
        if (o_.interval_count && !o_.interval)
            throw UsageError("--interval-count needs an interval",
                             "give it with --interval-print; in perfx, -I names an IRQ");
        if (o_.output && o_.log_fd)
            throw UsageError("-o and --log-fd both name the output", "choose one");
        if (levels_.find('u') != std::string::npos && levels_.find('k') != std::string::npos)
            throw UsageError("--all-user and --all-kernel leave nothing to count", "choose one");
        if (null_ && !o_.irqs.empty())
            throw UsageError("--null counts nothing, not even interrupts", "use -e cpu-clock");
    }

    void add_default_events() {
        add_events(o_.watches_cpus() ? "cpu-clock" : "task-clock");
        if (o_.irqs.empty())
            add_events("context-switches,cpu-migrations,page-faults");
        add_events("cycles");
        const auto cores = parser_.pmus().cores();
        for (const char* stall : {"stalled-cycles-frontend", "stalled-cycles-backend"}) {
            if (!cores.empty() && cores[0]->alias(stall))
                add_events(stall);
        }
        add_events("instructions,branches,branch-misses");
    }

    void finish_events() {
        if (null_)
            o_.list = {};
        else if (o_.list.events.empty())
            add_default_events();
        for (size_t i = 0; !null_ && i < std::min(detail_, detailed_events.size()); i++)
            add_events(detailed_events[i]);

        for (Event& event : o_.list.events) {
            if (!levels_.empty()) {
                event.levels_chosen = false;
                apply_modifiers("", levels_, event);
            }
        }
    }

    StatOptions o_;
    EventParser parser_;
    size_t last_option_start_ = 0;
    size_t detail_ = 0;
    bool null_ = false;
    std::string levels_;
};

}  // namespace

StatOptions parse_stat_options(const Arguments& arguments) {
    return Builder().build(arguments);
}

}  // namespace perfx
