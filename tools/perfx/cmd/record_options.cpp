// SPDX-License-Identifier: GPL-2.0
#include "cmd/record_options.h"

#include <array>
#include <bit>
#include <climits>
#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include "analysis/session/time_ranges.h"
#include "base/text.h"
#include "cmd/target_options.h"
#include "model/registers.h"
#include "recorder/sample_filter.h"

namespace perfx {
namespace {

// perf has these, and perfx leaves them to it.
constexpr std::string_view only_in_perf_record =
    "-S -b -j -n --affinity --aio --aux-sample --branch-any --branch-filter --debuginfod --kcore "
    "--mmap-flush --namespaces --no-buffering --no-samples --num-thread-synthesize --off-cpu "
    "--overwrite --proc-map-timeout --running-time --setup-filter --snapshot "
    "--switch-output-event --synth --tail-synthesize --threads --vmlinux";

// With B, K, M or G after it, as perf writes sizes.
std::optional<uint64_t> parse_size(std::string_view text) {
    const std::string lower = to_lower(trim(text));
    const size_t digits = std::min(lower.size(), lower.find_first_not_of("0123456789"));
    const std::string_view unit = std::string_view(lower).substr(digits);
    const size_t power = unit.empty() ? unit.npos : std::string_view("bkmg").find(unit[0]);
    const auto number = parse_unsigned(lower.substr(0, digits));
    if (!number || power == unit.npos || *number > UINT64_MAX >> 10 * power ||
        (unit.size() > 1 && (power == 0 || (unit.substr(1) != "b" && unit.substr(1) != "ib"))))
        return std::nullopt;
    return *number << 10 * power;
}

// `number` is one of the two in `text`.
size_t parse_pages(std::string_view number, std::string_view text) {
    constexpr uint64_t most = 1 << 20;
    const auto page = static_cast<uint64_t>(getpagesize());
    const auto bytes = parse_size(number);
    const uint64_t pages = bytes ? *bytes / page + (*bytes % page != 0 ? 1 : 0)
                                 : parse_unsigned(trim(number)).value_or(0);
    if (pages == 0 || pages > most)
        throw UsageError(fmt::format("--mmap-pages cannot be \"{}\"", text),
                         fmt::format("give from 1 to {} pages, or a size such as 4M, and after a "
                                     "comma the same for a trace",
                                     most));
    return std::bit_ceil(pages);
}

void set_buffer_sizes(std::string_view text, RecordConfig& options) {
    // The driver takes no fewer.
    constexpr size_t fewest_trace_pages = 2;
    const size_t comma = std::min(text.find(','), text.size());
    const std::string_view own = trim(text.substr(0, comma));
    const std::string_view trace = trim(text.substr(std::min(comma + 1, text.size())));
    if (!own.empty() || trace.empty())
        options.ring_pages = parse_pages(own, text);
    if (!trace.empty())
        options.trace_pages = std::max(parse_pages(trace, text), fewest_trace_pages);
}

uint64_t parse_max_size(Text text) {
    const auto size = parse_size(text);
    if (!size || *size == 0)
        throw UsageError(fmt::format("--max-size cannot be \"{}\"", text),
                         "give a size with its unit, such as 500M");
    return *size;
}

double parse_max_cost(Text text) {
    constexpr double least = 0.001;
    const auto percent = parse_percent(text);
    if (!percent || *percent < least)
        throw UsageError(fmt::format("--max-cost cannot be \"{}\"", text),
                         fmt::format("give a share of CPU time from {}% to 100%, as in 2%", least));
    return *percent / 100;
}

uint64_t parse_frequency(Text text) {
    if (equal_ignoring_case(trim(text), "max"))
        return max_frequency();
    return option_number("--freq", text, 1, INT_MAX);
}

clockid_t parse_clock(Text text) {
    constexpr auto clocks = std::to_array<std::pair<std::string_view, clockid_t>>({
        {"monotonic", CLOCK_MONOTONIC},
        {"mono", CLOCK_MONOTONIC},
        {"monotonic_raw", CLOCK_MONOTONIC_RAW},
        {"raw", CLOCK_MONOTONIC_RAW},
        {"realtime", CLOCK_REALTIME},
        {"real", CLOCK_REALTIME},
        {"boottime", CLOCK_BOOTTIME},
        {"boot", CLOCK_BOOTTIME},
        {"tai", CLOCK_TAI},
    });
    std::string name = to_lower(trim(text));
    name.erase(0, name.starts_with("clock_") ? 6 : 0);
    for (const auto& [known, clock] : clocks) {
        if (name == known || name == std::to_string(clock))
            return clock;
    }
    throw UsageError(fmt::format("samples cannot be timed by the clock \"{}\"", text),
                     "choose monotonic, monotonic_raw, realtime, boottime or tai");
}

std::vector<RecordConfig::Window> parse_windows(Text text) {
    using std::chrono::milliseconds;
    if (text.find('-') == std::string::npos) {
        const milliseconds delay(option_number("--delay", text, 0, INT_MAX));
        return std::vector<RecordConfig::Window>(delay.count() > 0 ? 1 : 0, {delay, {}});
    }
    std::vector<RecordConfig::Window> windows;
    for (const std::string_view range : split(text, ",")) {
        const auto ends = split(range, "-");
        const auto from = ends.size() == 2 ? parse_unsigned(ends[0]) : std::nullopt;
        const auto until = ends.size() == 2 ? parse_unsigned(ends[1]) : std::nullopt;
        if (!from || !until || *until <= *from || *until > INT_MAX ||
            (!windows.empty() && milliseconds(*from) < windows.back().until))
            throw UsageError(fmt::format("--delay cannot be \"{}\"", text),
                             "give milliseconds, or rising ranges of them such as 10-20,30-40");
        windows.push_back({milliseconds(*from), milliseconds(*until)});
    }
    return windows;
}

void check_irq_argument(Text text) {
    if (text.starts_with('-'))
        throw UsageError(fmt::format("-I needs IRQs, and \"{}\" is an option", text),
                         "in perfx, -I is --irq; perf's -I is --intr-regs");
}

// As in perf, a small m is minutes and a large one megabytes.
RecordConfig::Switching parse_switching(Text text) {
    const std::map<std::string_view, uint64_t> units = {{"ms", 1},        {"s", 1000},
                                                        {"m", 60'000},    {"min", 60'000},
                                                        {"h", 3'600'000}, {"d", 86'400'000}};
    constexpr uint64_t least_time = 100, most_time = uint64_t{1} << 40;
    RecordConfig::Switching switching = {.at_signal = trim(text).empty()};
    for (const std::string_view word : split(text, ",")) {
        const size_t digits = std::min(word.find_first_not_of("0123456789."), word.size());
        const auto unit = units.find(trim(word.substr(digits)));
        const uint64_t time = unit != units.end()
                                  ? parse_scaled(word.substr(0, digits), unit->second).value_or(0)
                                  : 0;
        if (word == "signal")
            switching.at_signal = true;
        else if (time >= least_time && time <= most_time)
            switching.time = std::chrono::milliseconds(time);
        else if (unit == units.end() && parse_size(word).value_or(0) > 0)
            switching.size = parse_size(word);
        else
            throw UsageError(
                fmt::format("--switch-output cannot be \"{}\"", word),
                "give signal, a size such as 100M, or a time from 0.1s on, in s, m, h or d");
    }
    return switching;
}

uid_t parse_user(Text text) {
    if (const passwd* entry = getpwnam(text.c_str()))
        return entry->pw_uid;
    if (const auto number = parse_unsigned(trim(text)); number && *number < UINT32_MAX)
        return static_cast<uid_t>(*number);
    throw UsageError(fmt::format("there is no user \"{}\"", text), "give a name or a number");
}

std::vector<Option> sample_options(SamplingOptions& s) {
    const auto field = [&s](uint64_t bits) { return [&s, bits](Text) { s.fields |= bits; }; };
    constexpr uint64_t data = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
    // With the virtual address and the CPU, a report can say whose page it is, and how far away.
    constexpr uint64_t physical = data | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CPU;
    // clang-format off
    return {
        {'F', "freq", "HZ", "take this many samples a second, or max; the default is 4000",
         [&](Text t) { s.frequency = parse_frequency(t); }},
        {0, "strict-freq", "", "fail if the kernel's limit is lower",
         [&](Text) { s.strict_frequency = true; }},
        {'c', "count", "N", "take a sample every N events",
         [&](Text t) { s.period = option_number("--count", t, 1, INT64_MAX); }},
        {'g', "", "", "record call chains, and unwind the user's stacks meanwhile", field(PERF_SAMPLE_CALLCHAIN)},
        {0, "call-graph", "dwarf[,SIZE]|fp[,DEPTH]", "the same with SIZE bytes of stack, or by frame pointers alone",
         [&](Text t) { s.call_graph = parse_call_graph(t); s.fields |= PERF_SAMPLE_CALLCHAIN; }},
        {0, "no-call-graph", "", "record none (the default)",
         [&](Text) { s.fields &= ~uint64_t{PERF_SAMPLE_CALLCHAIN}; }},
        {0, "kernel-callchains", "", "only their part in the kernel",
         [&](Text) { s.user_frames = false; }},
        {0, "user-callchains", "", "only their part in user space",
         [&](Text) { s.kernel_frames = false; }},
        {'d', "data", "", "record the data address, and where the data came from", field(data)},
        {0, "phys-data", "", "also the physical address, and the pages of shared mappings", field(physical)},
        {0, "phys-addr", "", "the same as --phys-data", field(physical)},
        {0, "data-page-size", "", "record the size of the data's page", field(PERF_SAMPLE_DATA_PAGE_SIZE)},
        {0, "code-page-size", "", "record the size of the code's page", field(PERF_SAMPLE_CODE_PAGE_SIZE)},
        {'W', "weight", "", "record the latency", field(PERF_SAMPLE_WEIGHT)},
        {0, "transaction", "", "record why a transaction aborted", field(PERF_SAMPLE_TRANSACTION)},
        {'R', "raw-samples", "", "record the PMU's raw data", field(PERF_SAMPLE_RAW | PERF_SAMPLE_CPU)},
        {0, "sample-cpu", "", "record the CPU", field(PERF_SAMPLE_CPU)},
        {0, "sample-identifier", "", "record the event's id", field(PERF_SAMPLE_IDENTIFIER)},
        {'P', "period", "", "record the period, even if it is fixed", field(PERF_SAMPLE_PERIOD)},
        {'T', "timestamp", "", "record the time (the default)", field(PERF_SAMPLE_TIME)},
        {0, "no-period", "", "leave out a fixed period (the default)",
         [&](Text) { s.fields &= ~uint64_t{PERF_SAMPLE_PERIOD}; }},
        {0, "no-timestamp", "", "accepted for perf's sake; the time is always recorded", [](Text) {}},
        {'k', "clockid", "CLOCK", "time samples by this clock, such as monotonic",
         [&](Text t) { s.clock = parse_clock(t); }},
        {0, "all-cgroups", "", "record each sample's cgroup", field(PERF_SAMPLE_CGROUP)},
        {0, "user-regs", "[NAMES]", "record the user's registers, or only these, as in --user-regs=ax,bx",
         [&](Text t) { s.user_registers = parse_registers("--user-regs", t); }},
        {0, "intr-regs", "[NAMES]", "the same for the registers at the sample, in the kernel too",
         [&](Text t) { s.interrupt_registers = parse_registers("--intr-regs", t); }},
        {'s', "stat", "", "record the count of each thread that exits, for `report -T`",
         [&](Text) { s.counts_threads = true; }},
        {0, "switch-events", "", "record context switches",
         [&](Text) { s.switch_events = true; }},
    };
    // clang-format on
}

}  // namespace

std::vector<Option> record_options(RecordConfig& config, EventOptions& events) {
    // clang-format off
    const std::vector<Option> of_events = {
        {0, "exclude-perf", "", "leave perfx's own hits out of the last -e's tracepoints",
         [&](Text) { events.add_filter("--exclude-perf", filter_without_own_hits()); }},
    };
    const std::vector<Option> of_target = {
        {0, "per-thread", "", "give each thread a buffer, not each CPU; implies -i",
         [&](Text) { config.per_thread = true; }},
        {0, "irq", irqs_value, "sample only in these: IRQs, all, softirq:NAME, thread:NAME, LOC",
         [&](Text t) { config.irqs.arguments.push_back({t, false}); }},
        {'I', "", irqs_value, "the same as --irq (in perf, -I is --intr-regs)",
         [&](Text t) { check_irq_argument(t); config.irqs.arguments.push_back({t, true}); }},
        slower_than_option("with -I: keep only the samples of calls that take this long", config.slower_than),
        backend_option("how to choose those samples: auto, kernel, bpf or tracepoint", config.irqs),
        {'D', "delay", "MS", "wait before sampling, or sample in ranges such as 10-20,30-40",
         [&](Text t) { config.starts_disabled = trim(t) == "-1"; config.windows = parse_windows(config.starts_disabled ? "0" : t); }},
        {0, "control", "fifo:CTL[,ACK]", "obey enable, disable and stop from there; also fd:N[,M]; -D -1 waits for enable",
         [&](Text t) { config.control = t; }},
        {'u', "uid", "USER", "sample the processes that this user has, and their children",
         [&](Text t) { config.user = parse_user(t); }},
    };
    const std::vector<Option> of_allocations = {
        {0, "allocations", "", "name the command's heap data by where it was allocated; implies -d",
         [&](Text) { config.tracks_allocations = true; config.sampling.fields |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC; }},
    };
    const std::vector<Option> of_cost = {
        {0, "cost", "", "tell what profiling cost, even with -q, and fail if that cannot be told",
         [&](Text) { config.costs = RecordConfig::Costs::required; }},
        {0, "no-cost", "", "do not find out",
         [&](Text) { config.costs = RecordConfig::Costs::declined; }},
        {0, "max-cost", "PERCENT", "with -a or -C: lower the rate to stay within this share of each CPU",
         [&](Text t) { config.max_cost = parse_max_cost(t); }},
    };
    const std::vector<Option> of_output = {
        {'o', "output", file_value, "write to this file, or with - to stdout; the default is perf.data",
         [&](Text t) { config.output = t; }},
        {'z', "compression-level", "[N]", "compress with zstd, at a level from 1 (the default) to 22",
         [&](Text t) { config.compression = t.empty() ? 1 : static_cast<int>(option_number("-z", t, 0, 22)); }},
        {0, "max-size", "SIZE", "stop when the recording is this large, as in 500M",
         [&](Text t) { config.max_size = parse_max_size(t); }},
        {0, "switch-output", "[WHEN]", "start a new file at SIGUSR2, or as in =100M, =10m or =signal,1h",
         [&](Text t) { config.switching = parse_switching(t); config.stamps_names = true; }},
        {0, "switch-max-files", "N", "keep only the last N of those files",
         [&](Text t) { config.most_files = option_number("--switch-max-files", t, 1, INT_MAX); }},
        {0, "timestamp-filename", "", "add the time of day to the finished file's name",
         [&](Text) { config.stamps_names = true; }},
        {'m', "mmap-pages", "PAGES[,TRACE]", "each CPU's buffer, and its trace's, in pages or as in 4M",
         [&](Text t) { set_buffer_sizes(t, config); }},
        {'r', "realtime", "PRIORITY", "empty the buffers at this SCHED_FIFO priority",
         [&](Text t) { config.realtime_priority = static_cast<int>(option_number("--realtime", t, 0, 99)); }},
        {'N', "no-buildid-cache", "", "do not copy binaries to the build-id cache",
         [&](Text) { config.copies_binaries = false; }},
        {'B', "no-buildid", "", "also do not look which binaries were sampled",
         [&](Text) { config.binaries = RecordConfig::Binaries::none; config.copies_binaries = false; }},
        {0, "buildid-all", "", "list and copy every mapped binary, sampled or not",
         [&](Text) { config.binaries = RecordConfig::Binaries::all; }},
        {0, "buildid-mmap", "", "put build ids in the mmap records (the default)", [](Text) {}},
        {0, "no-buildid-mmap", "", "accepted for perf's sake; they are always there", [](Text) {}},
        {0, "timestamp-boundary", "", "store the first and last sample's time (the default)", [](Text) {}},
        {0, "no-bpf-event", "", "leave out BPF programs' code (the default)", [](Text) {}},
        {0, "dry-run", "", "check the options, and record nothing",
         [&](Text) { config.dry_run = true; }},
        {'q', "quiet", "", "print only errors and losses",
         [&](Text) { config.quiet = true; }},
        {'v', "verbose", "", "show each event's encoding",
         [&](Text) { config.verbose = true; }},
    };
    // clang-format on
    return joined({events.options(), of_events, target_options(config), of_target,
                   sample_options(config.sampling), of_allocations, of_cost, of_output});
}

void configure_record(PerfConfig& settings, RecordConfig& config) {
    CallGraphMode& mode = config.sampling.call_graph;
    for (const char* name : {"call-graph.record-mode", "record.call-graph"})
        settings.take(name, [&](Text text) { mode = parse_call_graph(text); });
    settings.take("call-graph.dump-size",
                  [&](Text text) { mode.stack_bytes = parse_stack_size(text); });
    settings.take("record.build-id", [&](Text text) {
        const size_t choice = one_of("", "cache mmap no-cache skip").choose("its value", text);
        config.copies_binaries = choice < 2;
        config.binaries = choice == 3 ? RecordConfig::Binaries::none : config.binaries;
    });
    // That is perf's way to turn the cache off.
    settings.take("buildid.dir", [&](Text path) { config.copies_binaries &= path != "/dev/null"; });
}

void finish_record_options(Arguments operands, EventOptions& events, RecordConfig& config) {
    config.command = std::move(operands);
    if (config.irqs.empty() && (config.irqs.backend || config.slower_than > 0))
        throw UsageError("--backend and --slower-than need IRQs", "add --irq all");
    if (config.watches_tasks() && !config.irqs.empty())
        throw UsageError("an interrupt handler belongs to no process", "drop -p and -t");
    if (config.tracks_allocations && (config.watches_tasks() || config.command.empty()))
        throw UsageError(
            "--allocations needs a command to start: a running process has not loaded the library "
            "that logs its allocations, and where its objects came from is no longer known",
            "start the program under perfx, and use -D to sample only later; or drop "
            "--allocations");
    if (config.starts_disabled && config.control.empty())
        throw UsageError("--delay -1 waits for a command that nothing can send",
                         "add --control fifo:PATH, or give the delay in milliseconds");
    if (config.most_files && !config.switching)
        throw UsageError("--switch-max-files needs --switch-output", "add --switch-output=1m");
    if (config.switching && config.tracks_allocations)
        throw UsageError("with --allocations, a file would need the ones before it",
                         "drop --switch-output, and limit the one file with --max-size");
    if (events.has_cgroups())
        settle_cgroups(config, config.irqs);
    // As in perf, -a beside -u means nothing.
    config.all_cpus &= !config.user;
    settle_target(config, config.irqs, config.notes);
    if (config.per_thread && config.watches_cpus())
        throw UsageError("--per-thread needs threads, and not whole CPUs",
                         "give a command, -p or -t, without -a, -C and -I");
    // As in perf, -t means those threads alone.
    config.inherit &= !config.per_thread && (config.threads.empty() || !config.processes.empty());
    if (config.sampling.period && config.sampling.frequency)
        throw UsageError("-c and -F both set the rate", "choose one");
    if (!config.sampling.kernel_frames && !config.sampling.user_frames)
        throw UsageError("--kernel-callchains and --user-callchains leave no frames", "choose one");
    if (!config.sampling.kernel_frames && !config.irqs.empty())
        throw UsageError("a handler's call chain has no part in user space",
                         "drop --user-callchains");
    if (config.max_cost && config.costs == RecordConfig::Costs::declined)
        throw UsageError("--max-cost needs the cost, which --no-cost declines", "choose one");
    if (config.max_cost && !config.watches_cpus())
        throw UsageError(
            "--max-cost is for whole CPUs: a new rate would not reach the events that threads "
            "and children have inherited",
            "add -a or -C, or choose a rate with -F and see what it costs");
    // The periods will change, so each sample must have its own.
    config.sampling.fields |= config.max_cost ? PERF_SAMPLE_PERIOD : 0;
    if (config.output.empty())
        throw UsageError("the file name of -o is empty", "give a name, or - for stdout");

    // A precise event's address is of another instant than its stack.
    const bool unwinds = config.samples(PERF_SAMPLE_CALLCHAIN) && config.sampling.user_frames &&
                         config.sampling.call_graph.method != CallGraphMode::Method::frame_pointers;
    if (events.empty())
        events.add(config.irqs.empty() && !unwinds ? "cycles:P" : "cycles");
    config.list = events.finish();
}

Usage record_usage(std::string_view command) {
    return {command, "[--] [COMMAND [ARGUMENT]...]", true, only_in_perf_record};
}

}  // namespace perfx
