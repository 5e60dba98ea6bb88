// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>
#include <unistd.h>

#include "analysis/merge/code_merger.h"
#include "base/append_new.h"
#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/reading.h"
#include "output/export/annotation_data.h"
#include "output/export/document_data.h"
#include "output/export/type_data.h"
#include "output/perf_text/type_text.h"

namespace perfx {
namespace {

constexpr std::string_view only_in_perf_annotate =
    "-D --addr2line --demangle-kernel --dump-raw-trace --gtk "
    "--ignore-vmlinux --insn-stat --objdump --tui";

constexpr OptionValue percent_types =
    one_of("TYPE", "local-period local-hits global-period global-hits");
constexpr OptionValue syntaxes = one_of("SYNTAX", "att intel");
constexpr OptionValue annotation_formats = one_of("FORMAT", "text json");

class AnnotateCommand : public Command {
public:
    Usage usage() const override { return {"annotate", "[SYMBOL]", false, only_in_perf_annotate}; }

    std::vector<Option> options() override {
        std::vector<Option> all =
            joined({reading_.input_options(), choice_options(), reading_.selection_options('d'),
                    layout_options(), reading_.symbol_options()});
        // A listing has no call chains and no times.
        std::erase_if(all, [](const Option& option) {
            return option.name == "max-stack" || option.name == "ns" ||
                   option.name.ends_with("inline");
        });
        return all;
    }

    void configure(PerfConfig& config) override {
        using Figure = AnnotationStyle::Figure;
        for (const auto& [name, figure] : {std::pair("annotate.show_nr_samples", Figure::samples),
                                           std::pair("annotate.show_total_period", Figure::period)})
            config.take_truth(name, [&, chosen = figure](bool is_wanted) {
                style_.figure = is_wanted ? chosen : style_.figure;
            });
        config.take_truth("annotate.hide_src_code",
                          [&](bool hides) { listing_.with_source = !hides; });
        config.take_truth("annotate.demangle", [&](bool on) { reading_.session.demangle = on; });
        config.take("annotate.disassembler_style", [&](Text text) {
            listing_.syntax = isa::Syntax(syntaxes.choose("its value", text));
        });
    }

    int run(const Arguments& operands) override {
        finish_options(operands);
        Output output = reading_.make_output();
        std::vector<CountedCode> all;
        // Listings add up, and the types of several recordings do not.
        reading_.in_turn(
            output,
            [&] {
                all.push_back(count(output));
                if (shows_types_)
                    show_all(std::exchange(all, {}), output);
            },
            !shows_types_);
        if (!shows_types_)
            show_all(std::move(all), output);
        reading_.check_strictly();
        return 0;
    }

private:
    void show_all(std::vector<CountedCode> all, Output& output) {
        merge_code(all);
        if (std::ranges::all_of(all, [](const CountedCode& code) {
                return code.counts.functions.empty() && code.counts.typed.empty();
            }))
            refuse_for_want_of_samples(*all[0].session);
        if (shows_types_)
            show_types(*all[0].session, all[0].counts, output);
        else
            show(all, output);
        // Sources and debug files are fetched only now.
        if (!quiet_)
            reading_.warn_of_symbols(problems_of(all), output);
    }

    bool is_json() const { return reading_.format == Reading::Format::json; }

    CountedCode count(Output& output) {
        const auto session = std::make_shared<const Session>(reading_.input, reading_.session);
        reading_.warn_of(session->recording().scan.losses, output);
        Pass pass(*session);
        CodeCounts counts = count_code(pass, {reading_.selection, irqs_, false, shows_types_})();
        reading_.warn_of(counts.losses, output);
        if (!quiet_) {
            reading_.warn_of_symbols(session->symbol_problems(), output);
            if (counts.unresolved_samples > 0 && !shows_types_)
                output.warn(fmt::format("samples in code with no symbol, which are not shown: {}",
                                        counts.unresolved_samples));
        }
        return {session, std::move(counts)};
    }

    static std::vector<SymbolProblem> problems_of(const std::vector<CountedCode>& all) {
        std::vector<SymbolProblem> problems;
        for (const CountedCode& code : all)
            append_new(problems, code.session->symbol_problems(), &SymbolProblem::message);
        return problems;
    }

