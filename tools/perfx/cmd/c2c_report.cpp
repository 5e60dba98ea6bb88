// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "analysis/c2c/c2c_baseline.h"
#include "analysis/c2c/c2c_notes.h"
#include "base/stages.h"
#include "base/text.h"
#include "browser/contention_pages.h"
#include "cmd/browse.h"
#include "cmd/c2c_options.h"
#include "cmd/commands.h"
#include "cmd/page_maker.h"
#include "output/export/c2c_data.h"
#include "output/export/document_data.h"
#include "output/perf_text/header_text.h"
#include "output/perf_text/table_text.h"
#include "output/views/comparison.h"

namespace perfx {
namespace {

class ContentionRun {
public:
    explicit ContentionRun(ContentionOptions& options)
        : options_(options), reading_(options.reading), output_(reading_.make_output()) {}

    void run() {
        if (options_.browses())
            return browse_contention();
        reading_.in_turn(output_, [&] { show_one(); });
        reading_.check_strictly();
    }

private:
    void browse_contention() {
        ReportOptions of_code(true);
        of_code.reading = reading_;
        of_code.reading.selection.only_accesses = true;
        const auto browsing = browsing_of("c2c report", of_code, open_all(reading_));
        browsing->contention = options_;
        browsing->contention_style = options_.style;
        check_for_contention(browsing->sessions()[0]->recording());
        browse([browsing] { return contention_page(browsing); });
    }

    void show_one() {
        const Session session(reading_.input, reading_.session);
        reading_.warn_of(session.recording().scan.losses, output_);
        if (reading_.show_header && (is(Reading::Format::text) || reading_.header_only))
            output_.write(header_text(session.recording(), reading_.header_in_full));
        if (!reading_.header_only) {
            check_for_contention(session.recording());
            if (const LineEvidence evidence = evidence_in(session.recording());
                options_.measure != nullptr && evidence != LineEvidence::data_sources)
                output_.warn(fmt::format("-d is ignored, as {} has {}", session.recording().name,
                                         name_of(evidence)),
                             "only PEBS, IBS and Arm SPE report HITM or peer hits");
            if (options_.baseline)
                compare_with(*options_.baseline, session);
            else
                show(session);
        }
    }

    bool is(Reading::Format format) const { return reading_.format == format; }

    // Returns whether there was anything to explain.
    bool explain_emptiness(const ContentionReport& report, std::vector<std::string>& notes) {
        const std::optional<Advice> advice = why_nothing_ranks(report, reading_.selection);
        if (!advice)
            return false;
        output_.warn(advice->message, advice->hint);
        if (is(Reading::Format::json))
            notes.push_back(advice->message);
        return true;
    }

    std::vector<std::string> notes_on(const ContentionReport& report) {
        if (std::vector<std::string> notes; explain_emptiness(report, notes))
            return notes;
        return contention_notes(
            report, reading_.selection,
            options_.style.only_summary ? std::nullopt : std::optional(options_.percent_limit));
    }

    void show(const Session& session) {
        Pass pass(session);
        if (is(Reading::Format::html))
            start_page(pass);
        const ContentionStyle& style = options_.style;
        constexpr double no_line_reaches = 101;
        const double limit = style.only_summary ? no_line_reaches : options_.percent_limit;
        ContentionSurvey survey(pass, options_, reading_.selection, limit, false);
        const ContentionReport report = survey.report(survey.measure_beside(survey), limit);
        begin_stage("write");
        Document ending;
        ending.losses = reading_.counted(report.totals.losses);
        reading_.warn_of(ending.losses, output_);
        ending.notes = notes_on(report);
        if (is(Reading::Format::html))
            return show_page(survey, report);

        if (is(Reading::Format::text)) {
            write_contention_text(report, ending.notes, style, terminal_width(style.full_symbols),
                                  sink_);
        } else if (is(Reading::Format::json)) {
            write_contention_json(report, style.with_source, json_, json_text_);
        } else {
            for (const std::string& note : ending.notes)
                output_.warn(note);
            const ContentionLevel level = style.only_summary    ? ContentionLevel::summary
                                          : options_.coalescing ? ContentionLevel::code
                                                                : ContentionLevel::lines;
            write_contention_csv(report, level, style.with_source, sink_);
        }
        // Binaries are read only as their names are written.
        ending.symbol_problems = survey.session.symbol_problems();
        finish(ending);
    }

    void start_page(Pass& pass) {
        page_ = std::make_unique<PageMaker>("c2c report", pass, reading_);
        if (!options_.baseline && !options_.style.only_summary) {
            page_->add_latencies(true);
            page_->add_heat_map();
            page_->add_flames({.style = {.by_weight = true}});
            page_->add_code(
                true, options_.style.with_source ? CodeDetail::source : CodeDetail::instructions);
        }
    }

    void show_page(ContentionSurvey& survey, const ContentionReport& report) {
        page_->set_contention(report, survey.namer, options_.style, options_.percent_limit);
        page_->finish_sections();
        reading_.warn_of_symbols(survey.session.symbol_problems(), output_);
        page_->write({}, output_);
    }

