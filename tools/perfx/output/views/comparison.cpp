// SPDX-License-Identifier: GPL-2.0
#include "output/views/comparison.h"

#include <cmath>
#include <fmt/core.h>

#include "analysis/session/event_labels.h"
#include "base/append_new.h"

namespace perfx {
namespace {

// Brings two profiles of one event to one unit, and describes the result.
class EventComparison {
public:
    EventComparison(const ComparedEvent& event, const CommonView& view, const Query& query)
        : event_(event), query_(query), is_comparable_(event_.is_paired() && view.is_comparable) {
        for (const size_t side : {0U, 1U}) {
            if (event.events[side] != nullptr)
                labels_[side] =
                    label_of(*event.events[side], view.sessions[side]->recording().features);
        }
    }

    Table table(Both<EventProfile> profiles, const ReportLayout& layout, Comparison how) const {
        const Both<EventTotals> totals = {profiles[0].totals, profiles[1].totals};
        const Both<double> squares = {profiles[0].squares, profiles[1].squares};
        Both<ComparedSide> sides;
        for (const size_t side : {0U, 1U})
            sides[side] = {report_table(std::move(profiles[side]), query_, layout),
                           event_.rates[side].model(), scale(side)};
        how.is_comparable = is_comparable_;
        Table table = compare_tables(sides, how);
        table.event = labels_[event_.events[1] != nullptr ? 1 : 0];

        const TotalChange change({totals[0].picked_period, totals[1].picked_period}, squares, sides,
                                 is_comparable_);
        table.summary = change.json();
        table.caption.insert(table.caption.begin(),
                             {title(),
                              fmt::format("Samples: {} in the baseline, {} now",
                                          totals[0].picked_samples, totals[1].picked_samples),
                              change.text(query_.by_weight ? "Total weight" : "Period")});
        return table;
    }

    void add_notes(CommonView& view) const {
        if (!event_.is_paired()) {
            const size_t side = event_.events[0] != nullptr ? 0 : 1;
            view.left_out.push_back(
                {"event", fmt::format("The event '{}' is not compared, as only {} has it.",
                                      labels_[side], recording_called(side))});
            return;
        }
        const double before = event_.rates[0].model().period, now = event_.rates[1].model().period;
        if (!is_comparable_ || std::abs(before - now) <= std::max(before, now) / 100)
            return;
        const std::string remark = fmt::format(
            "The mean period is {:.0f} in the baseline and {:.0f} now, so {}.", before, now,
            is_weighted(0) || event_.events[0]->is_decoded()
                ? "the baseline is scaled to this recording's rate"
                : "the periods are compared, and not the numbers of samples");
        append_new(view.remarks, {remark});
    }

private:
    bool is_weighted(size_t side) const {
        return query_.by_weight && event_.events[side] != nullptr &&
               has_latencies(*event_.events[side]);
    }

    // The unit is the current recording's. Weights were multiplied by their periods.
    double scale(size_t side) const {
        const EventRate& unit = event_.rates[event_.is_paired() ? 1 : side];
        return event_.rates[side].interval / unit.interval /
               (is_weighted(side) ? unit.mean_period : 1);
    }

    std::string title() const {
        if (event_.events[0] == nullptr)
            return fmt::format("Event '{}', which the baseline lacks", labels_[1]);
        if (event_.events[1] == nullptr)
            return fmt::format("Event '{}', which only the baseline has", labels_[0]);
        if (labels_[0] == labels_[1])
            return fmt::format("Event '{}'", labels_[1]);
        return fmt::format("Event '{}', against the baseline's '{}'", labels_[1], labels_[0]);
    }

    const ComparedEvent& event_;
    const Query& query_;
    const bool is_comparable_;
    Both<std::string> labels_;
};

}  // namespace

Document comparison_document(Both<Profile> profiles, CommonView view, const Query& query,
                             const ReportLayout& layout, const Comparison& how) {
    Document document;
    const ComparedSide blank = {report_table({}, query, layout), {}};
    document.column_names = compare_tables({blank, blank}, how).column_names();
    for (const ComparedEvent& event : view.events) {
        Both<EventProfile> own;
        for (const size_t side : {0U, 1U}) {
            if (event.events[side] == nullptr)
                continue;
            std::vector<EventProfile>& all = profiles[side].events;
            const uint32_t index = event.events[side]->index;
            const auto found = std::ranges::lower_bound(all, index, {}, &EventProfile::index);
            if (found != all.end() && found->index == index)
                own[side] = std::move(*found);
        }
        if (own[0].totals.samples + own[1].totals.samples == 0)
            continue;
        const EventComparison comparison(event, view, query);
        document.tables.push_back(comparison.table(std::move(own), layout, how));
        comparison.add_notes(view);
    }
    add_left_out(view, document);
    return document;
}

void add_left_out(const CommonView& view, Document& document) {
    std::vector<Json> parts;
    for (const LeftOut& part : view.left_out) {
        document.notes.push_back(part.why);
        const Both<uint64_t> samples = part.samples.value_or(Both<uint64_t>());
        parts.push_back(
            json_object({{"what", part.what},
                         {"why", part.why},
                         {"baseline_samples", json_if(part.samples.has_value(), samples[0])},
                         {"samples", json_if(part.samples.has_value(), samples[1])}}));
    }
    document.notes.insert(document.notes.end(), view.remarks.begin(), view.remarks.end());
    document.summaries.push_back({"left_out", parts});
}

}  // namespace perfx
