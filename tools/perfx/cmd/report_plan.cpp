// SPDX-License-Identifier: GPL-2.0
// The part of ReportOptions that turns the options into a query for one recording.
#include <fmt/core.h>

#include "analysis/query/term_lists.h"
#include "analysis/session/tracepoints.h"
#include "base/text.h"
#include "cmd/report_options.h"
#include "output/export/pprof.h"
#include "output/views/access_time_notes.h"

namespace perfx {

std::string_view ReportOptions::usual_sort_order(const Recording& recording) const {
    if (!usual_keys.empty())
        return usual_keys;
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
    const bool is_numa = shows(MemOptions::View::numa);
    const bool is_replaced = sort_ ? !adds_to_default(sort_) : fields_ && !adds_to_default(fields_);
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
    // As in perf, `trace_fields` stands for all of them.
    const auto chosen = split(without_plus(sort_), ",");
    const bool has_all_fields = std::ranges::count(chosen, "trace_fields") > 0;
    append(has_all_fields ? "" : without_plus(sort_));
    for (const std::string_view word : has_all_fields ? chosen : std::vector<std::string_view>()) {
        if (word != "trace_fields") {
            append(word);
            continue;
        }
        for (const auto& [event, field] : tracepoint_fields(recording))
            append(payload_key_name(event, field));
    }
    append(query_.key_options.parents ? "parent" : "");
    append(with_physical_address && !is_numa ? "phys_daddr" : "");
    append(mem && mem->with_page_size ? "data_page_size" : "");
    return order;
}

uint64_t ReportOptions::fields_of_keys() const {
    std::vector<Term> terms;
    add_terms(terms, without_plus(sort_), false);
    add_terms(terms, without_plus(fields_), true);
    uint64_t fields = 0;
    for (const Term& term : terms)
        fields |= term.key != nullptr ? term.key->fields : 0;
    return fields;
}

void ReportOptions::check(const Recording& recording) const {
    if (mem)
        mem->check(recording);
    else if (query_.by_weight && !records_field(recording, PERF_SAMPLE_DATA_SRC))
        throw Error(fmt::format("the samples in {} are not of memory accesses", recording.name),
                    "record with `perfx mem record`, or leave out --mem-mode");
    if (with_physical_address && !shows(MemOptions::View::shared))
        require_physical_addresses(recording);
}

void ReportOptions::plan_call_chains(const Recording& recording, Query& query) const {
    // The first of several recordings chooses only the defaults, and others may have what it lacks.
    const bool has_chains = records_field(recording, PERF_SAMPLE_CALLCHAIN) ||
                            (reading.inputs.size() > 1 && is_plain_table() &&
                             ((children_ && has_asked_for_children_) || wants_graph_ == true));
    if (wants_graph_ == true && !has_chains)
        throw Error(fmt::format("{} has no call chains", recording.name),
                    "record with -g, or leave out -g here");
    query.children = children_ && has_chains && !query.by_weight && !is_hierarchy_;
    query.most_frames = reading.most_frames;
    // A program gets the chains only if it asks for them, and only JSON has them under its rows.
    const bool has_room =
        reading.format == Reading::Format::text || reading.format == Reading::Format::json;
    if (!has_chains || baseline || is_overview() || !has_room || is_hierarchy_ || joins_events_ ||
        !wants_graph_.value_or(reading.format == Reading::Format::text))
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

    ReportLayout layout = {{},
                           fields_ && !adds_to_default(fields_),
                           sort_order(recording),
                           is_hierarchy_,
                           joins_events_};
    if (is_hierarchy_ || joins_events_)
        layout.percent_limit = std::exchange(query.percent_limit, 0);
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
        if (shows(MemOptions::View::numa) && !baseline && !has_only_addresses(recording) &&
            records_field(recording, PERF_SAMPLE_WEIGHT_TYPE))
            add_terms(layout.fields, "weight1", true);
    }
    add_terms(layout.fields, without_plus(fields_), true);
    add_terms(layout.fields, sorted);
    // The text has an IRQ's name beside its number, and a program gets a field for each.
    const bool is_data =
        reading.format == Reading::Format::csv || reading.format == Reading::Format::json;
    if (is_data && std::ranges::count(layout.fields, "irq", &Term::name) > 0)
        add_terms(layout.fields, "handler", true);
    add_terms(query.order, sorted);
    add_terms(query.order, layout.fields);
    check_payload_keys(query.order, recording);
    if (mem && query.any_key_is(SortKey::physical))
        require_physical_addresses(recording);
    return {std::move(query), std::move(layout)};
}

