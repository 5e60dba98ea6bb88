// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "analysis/baseline/comparison_plan.h"
#include "analysis/merge/profile_merger.h"
#include "analysis/session/event_labels.h"
#include "base/append_new.h"
#include "base/text.h"
#include "browser/profile_pages.h"
#include "cmd/browse.h"
#include "cmd/commands.h"
#include "cmd/report_options.h"
#include "output/export/folded.h"
#include "output/export/pprof.h"
#include "output/perf_text/access_dump.h"
#include "output/perf_text/header_text.h"
#include "output/perf_text/script.h"
#include "output/perf_text/statistics.h"
#include "output/views/access_time_notes.h"
#include "output/views/comparison.h"
#include "output/views/cost_report.h"
#include "output/views/sharing_table.h"
#include "output/views/summary_table.h"

namespace perfx {
namespace {

// pprof takes several kilobytes of memory for each.
constexpr size_t most_exact_stacks = 100'000;

class Report {
public:
    explicit Report(ReportOptions& options)
        : options_(options), reading_(options_.reading), output_(reading_.make_output()) {}

    void run() {
        if (options_.browses()) {
            const auto browsing =
                browsing_of(options_.mem ? "mem report" : "report", options_, open_all(reading_));
            for (const auto& session : browsing->sessions())
                browsing->plan(*session, {});
            return browse([browsing] { return profile_page(browsing, {}); });
        }
        if (reading_.inputs.size() > 1 && options_.is_plain_table())
            show_merged();
        else
            reading_.in_turn(
                output_, [&] { show_one(); }, reading_.format == Reading::Format::folded);
        reading_.check_strictly();
    }

private:
    void begin(const Session& session) {
        options_.learn_from(session);
        reading_.warn_of(session.recording().scan.losses, output_);
        if (reading_.show_header)
            output_.write(header_text(session.recording(), reading_.header_in_full));
    }

    void show_one() {
        const Session session(reading_.input, reading_.session);
        begin(session);
        if (reading_.header_only)
            return;
        if (options_.lists_threads && session.history().thread_counts().empty())
            throw Error(fmt::format("{} has no counts of threads", session.recording().name),
                        "record with -s; only threads that start and exit during the run have one");
        show_samples(session);
        if (options_.lists_threads)
            write_text(thread_count_table(session), options_.style, sink_);
    }

    // The first recording chooses the defaults, and is the only one that stays open.
    void show_merged() {
        const Session first(reading_.inputs[0], reading_.session);
        begin(first);
        const auto [query, layout] = options_.plan(first.recording());
        ProfileMerger merger(query);
        Document document;
        // By whether a clock gave the samples, as cycles cannot be added to nanoseconds.
        std::map<bool, AccessTime> times;
        uint64_t in_times = 0;
        const auto add = [&, &query = query](const Session& session) {
            Pass pass(session);
            const Pending<AccessTime> time = access_time(pass);
            const uint64_t before = merger.non_accesses();
            reading_.warn_of(merger.add(pass), output_);
            if (time) {
                times[is_clock(event_that_times_accesses(session.recording())->attr)] += time();
                in_times += merger.non_accesses() - before;
            }
            append_new(document.symbol_problems, session.symbol_problems(),
                       &SymbolProblem::message);
            append_new(document.notes, options_.notes_on(session));
            if (std::ranges::any_of(session.recording().events.all(),
                                    &RecordedEvent::has_nearby_stores))
                append_new(document.notes, {std::string(nearby_stores_note)});
            if (!options_.style.quiet && (query.children || query.call_graph))
                reading_.warn_of_unwinding(session.recording(), output_);
            if (!options_.style.quiet)
                warn_of_needs(session, query);
        };
        add(first);
        for (const std::string& path : std::span(reading_.inputs).subspan(1)) {
            const Session session(reading_.input = path, reading_.session);
            begin(session);
            options_.check(session.recording());
            add(session);
        }
        Profile profile = merger.finish();
        if (!options_.style.quiet)
            reading_.warn_of_symbols(document.symbol_problems, output_);
        if (!options_.style.quiet && picked_samples(profile) == 0)
            warn_of_no_samples("none of the recordings has samples", query.selection);
        const uint64_t untimed = profile.non_accesses - in_times;
        fill(document, std::move(profile), query, layout, first.recording());
        std::erase_if(document.notes, is_non_access_note);
        if (untimed > 0)
            document.notes.push_back(non_access_note(untimed));
        if (times.size() == 1)
            add_access_time(times.begin()->second, document);
        else if (!times.empty())
            document.notes.emplace_back(
                "The time at accesses is not shown, as some recordings count cycles and some "
                "nanoseconds.");
        write(document);
    }

