// SPDX-License-Identifier: GPL-2.0
#include "cmd/report_options.h"

#include <filesystem>
#include <fmt/core.h>
#include <fstream>
#include <unistd.h>

#include "base/text.h"
#include "output/export/pprof.h"

namespace perfx {
namespace {

using Format = Reading::Format;
using View = MemOptions::View;

constexpr std::string_view only_in_perf_report =
    "-b -H -m -M -p -T -x --addr2line --asm-raw --branch-history --branch-stack --demangle-kernel "
    "--disable-order --disassembler-style --exclude-other --group --group-sort-idx --gtk "
    "--hierarchy "
    "--ignore-callees --ignore-vmlinux --mmaps --modules --objdump --parent "
    "--percent-type --prefix --prefix-strip --pretty --raw-trace --samples --show-ref-call-graph "
    "--socket-filter --source --stitch-lbr --tasks --threads --total-cycles --tui";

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

void add_terms(std::vector<Term>& terms, std::string_view words, bool in_fields) {
    for (const std::string_view word : split(words, ", {}")) {
        const Term term = term_named(word, in_fields);
        if (std::ranges::none_of(terms, [&](const Term& other) { return other.same_as(term); }))
            terms.push_back(term);
    }
}

void add_terms(std::vector<Term>& terms, const std::vector<Term>& more) {
    for (const Term& term : more)
        add_terms(terms, term.name, term.figure != nullptr);
}

// A list that starts with + adds to the default one.
bool adds(const std::optional<std::string>& list) {
    return list && trim(*list).starts_with('+');
}

std::string_view without_plus(const std::optional<std::string>& list) {
    return list ? trim(*list).substr(adds(list) ? 1 : 0) : "";
}

void set_terms(std::string_view option, Text text, std::optional<std::string>& list) {
    // As in perf, a later one replaces an earlier one.
    list = text;
    std::vector<Term> terms;
    add_terms(terms, without_plus(list), option == "-F");
    if (terms.empty())
        throw UsageError(fmt::format("{} is empty", option), "name sort keys, as in comm,dso,sym");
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
    return joined({reading.input_options(), own_table(), shared_table(),
                   reading.format_options(Format::folded), reading.selection_options('d'),
                   reading.symbol_options(), reading.header_options()});
}

void ReportOptions::finish(Arguments operands) {
    // As in perf, but a recording's name there is more likely a slip.
    if (operands.size() == 1 && !operands[0].ends_with(".data") &&
        operands[0].find(".data.") == std::string::npos &&
        operands[0].find('/') == std::string::npos && !is_recording_file(operands[0])) {
        reading.selection.part_of_symbol = operands[0];
        operands.clear();
    }
    reading.finish(operands);
    refuse_clashes();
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

bool ReportOptions::is_overview() const {
    return shows(View::accesses) && isatty(STDOUT_FILENO) != 0 && reading.format == Format::text &&
           !wants_every_row_ && !sort_ && !fields_ && !baseline && !wants_graph_.value_or(false) &&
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
    if (baseline == "-" && reading.input == "-")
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
         [&](Text t) { set_call_graph(t); }},
        {0, "no-call-graph", "", "the same as -g none",
         [&](Text) { wants_graph_ = false; }},
        {'G', "inverted", "", "start call graphs from the outermost caller",
         [&](Text) { callers_first_ = true; }},
        {0, "children", "", "count each sample toward its callers too (default)",
         [&](Text) { children_ = true; }},
        {0, "no-children", "", "count it only where it fell",
         [&](Text) { children_ = false; }},

        {0, "stdio", "", mem ? "print every row, also on a terminal" : "print the report as text (default)",
         [&](Text) { wants_every_row_ = true; }},
        {0, "no-group", "", "one table for each event (always)",
         [](Text) {}},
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

void ReportOptions::set_call_graph(const std::string& argument) {
    wants_graph_ = true;
    bool has_limit = false;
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
            wants_graph_ = false;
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
}

std::string_view ReportOptions::usual_sort_order(const Recording& recording) const {
    if (mem)
        return mem->sort_order(recording, with_physical_address);
    if (query_.by_weight)
        return is_of_timed_accesses(recording) ? timed_order : memory_order;
    // The thread that an interrupt happened to find running says nothing about its handler.
    if (!recording.features.extras.irq_method.empty())
        return "irq,dso,sym";
    const bool only_tracepoints =
        std::ranges::all_of(recording.events.all(), [](const RecordedEvent& event) {
            return event.attr.type == PERF_TYPE_TRACEPOINT && event.has(PERF_SAMPLE_RAW);
        });
    return only_tracepoints ? "trace" : "comm,dso,sym";
}

std::string ReportOptions::sort_order(const Recording& recording) const {
    const bool is_numa = shows(View::numa);
    const bool is_replaced = sort_ ? !adds(sort_) : fields_ && !adds(fields_);
    std::string order(is_replaced && !is_numa ? "" : usual_sort_order(recording));
    const auto append = [&](std::string_view keys) {
        order.append(order.empty() || keys.empty() ? "" : ",").append(keys);
    };
    append(mem && mem->with_raw_source && !is_replaced && !is_numa ? "raw_source" : "");
    // The key `variable` names allocations too.
    const bool lacks_site = has_allocations && mem && !is_replaced && !is_numa &&
                            order.find("variable") == order.npos &&
                            without_plus(sort_).find("alloc_site") == order.npos;
    append(lacks_site ? "alloc_site" : "");
    append(without_plus(sort_));
    append(with_physical_address && !is_numa ? "phys_daddr" : "");
    append(mem && mem->with_page_size ? "data_page_size" : "");
    return order;
}

void ReportOptions::check(const Recording& recording) const {
    if (mem)
        mem->check(recording);
    else if (query_.by_weight && !records_field(recording, PERF_SAMPLE_DATA_SRC))
        throw Error(fmt::format("the samples in {} are not of memory accesses", recording.name),
                    "record with `perfx mem record`, or leave out --mem-mode");
    if (with_physical_address && !shows(View::shared))
        require_physical_addresses(recording);
}

void ReportOptions::plan_call_chains(const Recording& recording, Query& query) const {
    const bool has_chains = records_field(recording, PERF_SAMPLE_CALLCHAIN);
    if (wants_graph_ == true && !has_chains)
        throw Error(fmt::format("{} has no call chains", recording.name),
                    "record with -g, or leave out -g here");
    query.children = children_ && has_chains && !query.by_weight;
    query.most_frames = reading.most_frames;
    // A program gets the chains only if it asks for them, and only JSON has them under its rows.
    const bool has_room = reading.format == Format::text || reading.format == Format::json;
    if (!has_chains || baseline || is_overview() || !has_room ||
        !wants_graph_.value_or(reading.format == Format::text))
        return;
    CallGraphStyle& graph = query.call_graph.emplace(graph_);
    graph.callers_first = callers_first_.value_or(children_);
    graph.least_percent = least_in_graph_.value_or(graph.least_percent);
    graph.row_names_first_frame =
        !fields_ && sort_ && sort_->starts_with("sym") && !graph.callers_first;
}

std::pair<Query, ReportLayout> ReportOptions::plan(const Recording& recording) const {
    Query query = query_;
    query.selection = reading.selection;
    query.key_options.nanoseconds = reading.nanoseconds;
    query.key_options.line_mask = ~(cache_line_size(recording.features) - 1);
    check(recording);
    plan_call_chains(recording, query);

    ReportLayout layout = {{}, fields_ && !adds(fields_), sort_order(recording)};
    std::vector<Term> sorted;
    add_terms(sorted, layout.sort_order, false);
    if (!layout.fields_were_chosen) {
        const std::string shares = query.children ? "overhead_children,overhead" : "overhead";
        add_terms(layout.fields, shares, true);
        // The shares order the rows first, unless the user has placed them among the keys.
        for (const Term& share : layout.fields) {
            if (std::ranges::count(sorted, share.figure, &Term::figure) == 0)
                query.order.push_back(share);
        }
        add_terms(layout.fields, show_modes_ ? "overhead_sys,overhead_us" : "", true);
        add_terms(layout.fields, show_samples_ ? "samples" : "", true);
        add_terms(layout.fields, show_period_ ? "period" : "", true);
        if (shows(View::numa) && !baseline && !has_only_addresses(recording) &&
            records_field(recording, PERF_SAMPLE_WEIGHT_TYPE))
            add_terms(layout.fields, "weight1", true);
    }
    add_terms(layout.fields, without_plus(fields_), true);
    add_terms(layout.fields, sorted);
    // The text has an IRQ's name beside its number, and a program gets a field for each.
    const bool is_data = reading.format == Format::csv || reading.format == Format::json;
    if (is_data && std::ranges::count(layout.fields, "irq", &Term::name) > 0)
        add_terms(layout.fields, "handler", true);
    add_terms(query.order, sorted);
    add_terms(query.order, layout.fields);
    if (mem && query.any_key_is(SortKey::physical))
        require_physical_addresses(recording);
    return {std::move(query), std::move(layout)};
}

Query ReportOptions::plan_stacks(const Recording& recording) const {
    Query query = plan(recording).first;
    std::vector<Term> labels;
    add_terms(labels, shows(View::numa) ? usual_sort_order(recording) : "", false);
    add_terms(labels, without_plus(sort_), false);
    add_terms(labels, with_physical_address ? "phys_daddr" : "", false);
    add_terms(labels, mem && mem->with_page_size ? "data_page_size" : "", false);
    add_terms(labels, mem && mem->with_raw_source ? "raw_source" : "", false);
    query.order = pprof_labels(recording, labels);
    query.most_frames = most_stack_frames();
    return query;
}

Query ReportOptions::plan_folded(const Recording& recording) const {
    Query query = plan(recording).first;
    query.order.clear();
    add_terms(query.order, recording.features.extras.irq_method.empty() ? "comm" : "irq", false);
    add_terms(query.order, without_plus(sort_), false);
    add_terms(query.order, with_physical_address ? "phys_daddr" : "", false);
    std::erase_if(query.order, [](const Term& term) { return term.key == nullptr; });
    query.children = false;
    query.most_frames = most_stack_frames();
    return query;
}

FlameOptions ReportOptions::flame_options(const Recording& recording) const {
    const bool has_fixed_rows = shows(View::summary) || shows(View::shared);
    const FlameStyle flames = {query_.by_weight, callers_first_.value_or(true),
                               most_stack_frames() > 0, query_.relative || has_fixed_rows,
                               least_in_graph_};
    return {flames, reading.most_frames,
            !has_fixed_rows && plan(recording).first.callers_have_rows()};
}

}  // namespace perfx
