// SPDX-License-Identifier: GPL-2.0
#include "cmd/report_options.h"

#include <climits>
#include <fmt/core.h>
#include <unistd.h>

#include "analysis/query/term_lists.h"
#include "base/text.h"

namespace perfx {
namespace {

using Format = Reading::Format;
using View = MemOptions::View;

constexpr std::string_view only_in_perf_report =
    "-b -m -M --addr2line --asm-raw --branch-history --branch-stack --demangle-kernel "
    "--disable-order --disassembler-style --group-sort-idx --gtk --ignore-callees "
    "--ignore-vmlinux --mmaps --modules --objdump --percent-type --prefix --prefix-strip --pretty "
    "--raw-trace --samples --show-ref-call-graph --socket-filter --source --stitch-lbr --tasks "
    "--total-cycles";

constexpr OptionValue percentage_bases = one_of("BASE", "absolute relative");

uint64_t time_quantum(Text text) {
    const std::map<std::string_view, uint64_t> units = {
        {"", 1}, {"ns", 1}, {"us", 1'000}, {"ms", 1'000'000}, {"s", 1'000'000'000}};
    const std::string_view all = trim(text);
    const size_t digits = std::min(all.find_first_not_of("0123456789."), all.size());
    const auto unit = units.find(trim(all.substr(digits)));
    const auto quantum =
        unit == units.end() ? std::nullopt : parse_scaled(all.substr(0, digits), unit->second);
    if (!quantum || *quantum == 0)
        throw UsageError(fmt::format("--time-quantum cannot be \"{}\"", text),
                         "give a time such as 100ms, in s, ms, us or ns");
    return *quantum;
}

std::string separator(std::string_view option, Text text) {
    // A dot is what stands in for the separator inside a name.
    if (text.empty() || text == "." || text.find_first_of("\"\n") != std::string::npos)
        throw UsageError(fmt::format("{} cannot be \"{}\"", option, text),
                         "choose another separator, such as a comma");
    return text == "\\t" ? "\t" : text;
}

}  // namespace

ReportOptions::ReportOptions(bool is_mem_report) {
    if (is_mem_report) {
        mem.emplace();
        query_.by_weight = show_samples_ = true;
    }
    style.color = uses_color();
    style.terminal_width = terminal_width(false);
}

Usage ReportOptions::usage() const {
    return {mem ? "mem report" : "report", "[PART OF A SYMBOL]", false, only_in_perf_report,
            help_paragraph("Sort keys and fields", term_names())};
}

std::vector<Option> ReportOptions::table() {
    return joined({reading.input_options(), own_table(), shared_table(), reading.browser_options(),
                   reading.format_options(Format::folded), reading.selection_options('d'),
                   reading.symbol_options(), reading.header_options()});
}

void ReportOptions::configure(PerfConfig& config, const std::string& command) {
    config.take_truth("tui." + command, [&](bool is_wanted) { reading.wants_text = !is_wanted; });
    config.take_truth(command + ".children", [&](bool is_wanted) { children_ = is_wanted; });
    config.take("hist.percentage", [&](Text text) {
        query_.relative = percentage_bases.choose("its value", text) == 1;
    });
    for (const char* name : {"print-type", "order", "sort-key"})
        config.take(fmt::format("call-graph.{}", name), [&](Text text) {
            if (!set_call_graph(text))
                wants_graph_ = false;
        });
    config.take("call-graph.threshold",
                [&](Text text) { graph_.least_percent = option_percent_limit(text); });
    config.take("call-graph.print-limit", [&](Text text) {
        graph_.most_branches = option_number("its value", text, 0, INT_MAX);
    });
    if (mem || command != "report")
        return;
    config.take("report.sort_order", [&](Text text) {
        std::vector<Term> terms;
        add_terms(terms, without_plus(text), false);
        // Any other name passes for a tracepoint's field, which most recordings would lack.
        for (const Term& term : terms) {
            if (term.key != nullptr && term.key->is(SortKey::of_payload))
                throw UsageError(fmt::format("there is no sort key \"{}\"", term.name));
        }
        set_sort_ = terms.empty() ? set_sort_ : text;
    });
    config.take("report.percent-limit",
                [&](Text text) { set_limit_ = option_percent_limit(text); });
}

void ReportOptions::finish(Arguments operands) {
    // As in perf, but a recording's name there is more likely a slip.
    if (!operands.empty() && !names_a_recording(operands.back()) &&
        (operands.size() == 1 || !reading.inputs.empty())) {
        reading.selection.part_of_symbol = operands.back();
        operands.pop_back();
    }
    reading.finish(operands, Reading::Inputs::many);
    refuse_clashes();
    if (!sort_ && !fields_ && !query_.by_weight)
        sort_ = set_sort_;
    else if (adds_to_default(sort_) && set_sort_ && !query_.by_weight)
        sort_ = fmt::format("{},{}", *set_sort_, without_plus(sort_));
    if (!least_in_graph_ && set_limit_ > 0)
        least_in_graph_ = query_.percent_limit = set_limit_;
    if (reading.format == Format::pprof || reading.format == Format::folded)
        refuse_clashes_with_stacks();
    // pprof opens the source files.
    reading.session.full_source_paths |= reading.format == Format::pprof;
    reading.refuse_terminal();
    reading.selection.only_accesses = reading.session.times_accesses = query_.by_weight;
    if (dump)
        reading.session.itrace = Itrace::nothing();
    if (shows(View::shared))
        reading.session.itrace = Itrace::memory_only();
    else if (mem)
        reading.prefer(shows(View::accesses) ? Itrace::accesses() : Itrace::memory_only());
    style.jobs = reading.session.read.jobs;
}

bool ReportOptions::is_plain_table() const {
    return reading.format <= Format::json && !baseline && !cost && !statistics && !dump &&
           !lists_threads && !reading.header_only &&
           (!mem || shows(View::accesses) || shows(View::numa));
}

bool ReportOptions::browses() const {
    using Form = CallGraphStyle::Form;
    return reading.may_browse() && is_plain_table() && !style.quiet && style.separator.empty() &&
           style.widths.empty() &&
           (wants_graph_ != true || graph_.form == Form::graph || graph_.form == Form::fractal);
}

bool ReportOptions::is_overview() const {
    return shows(View::accesses) && isatty(STDOUT_FILENO) != 0 && reading.format == Format::text &&
           !reading.wants_text && reading.inputs.size() == 1 && !is_hierarchy_ && !joins_events_ &&
           !sort_ && !fields_ && !baseline && !wants_graph_.value_or(false) &&
           query_.percent_limit == 0 && !style.quiet && style.separator.empty();
}

void ReportOptions::refuse_clashes() const {
    if (reading.format == Format::csv && wants_graph_ == true)
        throw UsageError("CSV has no room for call graphs",
                         "use --format json, or -g folded as text");
    if (reading.format != Format::text && (reading.show_header || dump || shows(View::dump)))
        throw UsageError("--header and -D are text, and do not go with --format",
                         "run them by themselves");
    if (baseline && (statistics || dump || reading.header_only || wants_graph_ == true))
        throw UsageError("--baseline does not go with --stats, --header-only, -D or call graphs",
                         "leave one out; with --children, callers are compared");
    if ((shows(View::summary) || shows(View::shared) || shows(View::dump)) &&
        (baseline || sort_ || fields_ || wants_graph_ == true || query_.percent_limit > 0))
        throw UsageError(
            fmt::format(
                "{} has fixed rows, so it takes no -s, -F, -g, --percent-limit or --baseline",
                shows(View::summary)  ? "--summary"
                : shows(View::shared) ? "--shared"
                                      : "-D"),
            "leave that out; `perfx mem report -s phys_page,tgid` takes them all");
    if (cost && (baseline || sort_ || fields_ || statistics || dump || wants_graph_ == true ||
                 reading.selection.filters()))
        throw UsageError("--cost is about the whole recording, and shows no samples",
                         "leave out the sort keys, the filters, --baseline, --stats and -D");
    if ((is_hierarchy_ || joins_events_) &&
        ((is_hierarchy_ && (joins_events_ || reading.format != Format::text)) ||
         !is_plain_table() || wants_graph_ == true))
        throw UsageError(fmt::format("{} is a table of its own, with no call graphs",
                                     is_hierarchy_ ? "--hierarchy" : "--group"),
                         is_hierarchy_ ? "leave out -g, --group, --format and the other views"
                                       : "leave out -g and the other views; it can be CSV or JSON");
    if (lists_threads && (reading.format != Format::text || baseline))
        throw UsageError("-T adds a table to the text of one recording",
                         "leave out --format and --baseline");
    if (baseline == "-" && std::ranges::count(reading.inputs, "-") > 0)
        throw UsageError("stdin cannot be both the recording and the baseline",
                         "name one as a file");
}

void ReportOptions::refuse_clashes_with_stacks() const {
    const bool is_pprof = reading.format == Format::pprof;
    const std::string_view format = is_pprof ? "--format pprof" : "--format folded";
    if (baseline)
        throw UsageError(fmt::format("{} holds one recording, so it takes no --baseline", format),
                         is_pprof ? "write a profile of each, and run `pprof -diff_base OLD NEW`"
                                  : "write the stacks of each, and run `difffolded.pl OLD NEW`");
    if (cost || statistics || shows(View::summary) || shows(View::shared))
        throw UsageError(fmt::format("{} has no samples for {}",
                                     cost                   ? "--cost"
                                     : statistics           ? "--stats"
                                     : shows(View::summary) ? "--summary"
                                                            : "--shared",
                                     format),
                         "use --format html, json or csv");
    if (fields_ || least_in_graph_.value_or(0) > 0)
        throw UsageError(
            fmt::format("{} has every sample, so it takes no -F and no least percentage", format),
            is_pprof ? "-s adds labels, and pprof's -nodefraction leaves out what is small"
                     : "-s adds to the start of each stack, and flamegraph.pl's --minwidth leaves "
                       "out what is small");
}

// Three letters mean one thing to `report` and another to `mem report`.
std::vector<Option> ReportOptions::own_table() {
    const auto physical = [&](Text) { with_physical_address = true; };
    // clang-format off
    if (mem)
        return joined({mem->table(), {
            {'p', "phys-data", "", "add the physical address to the sort keys", physical},
            {0, "phys-addr", "", "the same", physical},
            {'x', "field-separator", "TEXT", "put this between the columns",
             [&](Text t) { style.separator = separator("-x", t); }},
            {0, "dump-raw-trace", "", "dump every record",
             [&](Text) { dump = true; }},
        }});
    return {
        {0, "phys-addr", "", "add the physical address to the sort keys", physical},
        {0, "cost", "", "show what recording cost, by kind, CPU and time",
         [&](Text) { cost = true; }},
        {'p', "parent", "REGEX", "add the innermost caller that matches to the sort keys",
         [&](Text t) { query_.key_options.parents.emplace(t); }},
        {'x', "exclude-other", "", "only samples that have such a caller",
         [&](Text) { query_.needs_parent = true; }},
        {'T', "threads", "", "end with each thread's counts, after `record -s`",
         [&](Text) { lists_threads = true; }},
        {'t', "field-separator", "TEXT", "put this between the columns",
         [&](Text t) { style.separator = separator("-t", t); }},
        {'D', "dump-raw-trace", "", "dump every record",
         [&](Text) { dump = true; }},
    };
    // clang-format on
}

std::vector<Option> ReportOptions::shared_table() {
    // clang-format off
    return {
        {'s', "sort", {"KEYS", OptionValue::Kind::sort_keys}, mem ? "what makes a row" : "what makes a row; by default comm,dso,sym",
         [&](Text t) { set_terms("-s", t, sort_); }},
        {'F', "fields", {"FIELDS", OptionValue::Kind::sort_keys}, "the columns, in their order",
         [&](Text t) { set_terms("-F", t, fields_); }},
        {'n', "show-nr-samples", "", "add a column of sample counts",
         [&](Text) { show_samples_ = true; }},
        {0, "show-total-period", "", "add a column of periods",
         [&](Text) { show_period_ = true; }},
        {0, "show-cpu-utilization", "", "add columns for kernel and user space",
         [&](Text) { show_modes_ = true; }},
        {0, "mem-mode", "", "weigh samples by latency, and sort by the memory keys",
         [&](Text) { query_.by_weight = true; }},
        {0, "baseline", file_value, "compare with this earlier recording",
         [&](Text t) { baseline = t; }},
        {0, "percent-limit", "PERCENT", "leave out rows under this share",
         [&](Text t) { least_in_graph_ = query_.percent_limit = option_percent_limit(t); }},
        {0, "percentage", percentage_bases, "absolute (default), or relative to what the filters pick",
         [&](Text t) { query_.relative = percentage_bases.choose("--percentage", t) == 1; }},
        {0, "time-quantum", "TIME", "the step of the sort key time; by default 100ms",
         [&](Text t) { query_.key_options.time_quantum = time_quantum(t); }},
        {0, "symbol-filter", "TEXT", "only functions with this in their names",
         [&](Text t) { reading.selection.part_of_symbol = t; }},
        {'U', "hide-unresolved", "", "only samples and frames that have a symbol",
         [&](Text) { reading.selection.only_resolved = true; }},

        {'g', "call-graph", "[STYLE]", "graph, fractal, flat, folded or none, and more; see the manual",
         [&](Text t) { wants_graph_ = set_call_graph(t); }},
        {0, "no-call-graph", "", "the same as -g none",
         [&](Text) { wants_graph_ = false; }},
        {'G', "inverted", "", "start call graphs from the outermost caller",
         [&](Text) { callers_first_ = true; }},
        {0, "children", "", "count each sample toward its callers too (default)",
         [&](Text) { children_ = has_asked_for_children_ = true; }},
        {0, "no-children", "", "count it only where it fell",
         [&](Text) { children_ = false; }},

        {'H', "hierarchy", "", "show each sort key as a level below the one before it",
         [&](Text) { is_hierarchy_ = true; }},
        {0, "group", "", "show the events of each group side by side, or with no groups all",
         [&](Text) { joins_events_ = true; }},
        {0, "no-group", "", "one table for each event (default)",
         [&](Text) { joins_events_ = false; }},
        {0, "no-branch-stack", "", "count samples, not the branches in them (always)",
         [](Text) {}},
        {'w', "column-widths", "WIDTHS", "cut or pad the first columns; 0 leaves one alone",
         [&](Text t) {
             for (const std::string_view width : split(t, ","))
                 style.widths.push_back(option_number("-w", width, 0, 4096));
         }},
        {0, "full-symbols", "", "on a terminal, do not shorten the names that do not fit",
         [&](Text) { style.terminal_width = terminal_width(true); }},
        {0, "stdio-color", color_value, "always, never or auto (default)",
         [&](Text t) { style.color = option_color(t); }},
        {0, "no-source", "", "keep the text of source code out of a page",
         [&](Text) { page_has_source = false; }},
        {'q', "quiet", "", "print only the rows, and warn only of losses",
         [&](Text) { style.quiet = true; }},
        {0, "stats", "", "count the records of each type",
         [&](Text) { statistics = true; }},
    };
    // clang-format on
}

bool ReportOptions::set_call_graph(const std::string& argument) {
    bool is_wanted = true, has_limit = false;
    for (const std::string_view word : split(argument, ",")) {
        // As in perf, the first name that starts with the word.
        const auto among = [&](std::string_view names) -> std::optional<int> {
            const auto all = split(names, " ");
            const auto found =
                std::ranges::find_if(all, [&](auto name) { return name.starts_with(word); });
            return found == all.end() ? std::nullopt : std::optional<int>(found - all.begin());
        };
        const auto percent = parse_percent(word);
        if (among("none")) {
            is_wanted = false;
        } else if (const auto form = among("graph flat fractal folded")) {
            graph_.form = CallGraphStyle::Form(*form);
        } else if (const auto order = among("caller callee")) {
            callers_first_ = *order == 0;
        } else if (const auto key = among("function address srcline")) {
            graph_.with_source_lines = *key > 0;
        } else if (const auto measure = among("percent period count")) {
            graph_.measure = CallGraphStyle::Measure(*measure);
        } else if (percent && !std::exchange(has_limit, true)) {
            least_in_graph_ = percent;
        } else if (const auto most = parse_unsigned(word); most && has_limit) {
            graph_.most_branches = *most;
        } else {
            throw UsageError(fmt::format("-g does not know \"{}\"", word),
                             "write it as in graph,0.5,caller or folded,0,caller,count");
        }
    }
    return is_wanted;
}

}  // namespace perfx