    // Null unless the view is of accesses that were timed.
    Pending<AccessTime> access_time(Pass& pass) const {
        return options_.shows_timed_accesses(pass.session())
                   ? sum_access_time(pass, reading_.selection)
                   : nullptr;
    }

    // A page's charts. They name code that its tables may not, so symbols are warned of after them.
    bool has_views() const {
        return reading_.format == Reading::Format::html && !options_.baseline && !options_.cost &&
               !options_.statistics;
    }

    void show_samples(const Session& session) {
        Pass pass(session);
        if (options_.cost)
            return show_cost(pass);
        if (options_.dump)
            dump(session);
        if (options_.dump || options_.statistics)
            return show_statistics(pass);
        if (options_.shows(MemOptions::View::dump))
            return dump_accesses(session);
        if (reading_.format == Reading::Format::pprof)
            return show_stacks(pass);
        if (reading_.format == Reading::Format::folded)
            return show_folded(pass);
        const Pending<Document> pending =
            options_.shows(MemOptions::View::shared)    ? shared_pages(pass)
            : options_.shows(MemOptions::View::summary) ? summary(pass)
            : options_.is_overview()                    ? overview(pass)
            : options_.baseline ? Pending<Document>([&] { return comparison(pass); })
                                : profile(pass);
        const Pending<AccessTime> time = access_time(pass);
        show(pass, [&] {
            Document document = pending();
            // The share of the time says the same, and more.
            if (time) {
                std::erase_if(document.notes, is_non_access_note);
                add_access_time(time(), document);
            }
            const std::vector<std::string> notes = options_.notes_on(session);
            document.notes.insert(document.notes.begin(), notes.begin(), notes.end());
            return document;
        });
    }

    Document document_of(Table table, const Losses& losses, uint64_t non_accesses) {
        Document document;
        add_non_accesses(non_accesses, document);
        document.column_names = table.column_names();
        document.tables.push_back(std::move(table));
        document.losses = reading_.counted(losses);
        reading_.warn_of(document.losses, output_);
        return document;
    }

    Pending<Document> shared_pages(Pass& pass) {
        const Recording& recording = pass.session().recording();
        options_.check(recording);
        return [this, &recording, pending = find_sharing(pass, reading_.selection)] {
            const Sharing sharing = pending();
            return document_of(sharing_table(sharing, recording), sharing.losses,
                               sharing.non_accesses);
        };
    }

    Pending<Document> summary(Pass& pass) {
        const Session& session = pass.session();
        options_.check(session.recording());
        return [this, &session, pending = summarize_accesses(pass, reading_.selection)] {
            const AccessSummary accesses = pending();
            Document document =
                document_of(summary_table(accesses), accesses.losses, accesses.non_accesses);
            document.symbol_problems = session.symbol_problems();
            if (!options_.style.quiet && !has_views())
                reading_.warn_of_symbols(document.symbol_problems, output_);
            if (accesses.samples == 0 && !options_.style.quiet && !options_.is_overview())
                output_.warn(fmt::format("{} has no accesses that the options pick",
                                         session.recording().name));
            return document;
        };
    }

    Pending<Document> overview(Pass& pass) {
        auto [query, layout] = options_.plan(pass.session().recording());
        query.most_rows = ReportOptions::top_rows;
        const Pending<Document> tops = tabulate(pass, query, layout);
        return [tops, brief = summary(pass)] {
            Document document = tops();
            for (Table& table : document.tables)
                make_narrow(table);
            if (const Table table = brief().tables.at(0); table.row_count > 0)
                document.tables.insert(document.tables.begin(), table);
            return document;
        };
    }

    void dump_accesses(const Session& session) {
        options_.check(session.recording());
        const std::string& separator = options_.style.separator;
        const AccessDump dump(session,
                              {separator.empty() ? " " : separator, options_.with_physical_address,
                               options_.mem && options_.mem->with_page_size});
        const UnlistedSamples unlisted =
            list_accesses(session, reading_.selection, options_.with_physical_address,
                          dump.heading(), dump, sink_);
        reading_.warn_of(unlisted.losses, output_);
        if (!options_.style.quiet && unlisted.non_accesses > 0)
            output_.warn(non_access_note(unlisted.non_accesses));
        if (!options_.style.quiet)
            reading_.warn_of_symbols(session.symbol_problems(), output_);
    }