    void compare_with(const std::string& path, const Session& session) {
        const Session earlier(path, reading_.session);
        check_for_contention(earlier.recording());
        const LineEvidence evidence = evidence_in(session.recording());
        if (const LineEvidence other = evidence_in(earlier.recording()); other != evidence)
            throw Error(fmt::format("cannot compare {}, which has {}, with {}, which has {}",
                                    session.recording().name, name_of(evidence),
                                    earlier.recording().name, name_of(other)),
                        "record both runs with the same events");
        Selection accesses = reading_.selection;
        accesses.only_accesses = true;
        CommonView view = find_common_view({&earlier, &session}, accesses, false);
        // The other samples of a clock give the CPU time, and the nearby stores the writers.
        for (Selection& selection : view.selections)
            selection.only_accesses = !is_timed(evidence);
        Pass pass(session), earlier_pass(earlier);
        if (is(Reading::Format::html))
            start_page(pass);
        ContentionSurvey survey(pass, options_, view.selections[1], 0, false);
        ContentionSurvey baseline(earlier_pass, options_, view.selections[0], 0, true);
        for (const Error& failure : baseline.namer.failures())
            output_.warn(fmt::format("in the baseline: {}", failure.what()), failure.hint());
        // Data under the limit in one run may be over it in the other.
        const ContentionReport before = baseline.report(baseline.measure_beside(survey), 0);
        const ContentionReport now = survey.report(survey.measure_beside(baseline), 0);
        Document both;
        both.tables = {compare_contention({&before, &now}, view, options_.percent_limit,
                                          !baseline.namer.failures().empty(),
                                          is(Reading::Format::text) || is(Reading::Format::html))};
        both.column_names = both.tables[0].column_names();
        add_left_out(view, both);
        if (is_timed(evidence))
            both.notes.emplace_back(before.line_count + now.line_count > 0
                                        ? time_is_no_latency
                                        : "No contention was found in either recording.");
        const std::vector<std::string> notes = both.notes;
        both.losses = reading_.counted(now.totals.losses);
        both.baseline_losses = reading_.counted(before.totals.losses);
        reading_.warn_of(both.losses, output_);
        reading_.warn_of(before.totals.losses, output_, "in the baseline");
        for (const ContentionReport* side : {&before, &now}) {
            const AccessCounts& counts = side->totals.counts;
            if (side->line_count == 0 &&
                (counts.of[tally::with_snoop] == 0 || before.line_count + now.line_count == 0))
                explain_emptiness(*side, both.notes);
        }

        if (is(Reading::Format::text)) {
            for (const std::string& note : notes)
                output_.write("# " + printable(note) + "\n#\n");
            TextStyle style;
            style.terminal_width = terminal_width(options_.style.full_symbols);
            write_text(both.tables[0], style, sink_);
        } else if (is(Reading::Format::json)) {
            write_own_lines(session, now.measure);
            write_json_table(both.tables[0], json_.new_line(1).name("comparison"), json_text_, 1,
                             sink_);
        } else if (is(Reading::Format::csv)) {
            for (const std::string& note : notes)
                output_.warn(note);
            reading_.write_data(both, output_);
        }
        for (const Session* one : {&session, &earlier}) {
            for (const SymbolProblem& problem : one->symbol_problems())
                both.symbol_problems.push_back(problem);
        }
        finish(both);
        if (is(Reading::Format::html)) {
            page_->add_fact("Baseline", earlier.recording().name);
            page_->add_tables("Comparison", both.tables);
            page_->write(notes, output_);
        }
    }

    // JSON has the current recording's lines as they are without a baseline, with nothing left out.
    void write_own_lines(const Session& session, const HitMeasure& measure) {
        Pass pass(session);
        ContentionSurvey whole(pass, options_, reading_.selection, options_.percent_limit, false);
        write_contention_json(whole.report(measure, options_.percent_limit),
                              options_.style.with_source, json_, json_text_);
    }

    void finish(const Document& ending) {
        if (is(Reading::Format::json))
            write_json_ending(ending, json_, json_text_);
        reading_.warn_of_symbols(ending.symbol_problems, output_);
    }

    const ContentionOptions& options_;
    Reading& reading_;
    Output output_;
    const Sink sink_ = [this](std::string_view text) { output_.write(text); };
    BufferedText json_text_{sink_};
    JsonWriter json_{json_text_};
    // Only for --format html.
    std::unique_ptr<PageMaker> page_;
};

class C2cReportCommand : public Command {
public:
    Usage usage() const override {
        return {"c2c report", "", false, "-g --call-graph --stitch-lbr"};
    }
    std::vector<Option> options() override { return options_.table(); }
    void configure(PerfConfig& config) override {
        config.take_truth("tui.c2c",
                          [&](bool is_wanted) { options_.reading.wants_text = !is_wanted; });
    }

    int run(const Arguments& operands) override {
        options_.finish(operands);
        ContentionRun(options_).run();
        return 0;
    }

private:
    ContentionOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_c2c_report() {
    return std::make_unique<C2cReportCommand>();
}

}  // namespace perfx
