// SPDX-License-Identifier: GPL-2.0
#include "output/views/report_table.h"

#include <fmt/core.h>
#include <map>

#include "analysis/baseline/baseline.h"
#include "analysis/session/event_labels.h"
#include "base/text.h"
#include "output/views/reshaped_tables.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

Number figure_in(const Figure& figure, const Sums& sums, uint64_t whole) {
    if (figure.kind == Figure::Kind::total)
        return sums[figure.sum];
    if (figure.kind == Figure::Kind::squares) [[unlikely]]
        return squares_in(sums);
    return figure.kind == Figure::Kind::share ? percent_of(sums[figure.sum], whole)
                                              : mean_of(sums, figure.sum);
}

// A profile's rows as a table's. The fields are the query's keys, and then the figures.
class ReportRows : public RowSource {
public:
    ReportRows(const EventProfile& profile, const Query& query)
        : rows_(profile.rows), whole_(profile.whole), key_count_(query.keys().size()) {}

    Column add_figure(const Figure& figure, bool in_text) {
        const bool is_total = figure.kind == Figure::Kind::total,
                   is_share = figure.kind == Figure::Kind::share;
        Column column = {.name = std::string(figure.name),
                         .heading = std::string(figure.heading),
                         .kind = is_total   ? Column::Kind::count
                                 : is_share ? Column::Kind::percent
                                            : Column::Kind::mean,
                         .least_width = is_total ? 12U : 8U,
                         .in_text = in_text,
                         .field = key_count_ + figures_.size()};
        figures_.push_back(figure);
        for (const Sums& sums : rows_&& in_text ? rows_->extremes() : std::span<const Sums>())
            column.widen_extremes(figure_in(figure, sums, whole_));
        return column;
    }

    [[gnu::flatten]] void read(RowBlock& block) const override {
        std::vector<Sums> sums(block.end - block.first);
        block.fields.resize(key_count_ + figures_.size());
        rows_->read(block.first, sums, std::span(block.fields).first(key_count_));
        for (size_t i = 0; i < figures_.size(); i++) {
            std::vector<Number>& numbers = block.fields[key_count_ + i].numbers;
            numbers.resize(sums.size());
            fill(figures_[i], sums, numbers.data());
        }
    }

private:
    // The many rows at the end of a table mostly have the same sums, so each run is worked out
    // once.
    void fill(const Figure figure, std::span<const Sums> rows, Number* out) const {
        const bool is_of_one_sum =
            figure.kind == Figure::Kind::total || figure.kind == Figure::Kind::share;
        for (const Sums *row = rows.data(), *end = row + rows.size(); row < end;) {
            const Number number = figure_in(figure, *row, whole_);
            const uint64_t sum = (*row)[figure.sum];
            do {
                *out++ = number;
            } while (++row < end && is_of_one_sum && (*row)[figure.sum] == sum);
        }
    }

    const std::shared_ptr<const ProfileRows> rows_;
    const uint64_t whole_;
    const size_t key_count_;
    std::vector<Figure> figures_;
};

Column key_column(const Term& term, EventProfile& profile, const Query& query) {
    const std::vector<const SortKey*> keys = query.keys();
    Column column = {
        .name = std::string(term.name),
        .heading = std::string(term.key->heading),
        .least_width = term.key->least_width,
        .field = static_cast<size_t>(std::ranges::find(keys, term.key) - keys.begin())};
    if (profile.rows) {
        column.cells = std::move(profile.keys[column.field].distinct);
        column.bare_width = profile.keys[column.field].bare_width;
    }
    return column;
}

// As perf rounds it: 1999 is "1K".
std::string rough_count(uint64_t count) {
    std::string_view units = " KMG";
    auto value = static_cast<double>(count);
    for (; value > 1000 && units.size() > 1; value /= 1000)
        units.remove_prefix(1);
    return fmt::format("{}{}", static_cast<uint64_t>(value), units[0]);
}

// A column whose filter lets one name through says nothing, so the caption has that name.
void hide_single_values(Table& table, const Selection& selection) {
    std::vector<Column*> single;
    std::vector<std::string> lines;
    size_t keys = 0;
    for (Column& column : table.columns) {
        keys += column.kind == Column::Kind::key ? 1 : 0;
        const bool is_symbol = column.name == "sym" || column.name == "symbol";
        const auto* names = column.name == "comm"  ? &selection.comms
                            : column.name == "dso" ? &selection.binaries
                            : is_symbol            ? &selection.symbols
                                                   : nullptr;
        if (names != nullptr && names->size() == 1 && column.cells.size() <= 1) {
            single.push_back(&column);
            lines.push_back(
                fmt::format("{}: {}", is_symbol ? "symbol" : column.name, *names->begin()));
        }
    }
    for (Column* column : single)
        column->in_text = single.size() == keys;
    table.caption.insert(table.caption.begin(), lines.begin(), lines.end());
}

// How many samples were local, remote and so on, which rows by node would leave to be added up.
void add_locality_totals(Table& table, uint64_t all) {
    const Column* locality = table.column_named("locality");
    if (locality == nullptr)
        return;
    const Column& counts = *table.column_named("samples");
    std::map<std::string, uint64_t> samples = {{"local", 0}, {"remote", 0}, {"unresolved", 0}};
    table.for_each_row([&](const RowBlock& block, size_t row) {
        samples[block.cell(*locality, row).text] += std::get<uint64_t>(block.number(counts, row));
    });
    std::string line;
    for (const auto& [name, count] : samples) {
        table.totals.emplace_back(name + "_accesses", count);
        line += fmt::format("{}{} {} ({:.2f}%)", line.empty() ? "" : ", ", count, name,
                            percent_of(count, all));
    }
    table.caption.push_back("Accesses     : " + line);
}

}  // namespace