std::pair<Query, ReportLayout> ReportOptions::plan(const Recording& recording,
                                                   const ProfileView& view) const {
    ReportOptions own = *this;
    own.reading.wants_text = true;
    if (view.sort) {
        set_terms("the list of sort keys", *view.sort, own.sort_);
        own.fields_.reset();
        own.is_hierarchy_ &= !view.is_flat;
        if (own.mem)
            own.mem->view = MemOptions::View::accesses;
    }
    own.callers_first_ = view.callers_first ? view.callers_first : callers_first_;
    if (view.percent_limit)
        own.least_in_graph_ = own.query_.percent_limit = *view.percent_limit;
    own.query_.relative = view.is_relative.value_or(query_.relative);
    own.children_ &= !view.is_flat;
    own.wants_graph_ = view.is_flat ? false : wants_graph_;
    own.graph_.form =
        graph_.form == CallGraphStyle::Form::fractal ? graph_.form : CallGraphStyle::Form::graph;
    return own.plan(recording);
}

std::vector<std::string> ReportOptions::notes_on(const Session& session) const {
    const Recording& recording = session.recording();
    const Extras& extras = recording.features.extras;
    std::vector<std::string> notes;
    if (!extras.irq_method.empty())
        notes.push_back(fmt::format(
            "Only samples inside interrupt handlers were kept (method: {}).", extras.irq_method));
    if (extras.own_samples > 0)
        notes.push_back(fmt::format("Samples in perfx's own measuring, which were left out: {}.",
                                    extras.own_samples));
    if (extras.uncut_chains > 0)
        notes.push_back(
            fmt::format("Call chains that show no handler's entry, and were left whole: {}.",
                        extras.uncut_chains));
    if (mem && is_of_page_faults(recording))
        notes.emplace_back("These samples are page faults: they show first touches, not heat.");
    if (shows_timed_accesses(session))
        notes.emplace_back(timed_weight_note);
    if (mem && event_that_times_accesses(recording) != nullptr &&
        std::ranges::any_of(recording.events.all(), &RecordedEvent::counts_page_faults))
        notes.emplace_back(shows(MemOptions::View::summary)
                               ? "The page faults are left out; `perfx mem report` has them."
                               : "The page faults show first touches, not heat.");
    if (shows(MemOptions::View::shared) && !extras.has_snapshot)
        notes.emplace_back(
            "There is no pagemap snapshot, so pages that no sample hit are missing. "
            "`perfx mem -p record` takes one, as root.");
    if (mem && mem->with_raw_source)
        notes.emplace_back(
            "This core's data sources are unknown, so they are shown as numbers, "
            "and levels come from the records' events.");
    if (is_overview())
        notes.push_back(
            fmt::format("Each table shows its first {} rows; --stdio shows all.", top_rows));
    return notes;
}

Query ReportOptions::plan_stacks(const Recording& recording) const {
    Query query = plan(recording).first;
    std::vector<Term> labels;
    add_terms(labels, shows(MemOptions::View::numa) ? usual_sort_order(recording) : "", false);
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
    const bool has_fixed_rows = shows(MemOptions::View::summary) || shows(MemOptions::View::shared);
    const FlameStyle flames = {query_.by_weight, callers_first_.value_or(true),
                               most_stack_frames() > 0, query_.relative || has_fixed_rows,
                               least_in_graph_};
    return {flames, reading.most_frames,
            !has_fixed_rows && plan(recording).first.callers_have_rows()};
}

}  // namespace perfx