    // clang-format off
    std::vector<Option> choice_options() {
        return {
            {'s', "symbol", "SYMBOL", "the function to show; by default all, the hottest first",
             [&](Text t) { symbol_ = t; }},
            {0, "data-type", "[NAME]", "show the sampled types, or this one, with each field's share",
             [&](Text t) { shows_types_ = true; type_name_ = t; }},
            {0, "type-stat", "", "with --data-type, count how the samples were typed, or why not",
             [&](Text) { counts_typings_ = true; }},
            {0, "percent-limit", "PERCENT", "leave out functions or types under this share",
             [&](Text t) { least_percent_ = option_percent_limit(t); }},
            {'I', "irq", "IRQS", "only samples in these handlers, after `record -I`",
             [&](Text t) { for (const std::string_view irq : split(t, ",")) irqs_.emplace(irq); }},
            {0, "skip-missing", "", "pass over the functions whose code cannot be had",
             [&](Text) { skips_missing_ = true; }},
            {'m', "modules", "", "accepted for perf's sake; modules are always read",
             [](Text) {}},
        };
    }

    std::vector<Option> layout_options() {
        using Figure = AnnotationStyle::Figure;
        return {
            {0, "format", annotation_formats, "text or json",
             [&](Text t) { reading_.format = annotation_formats.choose("--format", t) == 1 ? Reading::Format::json : Reading::Format::text; }},
            {0, "stdio", "", "perf's layout with addresses (default)",
             [&](Text) { style_.is_brief = false; }},
            {0, "stdio2", "", "perf's layout with arrows and labels",
             [&](Text) { style_.is_brief = true; }},
            {0, "stdio-color", color_value, "always, never or auto (default)",
             [&](Text t) { style_.color = option_color(t); }},
            {'n', "show-nr-samples", "", "show samples in place of percentages",
             [&](Text) { choose_figure(Figure::samples); }},
            {0, "show-total-period", "", "show periods in place of percentages",
             [&](Text) { choose_figure(Figure::period); }},
            {0, "percent-type", percent_types, "local-period (default), local-hits, global-period or global-hits",
             [&](Text t) {
                 const size_t type = percent_types.choose("--percent-type", t);
                 style_.percent_type = {type >= 2, type % 2 == 1};
             }},
            {0, "group", "", "show all events side by side",
             [&](Text) { grouping_ = Grouping::all; }},
            {0, "no-group", "", "show each event by itself, even those of a group",
             [&](Text) { grouping_ = Grouping::none; }},
            {0, "skip-empty", "", "leave out a group's events that have no samples",
             [&](Text) { skips_empty_ = true; }},
            {'l', "print-line", "", "start with the hottest source lines, and mark their code",
             [&](Text) { style_.with_line_summary = true; }},
            {'P', "full-paths", "", "show files with their directories",
             [&](Text) { style_.full_paths = true; }},
            {0, "source", "", "show source code among the instructions (default)",
             [&](Text) { listing_.with_source = true; }},
            {0, "no-source", "", "show only instructions",
             [&](Text) { listing_.with_source = false; }},
            {0, "prefix", directory_value, "look for source files under this directory",
             [&](Text t) { listing_.prefix.directory = t; }},
            {0, "prefix-strip", "N", "first take N directories off the start of their paths",
             [&](Text t) { listing_.prefix.stripped_names = option_number("--prefix-strip", t, 0, 4096); }},
            {0, "code-with-type", "", "show the type and field that each instruction accesses",
             [&](Text) { listing_.with_types = true; }},
            {0, "asm-raw", "", "show each instruction's bytes",
             [&](Text) { style_.with_bytes = true; }},
            {0, "no-asm-raw", "", "do not (default)",
             [&](Text) { style_.with_bytes = false; }},
            {'M', "disassembler-style", syntaxes, "att (default) or intel, for x86-64",
             [&](Text t) { listing_.syntax = isa::Syntax(syntaxes.choose("-M", t)); }},
            {'q', "quiet", "", "warn only of losses",
             [&](Text) { quiet_ = true; }},
        };
    }
    // clang-format on

