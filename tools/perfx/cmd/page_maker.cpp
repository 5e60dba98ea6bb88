// SPDX-License-Identifier: GPL-2.0
#include "cmd/page_maker.h"

#include <fmt/format.h>

#include "analysis/c2c/c2c_notes.h"
#include "analysis/session/event_labels.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cmd/recorded_command.h"
#include "output/export/page_contention.h"
#include "output/export/page_memory.h"
#include "output/export/page_tables.h"
#include "output/views/summary_table.h"

namespace perfx {
namespace {

constexpr std::string_view contention_id = "contention", contention_title = "Contended cache lines";

// A page is passed on without the command that made it.
std::string filters_in_words(const Selection& selection) {
    std::vector<std::string> parts;
    const auto add = [&](std::string_view option, std::string_view text) {
        if (!text.empty())
            parts.push_back(fmt::format("{} {}", option, text));
    };
    const auto joined_names = [](const Selection::Names& names) {
        return fmt::to_string(fmt::join(names, " | "));
    };
    add("--comms", joined_names(selection.comms));
    add("--pid", format_ranges(selection.pids));
    add("--tid", format_ranges(selection.tids));
    add("--cpu", format_ranges(selection.cpus));
    add("--dsos", joined_names(selection.binaries));
    add("--symbols", joined_names(selection.symbols));
    add("--symbol-filter", selection.part_of_symbol);
    add("--time", selection.time);
    if (selection.only_resolved)
        parts.emplace_back("--hide-unresolved");
    return fmt::to_string(fmt::join(parts, "  "));
}

// For a section that needs no pass, since the recording lacks what it would show.
Pending<Views> only_view(const Json& view) {
    return [view] { return Views(1, view); };
}

}  // namespace

PageMaker::PageMaker(std::string_view command, Pass& pass, const Reading& reading)
    : pass_(pass),
      session_(pass.session()),
      selection_(reading.selection),
      shows_private_(reading.show_private),
      mask_(session_, !shows_private_) {
    const Recording& recording = session_.recording();
    const Features& features = recording.features;
    const Scan& scan = recording.scan;
    page_.title = fmt::format("perfx {}: {}", command, recording.name);
    add_fact("Recorded by", shows_private_ ? fmt::to_string(fmt::join(features.command_line, " "))
                                           : command_without_arguments(features));
    add_fact("Host", features.hostname);
    add_fact("Kernel", std::string(trim(features.os_release + " " + features.architecture)));
    add_fact("CPU", features.cpu_description);
    if (scan.first_sample_time < scan.last_sample_time)
        add_fact(
            "Duration",
            fmt::format("{:.4g} s",
                        static_cast<double>(scan.last_sample_time - scan.first_sample_time) / 1e9));
    add_fact("Filters", filters_in_words(selection_));
}

KernelMask& PageMaker::mask() {
    if (physical_image_)
        mask_.set_physical_image(std::exchange(physical_image_, nullptr)());
    return mask_;
}

void PageMaker::add_fact(std::string label, std::string text) {
    page_.facts.emplace_back(std::move(label), std::move(text));
}

Json PageMaker::lacking(std::string_view what, std::string hint) const {
    return missing_view(
        {fmt::format("the samples in {} have no {}", session_.recording().name, what),
         std::move(hint)});
}

Json PageMaker::none_picked(std::string_view what) const {
    const bool is_filtered = selection_.filters();
    return missing_view({fmt::format("{} has no {}{}", session_.recording().name, what,
                                     is_filtered ? " that the filters pick" : ""),
                         is_filtered ? "widen the filters" : "record for longer"});
}

void PageMaker::add_tables(std::string_view title, const std::vector<Table>& tables) {
    page_.sections.insert(page_.sections.begin(),
                          {"tables",
                           title,
                           {tables.empty() ? note_view("There are no rows.")
                                           : tables_view(tables, mask(), leading_event_)}});
}

void PageMaker::add_flames(const FlameOptions& options) {
    pending_.emplace_back("flame", "Flame graph", flame_views(options));
}

void PageMaker::add_code(bool by_weight, CodeDetail detail) {
    const CodeStyle style = {detail, by_weight, shows_private_};
    const Pending<CodeCounts> counts = count_code(pass_, {selection_, {}, by_weight});
    pending_.emplace_back("code", "Hot functions", [this, style, counts] {
        page_.code = hot_code_json(session_, counts(), style, mask());
        return Views(1, json_object({{"kind", "code"}}));
    });
}

void PageMaker::add_latencies(bool with_summary) {
    pending_.emplace_back("latency", "Latency by level", latency_section_views(with_summary));
}

void PageMaker::add_heat_map() {
    // Every page that can have physical addresses, in any view or table, has this section.
    if (!shows_private_)
        physical_image_ = PhysicalImage::find(pass_);
    pending_.emplace_back("heat", "Physical memory over time", heat_views());
}

void PageMaker::add_contention() {
    pending_.emplace_back(contention_id, contention_title, usual_contention_views());
}

void PageMaker::set_contention(const ContentionReport& report, DataNamer& namer,
                               const ContentionStyle& style, double percent_limit) {
    page_.sections.insert(page_.sections.begin(), {contention_id, contention_title,
                                                   views_of(report, namer, style, percent_limit)});
}

void PageMaker::finish_sections() {
    for (const auto& [id, title, views] : std::exchange(pending_, {}))
        page_.sections.push_back({id, title, views()});
}

Pending<Views> PageMaker::flame_views(const FlameOptions& options) {
    const Recording& recording = session_.recording();
    Query query;
    query.selection = selection_;
    query.by_weight = options.style.by_weight;
    query.selection.only_accesses |= query.by_weight;
    query.children = options.picks_by_callers && selection_.needs_code();
    query.most_frames = options.style.with_callers || query.children ? options.most_frames : 0;
    // The thread that an interrupt happened to find running says nothing about its handler.
    query.order = {
        term_named(recording.features.extras.irq_method.empty() ? "comm" : "irq", false)};
    return [this, &recording, style = options.style,
            pending = gather_stacks(pass_, query, FrameDetail::function)] {
        const Stacks stacks = pending();
        if (stacks.all.empty())
            return Views(1, none_picked("samples"));
        leading_event_ = label_of(recording.events.all()[stacks.leading_event], recording.features);
        Views views;
        if (!has(PERF_SAMPLE_CALLCHAIN))
            views.push_back(lacking("call chains, so the graph shows only where they fell",
                                    session_.spe()
                                        ? "Arm SPE records none; another event with -g does"
                                        : "record with -g"));
        views.push_back(flames_view(session_, stacks, style));
        return views;
    };
}

Pending<Views> PageMaker::latency_section_views(bool with_summary) {
    const char* hint = "record with `perfx mem record`, on a machine with PEBS, IBS or SPE";
    if (!has(PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC))
        return only_view(lacking("latencies or cache levels", hint));
    return [this, hint, with_summary, pending = summarize_accesses(pass_, selection_)] {
        const AccessSummary summary = pending();
        if (summary.samples == 0)
            return Views(1, none_picked("memory accesses"));
        Views views = latency_views(summary);
        if (views.empty())
            views.push_back(lacking("latencies of loads or stores", hint));
        if (with_summary)
            views.push_back(fold_view("Summary by level, node, code and data", false,
                                      {table_view(summary_table(summary), mask())}));
        return views;
    };
}

Pending<Views> PageMaker::heat_views() {
    if (!has(PERF_SAMPLE_PHYS_ADDR))
        return only_view(
            lacking("physical addresses",
                    "record with `perfx mem --phys-addr record`, which needs root or CAP_PERFMON"));
    if (!has(PERF_SAMPLE_TIME))
        return only_view(lacking("times", "record with -T"));
    return [this, pending = make_heat_map(pass_, selection_, !shows_private_)] {
        const HeatMap map = pending();
        if (!map.cells.empty())
            return heat_map_views(map, session_.topology());
        if (map.unresolved_samples == 0)
            return Views(1, none_picked("memory accesses"));
        return Views(
            1, missing_view(
                   {fmt::format("every physical address is unresolved, in {}",
                                grouped(map.unresolved_samples, "sample")),
                    "perfx-mem(1) says which memory the kernel gives no physical address for"}));
    };
}

Pending<Views> PageMaker::usual_contention_views() {
    if (!has(PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR) || !has(PERF_SAMPLE_DATA_SRC))
        return only_view(
            lacking("data addresses with their sources", "record with `perfx c2c record`"));
    const uint64_t line_size = cache_line_size(session_.recording().features);
    return [this, line_size, pending = ContentionFinder::count(pass_, selection_, line_size)] {
        ContentionFinder finder = pending();
        const HitMeasure* suitable = finder.totals().suitable_measure();
        const HitMeasure& measure =
            suitable != nullptr ? *suitable : usual_measure(session_.recording());
        DataNamer namer(session_, {}, false);
        ContentionReport report = {session_, finder.totals(), measure, line_size, {}};
        report.add_lines(finder.rank(measure, usual_line_percent), namer);
        Views views = views_of(report, namer, {}, usual_line_percent);
        if (report.lines.size() < report.line_count)
            views.push_back(
                note_view("`perfx c2c report --format html` takes the options that choose lines."));
        return views;
    };
}

Views PageMaker::views_of(const ContentionReport& report, DataNamer& namer,
                          const ContentionStyle& style, double percent_limit) {
    Views views;
    if (const auto why = why_nothing_ranks(report, selection_)) {
        views.push_back(missing_view(*why));
    } else {
        const auto limit = style.only_summary ? std::nullopt : std::optional(percent_limit);
        std::ranges::transform(contention_notes(report, selection_, limit),
                               std::back_inserter(views), note_view);
    }
    std::ranges::move(contention_views(report, namer, mask(), style), std::back_inserter(views));
    return views;
}

void PageMaker::write(const std::vector<std::string>& notes, Output& output) {
    page_.notes = notes;
    page_.warnings = output.warnings();
    write_page(page_, mask(), [&](std::string_view text) { output.write(text); });
}

}  // namespace perfx
