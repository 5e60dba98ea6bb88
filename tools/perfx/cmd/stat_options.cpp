// SPDX-License-Identifier: GPL-2.0
#include "cmd/stat_options.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <climits>
#include <clocale>
#include <cmath>
#include <fmt/core.h>
#include <unistd.h>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/event_options.h"
#include "live/iommu/device_filter.h"

namespace perfx {
namespace {

// What each -d adds.
constexpr std::array detailed_events = {
    "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
    "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
    "L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

// perf has these, and perfx leaves them to it.
constexpr std::string_view only_in_perf_stat =
    "-b -M -T --bpf-counters --bpf-prog --control --cputype --hybrid-merge --interval-clear "
    "--iostat --metric-only --metrics --no-merge --per-cache --per-cluster --quiet --smi-cost "
    "--summary --td-level --topdown --transaction";

// As in perf, 0 turns it off.
std::optional<std::chrono::milliseconds> milliseconds(std::string_view option, Text text) {
    const std::chrono::milliseconds time(option_number(option, text, 0, INT_MAX));
    return time.count() > 0 ? std::optional(time) : std::nullopt;
}

double parse_fail_above(Text text) {
    std::string_view number = trim(text);
    number.remove_suffix(number.ends_with('%') ? 1 : 0);
    const char* last = number.data() + number.size();
    double percent = 0;
    const auto [end, error] =
        std::from_chars(number.data(), last, percent, std::chars_format::fixed);
    if (error != std::errc() || end != last || !std::isfinite(percent) || std::signbit(percent))
        throw UsageError(fmt::format("--fail-above cannot be \"{}\"", printable(text)),
                         "give a rise in percent of 0 or more, as in 5, 5% or 2.5");
    return percent;
}

std::string locale_thousands() {
    setlocale(LC_NUMERIC, "");
    // A dot would read as the decimal point, which is a dot here in every locale.
    const std::string separator = localeconv()->thousands_sep;
    setlocale(LC_NUMERIC, "C");
    return separator == "." ? " " : separator;
}

class StatCommand : public Command {
public:
    StatCommand() { o_.format.thousands = locale_thousands(); }

    Usage usage() const override {
        return {"stat", "[--] [COMMAND [ARGUMENT]...]", true, only_in_perf_stat};
    }

    int run(const Arguments& operands) override {
        o_.command = operands;
        choose_target();
        check_timing_and_output();
        finish_events();
        load_baseline();
        return run_stat(std::move(o_));
    }

    void configure(PerfConfig& config) override {
        config.take_truth("stat.big-num", [&](bool is_wanted) {
            o_.format.thousands = is_wanted ? locale_thousands() : "";
        });
    }

    std::vector<Option> options() override {
        const auto split_by = [&](Places::Kind kind) {
            return [this, kind](Text) { o_.places = kind; };
        };
        // clang-format off
        const std::vector<Option> of_events = {
            {'d', "detailed", "", "add cache events; up to three times",
             [&](Text) { detail_++; }},
            {'n', "null", "", "count nothing, and only time the command",
             [&](Text) { null_ = true; }},
        };
        const std::vector<Option> own = {
            {0, "device", {"ADDRESSES", OptionValue::Kind::pci_addresses}, "count the amd_iommu events for these PCI devices alone",
             [&](Text t) { add_devices(t); }},
            {0, "irq", irqs_value, "count only in these: IRQs, all, softirq:NAME, thread:NAME, LOC",
             [&](Text t) { o_.irqs.arguments.push_back({t, false}); }},
            {'I', "", irqs_value, "the same as --irq (in perf, -I is --interval-print)",
             [&](Text t) { o_.irqs.arguments.push_back({t, true}); }},
            {0, "per-irq", "", "show each IRQ by itself",
             [&](Text) { o_.per_irq = true; }},
            {0, "histogram", "", "end with how each handler's calls are spread",
             [&](Text) { o_.histogram = true; }},
            backend_option("how to count in handlers: auto, kernel, bpf or tracepoint", o_.irqs),
            {0, "mmap-pages", "PAGES", "the tracepoint method's buffer on each CPU",
             [&](Text t) { o_.ring_pages = std::bit_ceil(option_number("--mmap-pages", t, 1, 1 << 20)); }},

            {'r', "repeat", "N", "run the command N times and show the mean; 0 is for ever",
             [&](Text t) { o_.repeat = option_number("--repeat", t, 0, INT_MAX); }},
            {0, "table", "", "with -r: also show each run's time",
             [&](Text) { o_.lists_runs = true; }},
            {0, "pre", "COMMAND", "run this in a shell before each run, uncounted",
             [&](Text t) { o_.before = t; }},
            {0, "post", "COMMAND", "the same after each run",
             [&](Text t) { o_.after = t; }},
            {'S', "sync", "", "call sync() before each run",
             [&](Text) { o_.sync = true; }},
            {0, "interval-print", "MS", "print the counts of each interval",
             [&](Text t) { o_.timing.interval = milliseconds("--interval-print", t); }},
            {0, "interval-count", "N", "stop after N intervals",
             [&](Text t) { o_.timing.interval_count = option_number("--interval-count", t, 1, INT_MAX); }},
            {'D', "delay", "MS", "wait before counting",
             [&](Text t) { o_.timing.delay = milliseconds("--delay", t); }},
            {0, "timeout", "MS", "stop after this long",
             [&](Text t) { o_.timing.timeout = milliseconds("--timeout", t); }},

            {0, "baseline", file_value, "with -I: compare each count per call with this result of -j",
             [&](Text t) { baseline_path_ = t; }},
            {0, "fail-above", "PERCENT", "exit with 1 if a count per call rose by more than this",
             [&](Text t) { o_.fail_above = parse_fail_above(t); }},

            {'A', "no-aggr", "", "show each CPU by itself",
             split_by(Places::Kind::cpu)},
            {0, "per-core", "", "show each core by itself", split_by(Places::Kind::core)},
            {0, "per-die", "", "show each die by itself", split_by(Places::Kind::die)},
            {0, "per-socket", "", "show each socket by itself", split_by(Places::Kind::socket)},
            {0, "per-node", "", "show each NUMA node by itself", split_by(Places::Kind::node)},
            {0, "per-thread", "", "with -p, -t or -a: show each thread by itself", split_by(Places::Kind::thread)},
            {0, "for-each-cgroup", "NAMES", "count each event in each of these cgroups, or those that match",
             [&](Text t) { events_.repeat_for_cgroups(t); }},
            {0, "scale", "", "estimate the whole of a multiplexed count (the default)",
             [&](Text) { o_.scale = true; }},
            {0, "no-scale", "", "show only what was counted",
             [&](Text) { o_.scale = false; }},
            {0, "cost", "", "end with what counting cost: multiplexing, the IRQ hooks and perfx",
             [&](Text) { o_.cost = true; }},
            {'x', "field-separator", "SEP", "print CSV, with this separator",
             [&](Text t) { set_format(StatFormat::Kind::csv, t == "\\t" ? "\t" : t); }},
            {'j', "json-output", "", "print a JSON object on each line",
             [&](Text) { set_format(StatFormat::Kind::json, ""); }},
            {'B', "big-num", "", "separate thousands as the locale does (the default)",
             [&](Text) { o_.format.thousands = locale_thousands(); }},
            {0, "no-big-num", "", "do not separate thousands",
             [&](Text) { o_.format.thousands = ""; }},
            {'o', "output", file_value, "print to this file, not to stderr",
             [&](Text t) { o_.output = t; }},
            {0, "append", "", "add to the file of -o",
             [&](Text) { o_.append = true; }},
            {0, "log-fd", "FD", "print to this descriptor, not to stderr",
             [&](Text t) { o_.log_fd = option_number("--log-fd", t, 0, INT_MAX); }},
            {'v', "verbose", "", "show each event's encoding, and each raw count",
             [&](Text) { o_.verbose = true; }},
        };
        // clang-format on
        return joined({events_.options(), of_events, target_options(o_), own});
    }

private:
    void add_devices(Text text) {
        const auto addresses = split(text, ",");
        if (addresses.empty())
            throw UsageError("--device is empty", "give a PCI address, as in 0000:00:03.0");
        devices_.insert(devices_.end(), addresses.begin(), addresses.end());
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
        if (o_.irqs.empty() && (o_.per_irq || o_.histogram || o_.irqs.backend || o_.ring_pages > 0))
            throw UsageError("--per-irq, --histogram, --backend and --mmap-pages need IRQs",
                             "add --irq all");
        if (o_.watches_tasks() && !o_.irqs.empty())
            throw UsageError("an interrupt handler belongs to no process",
                             "drop -p and -t, or for perf's -I write --interval-print");
        if (events_.has_cgroups())
            settle_cgroups(o_, o_.irqs);
        settle_target(o_, o_.irqs, o_.notes);
        check_places();
    }

    void check_places() const {
        const Places places(o_.places);
        if (o_.places == Places::Kind::thread) {
            if (o_.watches_workload() || o_.cpus || !o_.irqs.empty() || events_.has_cgroups())
                throw UsageError(
                    "--per-thread splits the counts of threads that are running already",
                    "give -p, -t or -a, and none of -C, -G and -I");
        } else if (o_.places != Places::Kind::none && !o_.watches_cpus()) {
            throw UsageError(places.joins_cpus()
                                 ? fmt::format("--per-{} needs whole CPUs", places.noun())
                                 : "-A splits counts by CPU, so it needs whole CPUs",
                             "add -a or -C");
        }
        if (places.joins_cpus() && baseline_path_)
            throw UsageError(fmt::format("--baseline does not go with --per-{}", places.noun()),
                             "use -A, or compare the totals");
    }

    void check_timing_and_output() const {
        if (o_.repeat != 1 && o_.command.empty())
            throw UsageError("--repeat needs a command to repeat", "add one, such as `sleep 1`");
        if (o_.lists_runs && (o_.repeat < 2 || o_.format.kind != StatFormat::Kind::text))
            throw UsageError("--table lists several runs, as text", "add -r 5, and drop -x and -j");
        if (o_.timing.interval_count && !o_.timing.interval)
            throw UsageError("--interval-count needs an interval",
                             "give it with --interval-print; in perfx, -I names an IRQ");
        if (o_.output && o_.log_fd)
            throw UsageError("-o and --log-fd both name the output", "choose one");
        if (null_ && !o_.irqs.empty())
            throw UsageError("--null counts nothing, not even interrupts", "use -e cpu-clock");
    }

    void load_baseline() {
        if (o_.fail_above && !baseline_path_)
            throw UsageError(
                "--fail-above needs a baseline to compare with",
                "add --baseline FILE, with a file from `perfx stat -I IRQS -j -o FILE`");
        if (!baseline_path_)
            return;
        if (baseline_path_->empty())
            throw UsageError("the file name of --baseline is empty",
                             "give a file from `perfx stat -I IRQS -j -o FILE`");
        if (o_.irqs.empty())
            throw UsageError("--baseline compares the counts per interrupt, so it needs IRQs",
                             "add the -I that the baseline was measured with");
        if (o_.timing.interval)
            throw UsageError("--baseline compares whole runs, not intervals",
                             "drop --interval-print");
        if (o_.repeat == 0)
            throw UsageError("--baseline compares the mean of all runs, and -r 0 has no last run",
                             "give a number of runs, as in -r 10");
        o_.baseline = read_stat_baseline(*baseline_path_);
    }

    void add_default_events() {
        events_.add(o_.watches_cpus() ? "cpu-clock" : "task-clock");
        if (o_.irqs.empty())
            events_.add("context-switches,cpu-migrations,page-faults");
        events_.add("cycles");
        const auto cores = events_.pmus().cores();
        for (const char* stall : {"stalled-cycles-frontend", "stalled-cycles-backend"}) {
            if (!cores.empty() && cores[0]->alias(stall))
                events_.add(stall);
        }
        events_.add("instructions,branches,branch-misses");
    }

    void finish_events() {
        if (null_)
            events_.clear();
        else if (events_.empty())
            add_default_events();
        for (size_t i = 0; !null_ && i < std::min(detail_, detailed_events.size()); i++)
            events_.add(detailed_events[i]);
        o_.list = events_.finish();
        if (!devices_.empty())
            std::ranges::move(restrict_to_devices(o_.list, events_.pmus(), devices_),
                              std::back_inserter(o_.notes));
    }

    StatOptions o_;
    EventOptions events_;
    std::vector<std::string> devices_;
    std::optional<std::string> baseline_path_;
    size_t detail_ = 0;
    bool null_ = false;
};

}  // namespace

std::unique_ptr<Command> make_stat() {
    // Parsing the events opens files too.
    raise_descriptor_limit();
    return std::make_unique<StatCommand>();
}

}  // namespace perfx