    Pending<Document> tabulate(Pass& pass, const Query& query, const ReportLayout& layout) {
        const Session& session = pass.session();
        return [this, &session, query, layout, pending = make_profile(pass, query)] {
            Profile profile = pending();
            Document document;
            document.symbol_problems = session.symbol_problems();
            warn_of_profile(profile, session, query, "");
            for (const EventProfile& event : profile.events) {
                if (session.recording().events.all().at(event.index).has_nearby_stores())
                    document.notes.emplace_back(nearby_stores_note);
            }
            fill(document, std::move(profile), query, layout, session.recording());
            return document;
        };
    }

    void fill(Document& document, Profile profile, const Query& query, const ReportLayout& layout,
              const Recording& recording) const {
        add_non_accesses(profile.non_accesses, document);
        document.losses = reading_.counted(profile.losses);
        document.tables = report_tables(std::move(profile), query, layout, recording);
        document.column_names = layout.joins_events && !document.tables.empty()
                                    ? document.tables[0].column_names()
                                    : report_table({}, query, layout).column_names();
        if (layout.joins_events && document.tables.size() > 1 &&
            reading_.format == Reading::Format::csv)
            throw UsageError("CSV has one set of columns, and each of these groups has its own",
                             "use --format json, or leave out --group");
    }

    // `source` tells the warnings of one recording from those of another.
    void warn_of_profile(const Profile& profile, const Session& session, const Query& query,
                         std::string_view source) {
        reading_.warn_of(profile.losses, output_, source);
        warn_of_samples(session, query, picked_samples(profile),
                        query.children || query.call_graph);
    }

    static uint64_t picked_samples(const Profile& profile) {
        uint64_t picked = 0;
        for (const EventProfile& event : profile.events)
            picked += event.totals.picked_samples;
        return picked;
    }

    void warn_of_samples(const Session& session, const Query& query, uint64_t picked,
                         bool shows_chains) {
        if (options_.style.quiet)
            return;
        const Recording& recording = session.recording();
        if (shows_chains)
            reading_.warn_of_unwinding(recording, output_);
        if (!has_views())
            reading_.warn_of_symbols(session.symbol_problems(), output_);
        if (picked == 0)
            warn_of_no_samples(recording.name + " has no samples", query.selection);
        warn_of_needs(session, query);
    }

    void warn_of_no_samples(const std::string& start, const Selection& selection) {
        output_.warn(
            fmt::format("{}{}{}", start, selection.only_accesses ? " of memory accesses" : "",
                        selection.filters()    ? " that the filters pick"
                        : selection.visibility ? " to compare"
                                               : ""),
            selection.part_of_symbol.empty()
                ? ""
                : fmt::format("only functions with \"{}\" in their names are shown",
                              selection.part_of_symbol));
    }

    void warn_of_needs(const Session& session, const Query& query) {
        for (const std::string& need : unmet_needs(query, session, session.recording().name))
            output_.warn(need);
    }

    Pending<Document> profile(Pass& pass) {
        const auto [query, layout] = options_.plan(pass.session().recording());
        return tabulate(pass, query, layout);
    }

    Document comparison(Pass& pass) {
        const Session& session = pass.session();
        const Session baseline(options_.baseline.value(), reading_.session);
        const auto [query, layout] = options_.plan(session.recording());
        // This also checks that the baseline has what the options need.
        const bool wants_callers =
            options_.plan(baseline.recording()).first.children || query.children;
        ComparisonPlan plan = plan_comparison({&baseline, &session}, query, wants_callers);
        Pass earlier(baseline);
        Profile now = make_profile(pass, plan.queries[1])();
        warn_of_profile(now, session, plan.queries[1], "");
        Profile before = make_profile(earlier, plan.queries[0])();
        warn_of_profile(before, baseline, plan.queries[0], "in the baseline");
        if (std::ranges::none_of(plan.view.events, &ComparedEvent::is_paired))
            output_.warn("the two recordings have no event in common",
                         "record both with the same -e");

        const Both<Losses> losses = {before.losses, now.losses};
        const uint64_t non_accesses = now.non_accesses;
        Document both =
            comparison_document({std::move(before), std::move(now)}, std::move(plan.view),
                                plan.queries[1], layout, plan.how);
        add_non_accesses(non_accesses, both);
        both.losses = reading_.counted(losses[1]);
        both.baseline_losses = reading_.counted(losses[0]);
        both.symbol_problems = session.symbol_problems();
        std::ranges::copy(baseline.symbol_problems(), std::back_inserter(both.symbol_problems));
        return both;
    }

