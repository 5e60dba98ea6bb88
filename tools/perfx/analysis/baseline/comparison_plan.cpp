// SPDX-License-Identifier: GPL-2.0
#include "analysis/baseline/comparison_plan.h"

#include <fmt/core.h>

#include "analysis/query/common_names.h"

namespace perfx {
namespace {

void refuse_incomparable_terms(const Query& query) {
    for (const Term& term : query.order) {
        if (term.key != nullptr && term.key->is(SortKey::raw_address))
            throw UsageError(
                fmt::format("runs cannot be compared by {}, as addresses differ between them",
                            term.name),
                "sort by sym, symoff, symbol_daddr or dso_daddr");
        if (term.figure != nullptr && term.figure->kind == Figure::Kind::mean)
            throw UsageError(fmt::format("--baseline compares totals, and {} is a mean", term.name),
                             "use --mem-mode, which adds up the weights");
    }
}

// Returns the recording that lacks these PERF_SAMPLE_* fields, if the other has one of them.
std::optional<size_t> side_without(Both<const Session*> sessions, uint64_t fields) {
    const bool before = records_field(sessions[0]->recording(), fields),
               now = records_field(sessions[1]->recording(), fields);
    return before == now ? std::nullopt : std::optional<size_t>(before ? 1 : 0);
}

void blank_one_sided_keys(const Query& query, ComparisonPlan& plan) {
    const Both<const Session*> sessions = plan.view.sessions;
    for (const Term& term : query.order) {
        if (term.key == nullptr)
            continue;
        std::optional<size_t> side = side_without(sessions, term.key->fields);
        if (term.key->is(SortKey::of_trace) &&
            sessions[0]->spe().has_value() != sessions[1]->spe().has_value())
            side = sessions[0]->spe() ? 1 : 0;
        if (term.key->is(SortKey::of_allocation) &&
            (sessions[0]->allocations() == nullptr) != (sessions[1]->allocations() == nullptr))
            side = sessions[0]->allocations() != nullptr ? 1 : 0;
        if (!side)
            continue;
        plan.how.blank_keys.emplace(term.name);
        plan.view.left_out.push_back(
            {"key", fmt::format("The key {} is left out, as {} has no values for it.", term.name,
                                recording_called(*side))});
    }
}

NamesNeeded names_needed_by(const Query& query) {
    NamesNeeded needed = {
        .binaries = query.any_key_is(SortKey::of_code) || query.selection.needs_code(),
        .code = query.selection.needs_symbols(),
        .callers = query.callers_have_rows()};
    for (const SortKey* key : query.keys()) {
        needed.code |= key->is(SortKey::of_symbol) || key->is(SortKey::of_instruction);
        needed.source_lines |= key->name == "srcline" || key->name == "srcfile";
        // A binary with DWARF on only one side would show all its types as new or gone.
        if (key->is(SortKey::of_type))
            needed.code = needed.source_lines = true;
        needed.data |= key->is(SortKey::of_data);
    }
    return needed;
}

}  // namespace

ComparisonPlan plan_comparison(Both<const Session*> sessions, Query query, bool wants_callers) {
    refuse_incomparable_terms(query);
    const std::optional<size_t> without_chains = side_without(sessions, PERF_SAMPLE_CALLCHAIN);
    query.children &= !without_chains;
    ComparisonPlan plan;
    plan.view = find_common_view(sessions, query.selection, query.callers_have_rows());
    std::vector<LeftOut>& left_out = plan.view.left_out;
    if (wants_callers && without_chains)
        left_out.push_back(
            {"callers", fmt::format("Callers are left out, as {} has no call chains.",
                                    recording_called(*without_chains))});
    if (const auto side = side_without(sessions, PERF_SAMPLE_WEIGHT_TYPE);
        side && query.by_weight) {
        query.by_weight = false;
        left_out.push_back(
            {"weights", fmt::format("Periods are compared in place of weights, as {} has none.",
                                    recording_called(*side))});
    }
    blank_one_sided_keys(query, plan);
    plan.how.measure = query.children ? "children_period" : "period";
    plan.how.percent_limit = std::exchange(query.percent_limit, 0);
    query.key_options.comparable = true;

    const auto names = find_common_names(plan.view, names_needed_by(query));
    for (const size_t side : {0U, 1U}) {
        Query& own = plan.queries[side] = query;
        own.selection = plan.view.selections[side];
        own.common_names = names[side];
        own.key_options.time_origin = sessions[side]->recording().scan.first_sample_time;
    }
    return plan;
}

}  // namespace perfx
