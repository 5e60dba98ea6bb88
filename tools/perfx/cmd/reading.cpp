// SPDX-License-Identifier: GPL-2.0
#include "cmd/reading.h"

#include <cerrno>
#include <climits>
#include <cstring>
#include <filesystem>
#include <fmt/core.h>
#include <fstream>
#include <unistd.h>

#include "analysis/session/frame_list.h"
#include "analysis/session/time_ranges.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cmd/default_input.h"
#include "output/export/document_data.h"
#include "symbols/debuginfod.h"

namespace perfx {
namespace {

constexpr unsigned most_jobs = 4096;
constexpr size_t most_symbol_warnings = 8;

// Commas inside brackets belong to a C++ name, as in "f(int, char)".
std::vector<std::string_view> split_names(std::string_view text) {
    std::vector<size_t> cuts = {0};
    int depth = 0;
    for (size_t at = 0; at < text.size(); at++) {
        const bool is_operator =
            text.substr(0, at).ends_with("operator") || text.substr(0, at).ends_with("operator<");
        if (text[at] == '(' || (text[at] == '<' && !is_operator))
            depth++;
        else if (text[at] == ')' || text[at] == '>')
            depth = std::max(depth - 1, 0);
        else if (text[at] == ',' && depth == 0 && !is_operator)
            cuts.push_back(at + 1);
    }
    cuts.push_back(text.size() + 1);
    std::vector<std::string_view> names;
    for (size_t i = 1; i < cuts.size(); i++)
        names.push_back(text.substr(cuts[i - 1], cuts[i] - cuts[i - 1] - 1));
    return names;
}

void add_names(std::string_view option, Text text, Selection::Names& names) {
    constexpr std::string_view from_file = "file://";
    for (const std::string_view piece : split_names(text)) {
        const std::string_view name = trim(piece);
        if (name.starts_with(from_file)) {
            const auto list = read_text(std::string(name.substr(from_file.size())));
            if (!list)
                throw Error(fmt::format("cannot read {}: {}", name, strerror(errno)));
            constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
            const size_t start = list->starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
            for (const std::string_view line : split(std::string_view(*list).substr(start), "\r\n"))
                names.emplace(line);
        } else if (!name.empty()) {
            names.emplace(name);
        }
    }
    if (names.empty())
        throw UsageError(fmt::format("{} is empty", option),
                         "give names, with commas between them");
    // A name can have commas or outer spaces of its own.
    if (names.size() > 1 || text != trim(text))
        names.insert(text);
}

void add_ids(std::string_view option, Text text, std::set<int>& ids) {
    for (const int id : option_ids(option, text, 0))
        ids.insert(id);
}

bool is_recording_file(const std::string& path) {
    std::error_code error;
    std::string magic(8, '\0');
    // Opening anything else, such as a FIFO, could block.
    if (std::filesystem::is_regular_file(path, error))
        std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
    return magic == "PERFILE2" || magic == "2ELIFREP";
}

}  // namespace

bool names_a_recording(Text operand) {
    return operand.ends_with(".data") || operand.find(".data.") != std::string::npos ||
           operand.find('/') != std::string::npos || is_recording_file(operand);
}

bool uses_color() {
    return is_smart_terminal(STDOUT_FILENO) && getenv("NO_COLOR") == nullptr;
}

bool option_color(Text when) {
    const size_t choice = when.empty() ? 0 : color_value.choose("--stdio-color", when);
    return choice == 0 || (choice == 2 && is_smart_terminal(STDOUT_FILENO));
}

double option_percent_limit(Text text) {
    if (const auto limit = parse_percent(text))
        return *limit;
    throw UsageError(fmt::format("--percent-limit cannot be \"{}\"", text),
                     "give a number from 0 to 100, as in 0.5");
}

Reading::Reading() {
    session.read.jobs = default_jobs();
    session.read.show_progress = is_smart_terminal(STDERR_FILENO);
    session.symbols.debuginfod = Debuginfod::from_environment(session.read.show_progress);
}

// clang-format off
std::vector<Option> Reading::input_options() {
    return {
        {'i', "input", file_value, "the recording, or - for stdin; by default perf.data",
         [&](Text t) { inputs.push_back(input = t); }},
        {'f', "force", "", "accepted for perf's sake; any readable file is read",
         [](Text) {}},
        {0, "strict", "", "fail if the recording is damaged or anything was lost",
         [&](Text) { strict_ = true; }},
        {0, "jobs", "N", "how many threads to use; the output is the same",
         [&](Text t) { session.read.jobs = option_number("--jobs", t, 1, most_jobs); }},
        {0, "no-pager", "", "write straight to a terminal",
         [&](Text) { may_page = false; }},
    };
}

std::vector<Option> Reading::symbol_options() {
    SymbolSources& s = session.symbols;
    return {
        {'k', "vmlinux", file_value, "the kernel's symbols and source lines",
         [&](Text t) { s.vmlinux = t; }},
        {0, "kallsyms", file_value, "a copy of the recorded machine's /proc/kallsyms",
         [&](Text t) { s.kallsyms = t; }},
        {0, "symfs", directory_value, "look for binaries under this directory",
         [&](Text t) { s.symfs = t; }},
        {0, "buildid-dir", directory_value, "perf's build-id cache; by default ~/.debug",
         [&](Text t) { s.build_id_directory = t; }},
        {0, "demangle", "", "show C++ and Rust names as in the source (default)",
         [&](Text) { session.demangle = true; }},
        {0, "no-demangle", "", "show them as the linker does",
         [&](Text) { session.demangle = false; }},
        {0, "full-source-path", "", "show source files with their directories",
         [&](Text) { session.full_source_paths = true; }},
        {0, "inline", "", "show inlined calls as frames (default)",
         [&](Text) { session.inlined_calls = true; }},
        {0, "no-inline", "", "count them as a part of the function that they are in",
         [&](Text) { session.inlined_calls = false; }},
        {0, "itrace", "[LETTERS]", "the events to make of Arm SPE data, as in M or fmt; see the manual",
         [&](Text t) { session.itrace = Itrace::parse(t); has_chosen_itrace_ = true; without_traces_ = false; }},
        {0, "no-itrace", "", "leave out hardware traces without a warning",
         [&](Text) { session.itrace = Itrace::nothing(); has_chosen_itrace_ = without_traces_ = true; }},
        {0, "max-stack", "N", "use only the innermost N frames of a call chain",
         [&](Text t) { most_frames = option_number("--max-stack", t, 0, INT_MAX); }},
        {0, "ns", "", "show times to the nanosecond",
         [&](Text) { nanoseconds = true; }},
        {'v', "verbose", "", "name every binary that has no symbols",
         [&](Text) { verbose = true; }},
    };
}

std::vector<Option> Reading::selection_options(char letter_of_dsos) {
    Selection& s = selection;
    return {
        {'c', "comms", "NAMES", "only threads with these names",
         [&](Text t) { add_names("--comms", t, s.comms); }},
        {0, "pid", "PIDS", "only these processes",
         [&](Text t) { add_ids("--pid", t, s.pids); }},
        {0, "tid", "TIDS", "only these threads",
         [&](Text t) { add_ids("--tid", t, s.tids); }},
        {'C', "cpu", "CPUS", "only these CPUs, as in 0-3,8",
         [&](Text t) { s.cpus.merge(option_cpus(t)); }},
        {letter_of_dsos, "dsos", "NAMES", "only samples in these binaries",
         [&](Text t) { add_names("--dsos", t, s.binaries); }},
        {'S', "symbols", "NAMES", "only samples in these functions",
         [&](Text t) { add_names("--symbols", t, s.symbols); }},
        {0, "time", "RANGES", "only START,END in seconds, or shares as in 10%/2 or 50%-75%",
         [&](Text t) { parse_time_ranges(s.time = t, {}); }},
    };
}

std::vector<Option> Reading::header_options() {
    return {
        {0, "header", "", "first show the machine and the events",
         [&](Text) { show_header = true; }},
        {0, "header-only", "", "show only that",
         [&](Text) { session.read.header_only = header_only = show_header = true; }},
        {'I', "show-info", "", "add the topology to it",
         [&](Text) { header_in_full = true; }},
    };
}

std::vector<Option> Reading::browser_options() {
    return {
        {0, "stdio", "", "print text, also on a terminal",
         [&](Text) { wants_text = true; }},
        {0, "tui", "", "open the browser on a terminal (default)",
         [&](Text) { wants_text = false; }},
    };
}

std::vector<Option> Reading::format_options(Format last) {
    constexpr std::string_view all = "text csv json html pprof folded";
    const OptionValue formats = one_of(
        "FORMAT", last == Format::folded ? all : all.substr(0, all.find(last == Format::html ? " pprof" : " html")));
    std::vector<Option> options = {
        {0, "format", formats,  last == Format::folded ? "text, csv, json, html, pprof or folded"
                                : last == Format::html ? "text, csv, json or html"
                                                       : "text, csv or json",
         [this, formats](Text t) { format = Format(formats.choose("--format", t)); }},
    };
    if (last >= Format::html)
        options.push_back(
            {0, "show-private", "", "let a page or profile have the program's arguments and kernel addresses",
             [&](Text) { show_private = true; }});
    return options;
}
// clang-format on

void Reading::finish(const Arguments& operands, Inputs allowed) {
    // A shell's pattern after -i gives further recordings.
    for (const std::string& operand : operands) {
        if (inputs.empty() || inputs.back() == "-" || !names_a_recording(operand))
            throw UsageError(fmt::format("\"{}\" is not an option", operand),
                             fmt::format("to read that recording, write -i {}", operand));
        inputs.push_back(operand);
    }
    if (inputs.size() > 1 && allowed == Inputs::one)
        throw UsageError("this command reads one recording", "run it for each");
    if (std::ranges::count(inputs, "-") > 1)
        throw UsageError("stdin cannot be read twice", "name the other recordings as files");
    if (inputs.empty())
        inputs.push_back(input);
    for (std::string& each : inputs)
        each = each.empty() ? default_input() : each;
    input = inputs[0];
}

void Reading::in_turn(Output& output, const std::function<void()>& show, bool parts_add_up) {
    const bool has_headings = inputs.size() > 1 && !parts_add_up;
    if (has_headings && format != Format::text)
        throw UsageError(
            "this view cannot add up several recordings, and only text shows them in turn",
            "run it for each; `report` and `script` take many as CSV or JSON too");
    for (const std::string& each : inputs) {
        input = each;
        if (has_headings)
            output.write(fmt::format("# Recording: {}\n", printable(each)));
        show();
    }
}

bool Reading::may_browse() const {
    return format == Format::text && !wants_text && may_page && !show_header && !strict_ &&
           isatty(STDIN_FILENO) != 0 && is_smart_terminal(STDOUT_FILENO);
}

void Reading::refuse_terminal() const {
    if (isatty(STDOUT_FILENO) == 0)
        return;
    if (format == Format::pprof)
        throw UsageError("--format pprof is binary, and stdout is a terminal",
                         "add `> perf.pb.gz`, and then run `pprof -http=: perf.pb.gz`");
    if (format == Format::html)
        throw UsageError("--format html is for a browser, and stdout is a terminal",
                         "add `> perf.html`, and then open that file");
}

void Reading::write_data(const Document& document, Output& output,
                         std::string_view separator) const {
    const Sink sink = [&](std::string_view text) { output.write(text); };
    if (format == Format::json)
        write_json(document, session.read.jobs, sink);
    else
        write_csv(document, separator.empty() ? "," : separator, session.read.jobs, sink);
}

Losses Reading::counted(Losses losses) const {
    if (without_traces_) {
        for (const Loss loss : {Loss::undecoded_trace_bytes, Loss::truncated_traces,
                                Loss::partial_traces, Loss::collided_traces})
            losses.forget(loss);
    }
    return losses;
}

void Reading::warn_of(const Losses& losses, Output& output, std::string_view source) {
    const Losses all = counted(losses);
    if (source.empty() && inputs.size() > 1)
        source = input;
    for (const auto& [loss, count] : all.counts()) {
        // Nothing of the recording is missing where a stack is unfinished.
        const std::optional<StackEnd> cause = cause_of(loss);
        has_losses_ |= !cause;
        for (const std::string& sentence : all.only(loss).sentences())
            output.warn(source.empty() ? sentence : fmt::format("{}: {}", source, sentence),
                        cause ? hint_for(*cause) : "");
    }
}

void Reading::warn_of_symbols(const std::vector<SymbolProblem>& problems, Output& output) const {
    const size_t shown =
        verbose ? problems.size() : std::min(problems.size(), most_symbol_warnings);
    for (size_t i = 0; i < shown; i++)
        output.warn(problems[i].message, problems[i].hint);
    if (shown < problems.size())
        output.warn(fmt::format("further binaries without symbols: {}", problems.size() - shown),
                    "-v names them all");
}

void Reading::warn_of_unwinding(const Recording& recording, Output& output) const {
    // simpleperf unwinds while it records.
    const auto is_left = [&](const RecordedEvent& event) {
        return event.has(PERF_SAMPLE_CALLCHAIN) && event.has(PERF_SAMPLE_STACK_USER) &&
               event.attr.exclude_callchain_user &&
               !is_unwound_on_reading(event, recording.features);
    };
    if (recording.features.simpleperf_info.empty() &&
        std::ranges::any_of(recording.events.all(), is_left))
        output.warn(
            "only x86-64 and arm64 stacks are unwound, so the call chains lack their user frames",
            "record with --call-graph fp, or read this with Linux's own perf");
}

void Reading::check_strictly() const {
    if (strict_ && has_losses_)
        throw Error("the recording is not whole, and --strict was given",
                    "the warnings say what was lost; without --strict this is no failure");
}

}  // namespace perfx