    void choose_figure(AnnotationStyle::Figure figure) {
        if (std::exchange(has_chosen_figure_, true) && style_.figure != figure)
            throw UsageError("-n and --show-total-period want the same column",
                             "give one of them; --format json has both");
        style_.figure = figure;
    }

    void finish_options(Arguments operands) {
        while (!reading_.inputs.empty() && !operands.empty() &&
               access(operands[0].c_str(), F_OK) == 0 && names_a_recording(operands[0])) {
            reading_.inputs.push_back(operands[0]);
            operands.erase(operands.begin());
        }
        if (operands.size() + (symbol_.empty() ? 0 : 1) > 1)
            throw UsageError("annotate takes one symbol",
                             "for several, write --symbols with commas between them");
        if (listing_.prefix.stripped_names > 0 && listing_.prefix.directory.empty())
            throw UsageError("--prefix-strip needs --prefix",
                             "give --prefix the directory that has the sources now");
        if (counts_typings_ && !shows_types_)
            throw UsageError("--type-stat needs --data-type", "give both");
        if (listing_.with_types && shows_types_)
            throw UsageError("--data-type shows types, and --code-with-type shows code",
                             "give one of them");
        if (!operands.empty())
            symbol_ = operands[0];
        if (!symbol_.empty())
            reading_.selection.symbols.insert(symbol_);
        reading_.finish({}, Reading::Inputs::many);
        style_.with_source = listing_.with_source;
        style_.full_paths |= reading_.session.full_source_paths;
    }

    [[noreturn]] void refuse_for_want_of_samples(const Session& session) const {
        Selection others = reading_.selection;
        others.symbols.erase(symbol_);
        const bool is_filtered = others.filters() || !irqs_.empty();
        const std::string message =
            fmt::format("{} has no samples in {}{}", session.recording().name,
                        symbol_.empty() ? "any function" : fmt::format("\"{}\"", symbol_),
                        is_filtered ? " that the filters pick" : "");
        const std::string hint = fmt::format(
            "`perfx report -s {}dso,sym` shows where they are; an inlined function's are under its "
            "caller",
            irqs_.empty() ? "" : "irq,");
        std::vector<std::string> names;
        if (!symbol_.empty()) {
            Pass pass(session);
            const CodeCounts counts = count_code(pass, {others, irqs_, false})();
            for (const SampledFunction& function : counts.functions)
                names.push_back(session.name_of(*function.symbol));
        }
        throw Error(message, did_you_mean(symbol_, names, hint));
    }

    struct Listed {
        size_t recording;
        ShownEvents group;
        const SampledFunction* function;
        // The group's place, and the function's share negated.
        std::pair<size_t, double> rank;
    };

    std::vector<Listed> listing_order(const std::vector<CountedCode>& all) const {
        std::vector<Listed> order;
        for (size_t i = 0; i < all.size(); i++) {
            const CodeCounts& counts = all[i].counts;
            const auto groups = event_groups(all[i].session->recording(), counts,
                                             is_json() ? Grouping::none : grouping_, skips_empty_);
            for (size_t place = 0; place < groups.size(); place++) {
                const ShownEvents& group = groups[place];
                for (const SampledFunction* function :
                     counts.hottest_first(group.events, least_percent_))
                    order.push_back(
                        {i, group, function, {place, -counts.share_of(*function, group.events)}});
            }
        }
        if (all.size() > 1)
            std::ranges::stable_sort(order, {}, &Listed::rank);
        return order;
    }