    void show_stacks(Pass& pass) {
        const Session& session = pass.session();
        Query query = options_.plan_stacks(session.recording());
        // A profile has both the periods and the weights.
        PprofStyle style = {query.order, std::exchange(query.by_weight, false),
                            options_.notes_on(session)};
        // pprof's own -focus goes by the callers.
        query.children = false;
        const Pending<PhysicalImage> image = PhysicalImage::find(pass);
        Stacks stacks = gather_stacks(pass, query, FrameDetail::instruction)();
        KernelMask mask(session, !reading_.show_private);
        mask.set_physical_image(image());
        if (stacks.all.size() > most_exact_stacks) {
            merge_by_source_line(session, stacks);
            style.comments.emplace_back(
                "To keep this profile small, one address stands for all of its source line, or "
                "with no lines all of its function.");
        }
        reading_.warn_of(stacks.losses, output_);
        warn_of_samples(session, query, stacks.all.size(), query.most_frames > 0);
        for (const Advice& warning : output_.warnings())
            style.comments.push_back("warning: " + warning.message);
        write_pprof(session, stacks, style, mask, sink_);
    }

    void show_folded(Pass& pass) {
        const Session& session = pass.session();
        const Recording& recording = session.recording();
        const Query query = options_.plan_folded(recording);
        const Pending<PhysicalImage> image = PhysicalImage::find(pass);
        const Stacks stacks = gather_stacks(pass, query, FrameDetail::function)();
        KernelMask mask(session, !reading_.show_private);
        mask.set_physical_image(image());
        reading_.warn_of(stacks.losses, output_);
        warn_of_samples(session, query, stacks.all.size(), query.most_frames > 0);
        const auto is_of_another_event = [&](const Stack& stack) {
            return !stack.events.has(stacks.leading_event);
        };
        if (!options_.style.quiet && std::ranges::any_of(stacks.all, is_of_another_event))
            output_.warn(fmt::format("folded stacks are of one event, so only {} is shown",
                                     label_of(recording.events.all()[stacks.leading_event],
                                              recording.features)),
                         "--format html and --format pprof have the others too");
        write_folded(session, stacks, {query.order, options_.counts_samples()}, mask, sink_);
    }

    void dump(const Session& session) {
        SampleStyle style;
        style.fields.resize(session.recording().events.all().size());
        write_timeline(session,
                       {.selection = reading_.selection, .other_records = {}, .dump = true}, false,
                       script_printers(session, style), sink_);
    }

    void show_cost(Pass& pass) {
        const Session& session = pass.session();
        const Recording& recording = session.recording();
        const std::optional<Cost>& cost = recording.features.extras.cost;
        const Throttling throttling = find_throttling(session);
        const uint64_t whole = cost ? cost->totals.cpu_time : 0;
        if (throttling.time > 0)
            output_.warn(
                fmt::format("throttling has biased the totals: they lack {}, and more where "
                            "samples came fastest",
                            whole > throttling.time
                                ? fmt::format("about {:.0f}%", percent_of(throttling.time, whole))
                                : "the time in which it lasted"),
                "sample less often, or raise the sysctl kernel.perf_event_max_sample_rate");
        show(pass, [&] {
            return cost_document(cost, reading_.counted(recording.scan.losses), throttling);
        });
    }

    void show_statistics(Pass& pass) {
        const Session& session = pass.session();
        const Profile profile = make_profile(pass, {})();
        reading_.warn_of(profile.losses, output_);
        if (reading_.format == Reading::Format::text)
            output_.write(statistics_text(session.recording(), profile));
        else
            show(pass, [&] { return statistics_document(session.recording(), profile); });
    }

    void show_page(Pass& pass, const Pending<Document>& pending) {
        const Session& session = pass.session();
        const bool is_summary = options_.shows(MemOptions::View::summary);
        const FlameOptions flames =
            has_views() ? options_.flame_options(session.recording()) : FlameOptions();
        PageMaker page(options_.mem ? "mem report" : "report", pass, reading_);
        page.add_fact("Baseline", options_.baseline.value_or(""));
        if (has_views()) {
            page.add_flames(flames);
            page.add_code(flames.style.by_weight,
                          options_.page_has_source ? CodeDetail::source : CodeDetail::lines);
            page.add_latencies(!is_summary);
            page.add_heat_map();
            page.add_contention();
        }
        const Document document = pending();
        page.finish_sections();
        if (has_views() && !options_.style.quiet) {
            if (flames.style.with_callers)
                reading_.warn_of_unwinding(session.recording(), output_);
            reading_.warn_of_symbols(session.symbol_problems(), output_);
        }
        page.add_tables(options_.baseline                          ? "Comparison"
                        : options_.cost                            ? "Cost of recording"
                        : options_.statistics                      ? "Records"
                        : is_summary                               ? "Summary"
                        : options_.shows(MemOptions::View::shared) ? "Shared pages"
                                                                   : "Samples",
                        document.tables);
        page.write(document.notes, output_);
    }

