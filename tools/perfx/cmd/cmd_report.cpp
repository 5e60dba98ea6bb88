// SPDX-License-Identifier: GPL-2.0
#include <fmt/core.h>

#include "analysis/baseline/comparison_plan.h"
#include "analysis/session/event_labels.h"
#include "base/text.h"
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

constexpr size_t top_rows = 10;
// pprof takes several kilobytes of memory for each.
constexpr size_t most_exact_stacks = 100'000;

class Report {
public:
    explicit Report(ReportOptions& options)
        : options_(options), reading_(options_.reading), output_(reading_.make_output()) {}

    void run() {
        const Session session(reading_.input, reading_.session);
        const Recording& recording = session.recording();
        options_.has_allocations = session.allocations() != nullptr;
        reading_.warn_of(recording.scan.losses, output_);
        if (reading_.show_header)
            output_.write(header_text(recording, reading_.header_in_full));
        if (!reading_.header_only)
            show_samples(session);
        reading_.check_strictly();
    }

private:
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
        if (options_.mem)
            options_.mem->with_raw_source = session.spe() && !session.spe()->knows_its_cores();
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
        const Pending<AccessTime> time =
            shows_timed_accesses(session) ? sum_access_time(pass, reading_.selection) : nullptr;
        show(pass, [&] {
            Document document = pending();
            // The share of the time says the same, and more.
            if (time) {
                std::erase_if(document.notes, is_non_access_note);
                add_access_time(time(), document);
            }
            const std::vector<std::string> notes = notes_on(session);
            document.notes.insert(document.notes.begin(), notes.begin(), notes.end());
            return document;
        });
    }

    bool shows_timed_accesses(const Session& session) const {
        return reading_.selection.only_accesses && !options_.shows(MemOptions::View::shared) &&
               event_that_times_accesses(session.recording()) != nullptr;
    }

    std::vector<std::string> notes_on(const Session& session) const {
        const Recording& recording = session.recording();
        const Extras& extras = recording.features.extras;
        std::vector<std::string> notes;
        if (!extras.irq_method.empty())
            notes.push_back(
                fmt::format("Only samples inside interrupt handlers were kept (method: {}).",
                            extras.irq_method));
        if (extras.own_samples > 0)
            notes.push_back(fmt::format(
                "Samples in perfx's own measuring, which were left out: {}.", extras.own_samples));
        if (extras.uncut_chains > 0)
            notes.push_back(
                fmt::format("Call chains that show no handler's entry, and were left whole: {}.",
                            extras.uncut_chains));
        if (options_.mem && is_of_page_faults(recording))
            notes.emplace_back("These samples are page faults: they show first touches, not heat.");
        if (shows_timed_accesses(session))
            notes.emplace_back(timed_weight_note);
        if (options_.mem && event_that_times_accesses(recording) != nullptr &&
            std::ranges::any_of(recording.events.all(), &RecordedEvent::counts_page_faults))
            notes.emplace_back(options_.shows(MemOptions::View::summary)
                                   ? "The page faults are left out; `perfx mem report` has them."
                                   : "The page faults show first touches, not heat.");
        if (options_.shows(MemOptions::View::shared) && !extras.has_snapshot)
            notes.emplace_back(
                "There is no pagemap snapshot, so pages that no sample hit are missing. "
                "`perfx mem -p record` takes one, as root.");
        if (options_.mem && options_.mem->with_raw_source)
            notes.emplace_back(
                "This core's data sources are unknown, so they are shown as numbers, "
                "and levels come from the records' events.");
        if (options_.is_overview())
            notes.push_back(
                fmt::format("Each table shows its first {} rows; --stdio shows all.", top_rows));
        return notes;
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
        query.most_rows = top_rows;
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
            add_non_accesses(profile.non_accesses, document);
            document.losses = reading_.counted(profile.losses);
            document.symbol_problems = session.symbol_problems();
            document.column_names = report_table({}, query, layout).column_names();
            warn_of_profile(profile, session, query, "");
            for (EventProfile& event : profile.events) {
                const RecordedEvent& recorded = session.recording().events.all().at(event.index);
                if (recorded.has_nearby_stores())
                    document.notes.emplace_back(nearby_stores_note);
                const std::string_view unit = !recorded.times_accesses() ? ""
                                              : is_clock(recorded.attr)  ? "ns"
                                                                         : "cycles";
                document.tables.push_back(report_table(std::move(event), query, layout, unit));
            }
            return document;
        };
    }

    // `source` tells the warnings of one recording from those of another.
    void warn_of_profile(const Profile& profile, const Session& session, const Query& query,
                         std::string_view source) {
        uint64_t picked = 0;
        for (const EventProfile& event : profile.events)
            picked += event.totals.picked_samples;
        reading_.warn_of(profile.losses, output_, source);
        warn_of_samples(session, query, picked, query.children || query.call_graph);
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
            output_.warn(fmt::format("{} has no samples{}{}", recording.name,
                                     query.selection.only_accesses ? " of memory accesses" : "",
                                     query.selection.filters()    ? " that the filters pick"
                                     : query.selection.visibility ? " to compare"
                                                                  : ""));
        // The memory keys are there by default, whether or not the hardware has them all.
        for (const Term& term : query.order) {
            if (term.key != nullptr &&
                (term.key->is(SortKey::of_trace)
                     ? !session.spe()
                     : !query.by_weight && !records_field(recording, term.key->fields)))
                output_.warn(fmt::format("the samples in {} lack what the sort key {} needs",
                                         recording.name, term.name));
            else if (term.key != nullptr && term.key->is(SortKey::of_allocation) &&
                     session.allocations() == nullptr)
                output_.warn(
                    fmt::format("the sort key {} needs a recording made with "
                                "--allocations, and {} is not one",
                                term.name, recording.name));
        }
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
        PprofStyle style = {query.order, std::exchange(query.by_weight, false), notes_on(session)};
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
        const Document document = pending();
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

    int run(const Arguments& operands) override {
        options_.finish(operands);
        Report(options_).run();
        return 0;
    }

private:
    ReportOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_report() {
    return std::make_unique<ReportCommand>(false);
}

std::unique_ptr<Command> make_mem_report() {
    return std::make_unique<ReportCommand>(true);
}

}  // namespace perfx