Table report_table(EventProfile profile, const Query& query, const ReportLayout& layout,
                   std::string_view weight_unit) {
    Table table;
    table.event = profile.event;
    table.row_count = profile.rows ? profile.rows->size() : 0;
    const auto rows = std::make_shared<ReportRows>(profile, query);
    table.source = rows;
    table.whole = profile.whole;
    table.call_graphs = profile.call_graphs;
    for (const Term& term : layout.fields) {
        table.columns.push_back(term.key != nullptr ? key_column(term, profile, query)
                                                    : rows->add_figure(*term.figure, true));
        if (query.children && term.name == "overhead" && !layout.fields_were_chosen)
            table.columns.back().heading = "Self";
    }
    static const std::vector<Figure> in_every_table = {*term_named("samples", true).figure,
                                                       *term_named("period", true).figure};
    std::vector<Figure> for_programs = in_every_table;
    if (query.children) {
        for_programs.push_back(
            {"children_samples", "Children samples", Figure::Kind::total, sum::children_samples});
        for_programs.push_back(
            {"children_period", "Children", Figure::Kind::total, sum::children_period});
    }
    if (query.key_options.comparable)
        for_programs.push_back({squares_column, "", Figure::Kind::squares, sum::squares});
    for (const Figure& figure : for_programs) {
        if (std::ranges::count(layout.fields, figure.name, &Term::name) == 0)
            table.columns.push_back(rows->add_figure(figure, false));
    }

    const EventTotals& totals = profile.totals;
    table.totals = {{"samples", totals.picked_samples}, {"period", totals.picked_period}};
    if (query.any_key_is(SortKey::of_symbol))
        table.totals.emplace_back("unresolved_samples", totals.unresolved_samples);
    const std::string& time = query.selection.time;
    table.caption.push_back(
        fmt::format("Samples: {} of event '{}'{}",
                    rough_count(query.relative ? totals.picked_samples : totals.samples),
                    profile.event, time.empty() ? "" : " (time slices: " + time + ")"));
    if (query.by_weight) {
        table.caption.push_back(fmt::format("Total weight : {}{}{}", profile.whole,
                                            weight_unit.empty() ? "" : " ", weight_unit));
        table.caption.push_back("Sort order   : " + layout.sort_order);
    } else {
        table.caption.push_back(fmt::format("Event count (approx.): {}", profile.whole));
    }
    if (query.percent_limit == 0)
        add_locality_totals(table, totals.picked_samples);
    hide_single_values(table, query.selection);
    return table;
}

std::vector<Table> report_tables(Profile profile, const Query& query, const ReportLayout& layout,
                                 const Recording& recording) {
    const std::vector<RecordedEvent>& events = recording.events.all();
    const std::vector<RecordedGroup>& groups = recording.features.groups;
    std::map<std::string, size_t> by_label;
    for (size_t i = 0; i < events.size(); i++)
        by_label.try_emplace(label_of(events[i], recording.features), i);
    // By the group's leader. As in perf, a recording with no groups is taken for one.
    std::vector<std::pair<size_t, std::vector<Table>>> parts;
    for (EventProfile& event : profile.events) {
        const auto recorded = by_label.contains(event.event)
                                  ? events.begin() + static_cast<ptrdiff_t>(by_label[event.event])
                                  : events.end();
        const std::string_view unit = recorded == events.end() || !recorded->times_accesses() ? ""
                                      : is_clock(recorded->attr)                              ? "ns"
                                                                 : "cycles";
        auto leader = static_cast<size_t>(groups.empty() ? 0 : recorded - events.begin());
        for (const RecordedGroup& group : groups)
            leader = leader - group.leader < group.size ? group.leader : leader;
        if (!layout.joins_events || parts.empty() || parts.back().first != leader)
            parts.emplace_back().first = leader;
        parts.back().second.push_back(report_table(std::move(event), query, layout, unit));
    }
    std::vector<Table> tables;
    tables.reserve(parts.size());
    for (auto& [leader, members] : parts)
        tables.push_back(layout.is_hierarchy   ? hierarchy_table(members[0], layout.percent_limit)
                         : layout.joins_events ? group_table(members, layout.percent_limit)
                                               : std::move(members[0]));
    return tables;
}

Table thread_count_table(const Session& session) {
    const Recording& recording = session.recording();
    const History::ThreadCounts& threads = session.history().thread_counts();
    std::set<uint32_t> events;
    for (const auto& [thread, counts] : threads) {
        for (const auto& [event, count] : counts)
            events.insert(event);
    }
    RowWriter rows;
    for (const auto& [thread, counts] : threads) {
        rows.start_row();
        rows.count("PID", static_cast<uint64_t>(thread.first));
        rows.count("TID", static_cast<uint64_t>(thread.second));
        for (const uint32_t event : events)
            rows.count(printable(label_of(recording.events.all()[event], recording.features)),
                       counts.contains(event) ? counts.at(event) : 0);
    }
    Table table = rows.finish("threads");
    table.caption = {"The counts of the threads that started and exited during the run"};
    return table;
}

}  // namespace perfx