    // A page adds its views to the pass before the document is asked for.
    void show(Pass& pass, const Pending<Document>& pending) {
        if (reading_.format == Reading::Format::html)
            return show_page(pass, pending);
        write(pending());
    }

    void write(const Document& document) {
        const TextStyle& style = options_.style;
        // CSV has no room for them.
        if (reading_.format == Reading::Format::csv && !style.quiet) {
            for (const std::string& note : document.notes)
                output_.warn(note);
        }
        if (reading_.format != Reading::Format::text)
            return reading_.write_data(document, output_, style.separator);
        // The summary has no room to spare.
        const bool is_brief =
            options_.shows(MemOptions::View::summary) || options_.is_overview() || options_.cost;
        if (!style.quiet && !reading_.show_header && !is_brief)
            output_.write("# To see the machine and the events, add --header.\n#\n");
        if (!style.quiet && !options_.cost &&
            (!is_brief || document.losses.count(Loss::lost_samples) > 0))
            output_.write(fmt::format("#\n# Total Lost Samples: {}\n#\n",
                                      document.losses.count(Loss::lost_samples)));
        // A recorder that was killed has not said which of them were samples.
        if (const uint64_t records = document.losses.count(Loss::lost_records);
            !style.quiet && records > 0 && document.losses.count(Loss::lost_samples) == 0)
            output_.write(fmt::format("# Lost records, which may be samples: {}\n#\n", records));
        for (const std::string& note : style.quiet ? std::vector<std::string>() : document.notes)
            output_.write("# " + printable(note) + "\n#\n");
        for (const Table& table : document.tables)
            write_text(table, style, sink_);
    }

    ReportOptions& options_;
    Reading& reading_;
    Output output_;
    const Sink sink_ = [this](std::string_view text) { output_.write(text); };
};

class ReportCommand : public Command {
public:
    explicit ReportCommand(bool is_mem_report) : options_(is_mem_report) {}

    Usage usage() const override { return options_.usage(); }
    std::vector<Option> options() override { return options_.table(); }
    void configure(PerfConfig& config) override { options_.configure(config, "report"); }

    int run(const Arguments& operands) override {
        options_.finish(operands);
        Report(options_).run();
        return 0;
    }

protected:
    ReportOptions options_;
};

// `report --baseline`, with the two recordings as perf's `diff` takes them.
class DiffCommand : public ReportCommand {
public:
    DiffCommand() : ReportCommand(false) {}

    Usage usage() const override {
        return {"diff", "[OLD [NEW]]", false,
                "-b -c -F -o -p --baseline-only --compute --cycles-hist --formula --order --period "
                "--stream"};
    }

    std::vector<Option> options() override {
        std::vector<Option> all = only(
            options_.table(),
            "force strict jobs no-pager sort percent-limit percentage children no-children "
            "field-separator quiet format show-private comms pid tid cpu dsos symbols time vmlinux "
            "kallsyms symfs buildid-dir no-demangle verbose");
        // Here -C is perf's letter for the threads' names.
        std::ranges::find(all, "cpu", &Option::name)->letter = 0;
        std::ranges::find(all, "comms", &Option::name)->letter = 'C';
        return all;
    }

    int run(const Arguments& operands) override {
        if (operands.size() > 2)
            throw UsageError("diff compares two recordings", "run it for each pair");
        // As in perf, one name alone is the new one.
        options_.baseline = operands.size() == 2 ? operands[0] : "perf.data.old";
        options_.reading.inputs = {operands.empty() ? "perf.data" : operands.back()};
        return ReportCommand::run({});
    }
};

}  // namespace

std::unique_ptr<Command> make_report() {
    return std::make_unique<ReportCommand>(false);
}

std::unique_ptr<Command> make_diff() {
    return std::make_unique<DiffCommand>();
}

std::unique_ptr<Command> make_mem_report() {
    return std::make_unique<ReportCommand>(true);
}

}  // namespace perfx