    void show(const std::vector<CountedCode>& all, Output& output) {
        const Sink sink = [&](std::string_view text) { output.write(text); };
        BufferedText out(sink);
        JsonWriter json(out);
        if (is_json())
            json.open_object().name("functions").open_array();
        std::vector<Advice> missing;
        size_t shown = 0, chosen = 0;
        std::deque<Annotator> annotators;
        for (const CountedCode& code : all)
            annotators.emplace_back(*code.session, code.counts, listing_);
        for (const auto& [recording, group, function, rank] : listing_order(all)) {
            const Annotation annotation = annotators[recording].annotate(*function, group.events);
            const bool has_code = !annotation.instructions.empty();
            chosen++;
            shown += has_code ? 1 : 0;
            if (!has_code && skips_missing_)
                continue;
            if (!has_code)
                missing.push_back(annotation.why_missing);
            if (is_json())
                write_annotation_json(annotation, style_.percent_type, json, out);
            else if (has_code)
                output.write(annotation_text(annotation, group.label, style_));
        }
        if (is_json()) {
            Document ending;
            uint64_t unresolved = 0;
            for (const CountedCode& code : all) {
                unresolved += code.counts.unresolved_samples;
                ending.losses.add_all(reading_.counted(code.counts.losses));
            }
            ending.summaries = {{"unresolved_samples", unresolved}};
            ending.symbol_problems = problems_of(all);
            write_json_ending(ending, json.close(), out);
        }
        if (chosen == 0 && !quiet_)
            output.warn(fmt::format("no function has {}% of the samples", least_percent_),
                        "lower --percent-limit");
        for (const Advice& why : missing) {
            if (!quiet_ && (shown > 0 || why.message != missing[0].message))
                output.warn(why.message, why.hint);
        }
        if (shown == 0 && !missing.empty())
            throw Error(missing[0].message, missing[0].hint);
    }

    [[noreturn]] void refuse_for_want_of_types(const Session& session,
                                               const CodeCounts& counts) const {
        const std::vector<std::string> names = sampled_type_names(counts);
        if (names.empty())
            throw Error(
                fmt::format("no sample in {} has a known type", session.recording().name),
                "--type-stat counts the causes; types need DWARF, from -g or a debug package");
        throw Error(
            fmt::format("{} has no samples in the type \"{}\"", session.recording().name,
                        type_name_),
            did_you_mean(type_name_, names, "`perfx report -s type` lists those that have"));
    }

    void show_types(const Session& session, const CodeCounts& counts, Output& output) {
        const Recording& recording = session.recording();
        const uint64_t line_size = cache_line_size(recording.features);
        std::vector<Json> types, typings;
        bool has_any = false, shows_any = false;
        for (const ShownEvents& group : event_groups(recording, counts, Grouping::none, true)) {
            const std::vector<TypingCount> counted = count_typings(counts, group.events[0]);
            typings.push_back(typing_counts_json(group.label, counted));
            if (counts_typings_ && !is_json())
                output.write(typing_counts_text(group.label, counted));
        }
        for (const ShownEvents& group : event_groups(
                 recording, counts, is_json() ? Grouping::none : grouping_, skips_empty_)) {
            for (const TypeProfile& profile :
                 profile_types(session, counts, group.events, type_name_)) {
                has_any = true;
                if (profile.share() < least_percent_)
                    continue;
                shows_any = true;
                if (is_json())
                    types.push_back(type_profile_json(profile, line_size, style_.percent_type));
                else
                    output.write(type_profile_text(profile, line_size, style_));
            }
        }
        if (!has_any && !(counts_typings_ && type_name_.empty()))
            refuse_for_want_of_types(session, counts);
        if (has_any && !shows_any && !quiet_)
            output.warn(fmt::format("no type has {}% of the samples", least_percent_),
                        "lower --percent-limit");
        if (!is_json())
            return;
        const Sink sink = [&](std::string_view piece) { output.write(piece); };
        BufferedText out(sink);
        JsonWriter json(out);
        json.open_object().members({{"cache_line_size", line_size}, {"typing", typings}});
        json.name("types").open_array();
        for (const Json& type : types)
            json.new_line(2).value(type);
        Document ending;
        ending.losses = reading_.counted(counts.losses);
        ending.symbol_problems = session.symbol_problems();
        write_json_ending(ending, json.close(), out);
    }

    Reading reading_;
    AnnotationOptions listing_;
    AnnotationStyle style_ = {.percent_type = {}, .color = uses_color()};
    Grouping grouping_ = Grouping::as_recorded;
    std::string symbol_, type_name_;
    Selection::Names irqs_;
    double least_percent_ = 0;
    bool has_chosen_figure_ = false;
    bool shows_types_ = false;
    bool counts_typings_ = false;
    bool skips_missing_ = false;
    bool skips_empty_ = false;
    bool quiet_ = false;
};

}  // namespace

std::unique_ptr<Command> make_annotate() {
    return std::make_unique<AnnotateCommand>();
}

}  // namespace perfx
