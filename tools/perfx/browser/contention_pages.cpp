// SPDX-License-Identifier: GPL-2.0
#include "browser/contention_pages.h"

#include <fmt/core.h>

#include "analysis/c2c/c2c_notes.h"
#include "analysis/merge/code_identity.h"
#include "base/append_new.h"
#include "base/text.h"
#include "browser/code_page.h"
#include "browser/profile_pages.h"
#include "output/views/name_cells.h"

namespace perfx {
namespace {

// All that the lines' pages refer to.
struct FoundLines {
    explicit FoundLines(SharedBrowsing its_browsing)
        : browsing(std::move(its_browsing)),
          session(browsing->sessions().front()),
          pass(*session),
          survey(checked(pass), browsing->contention, selection, browsing->contention.percent_limit,
                 false),
          report(survey.report(survey.measure_beside(survey), browsing->contention.percent_limit)) {
        // The browser shortens names by itself, and has room for every row.
        style.full_symbols = style.shows_all = true;
    }

    static Pass& checked(Pass& pass) {
        check_for_contention(pass.session().recording());
        return pass;
    }
    // A clock's other samples give the CPU time, and the nearby stores the writers.
    static Selection with_all_samples(Selection selection) {
        selection.only_accesses = false;
        return selection;
    }

    const SharedBrowsing browsing;
    const std::shared_ptr<const Session> session;
    const Selection selection = with_all_samples(browsing->selection);
    ContentionStyle style = browsing->contention_style;
    Pass pass;
    ContentionSurvey survey;
    const ContentionReport report;
};

// A function of a row of code.
struct CodePlace {
    std::string symbol, binary;
    char mode;
    uint64_t digest;
};

std::vector<PageAction> actions_on_code(const SharedBrowsing& browsing, const CodePlace& code) {
    if (code.symbol.empty())
        return {};
    ProfileView view;
    view.zooms = {
        {term_named("sym", false), fmt::format("[{}] {}", code.mode, code.symbol), code.digest}};
    return {
        annotate_action(
            browsing, {code.symbol, code.binary, "", {browsing->selection, {}, true}, code.digest}),
        data_action(browsing, view, code.symbol)};
}

BrowserPage line_page(const std::shared_ptr<const FoundLines>& found, size_t index) {
    const DetailedLine& line = found->report.lines[index];
    ContentionTables tables(found->report, found->style);
    BrowserPage page;
    page.title = fmt::format("{} > line {}", found->browsing->title(), index);
    page.tables = {tables.offsets(line).table, tables.code(line).table};
    page.shows_all_tables = true;
    page.tables[0].caption = {
        fmt::format("{}. {}", trim(tables.title(index)), line.verdict.padding().answer)};
    // The cursor starts on the table that has the name of the last page's.
    page.tables[1].event = "lines";
    std::ranges::for_each(page.tables, fit_for_browsing);
    for (const auto& [label, text] : tables.facts(line)) {
        if (!text.empty())
            page.notes.push_back(fmt::format("{} {}", label, text));
    }
    page.holds_names = holds_names;

    CodeNames names(found->report, false);
    std::vector<CodePlace> places;
    for (const LineAccesses run : line.by_code(found->report.coalescing)) {
        const CodeName& name = names.of(run[0]);
        places.push_back({found->report.coalescing.iaddr ? name.symbol : "", name.binary,
                          mode_letter(run[0].mode),
                          name.function != nullptr
                              ? code_digest(*run[0].code_location().binary, name.function)
                              : 0});
    }
    page.actions = [found, places, information = information_action(page.notes, found->session)](
                       const Table* table, std::optional<size_t> row) {
        std::vector<PageAction> actions;
        if (row && table->event == "lines")
            actions = actions_on_code(found->browsing, places.at(*row));
        actions.push_back(information);
        return actions;
    };
    return page;
}

}  // namespace

BrowserPage contention_page(const SharedBrowsing& browsing) {
    const auto found = std::make_shared<const FoundLines>(browsing);
    const ContentionReport& report = found->report;
    BrowserPage page;
    page.title = browsing->title();
    const ContentionTable lines = ContentionTables(report, found->style).lines();
    Table& table = page.tables.emplace_back(lines.table);
    table.caption = {fmt::format("{}{}{}, by {}",
                                 counted(report.line_count, "contended cache line"),
                                 browsing->name_of_first.empty() ? "" : " in ",
                                 browsing->name_of_first, ranking_of(report))};
    fit_for_browsing(table);
    for (Column& column : table.columns)
        column.importance += column.name == "Sharing" ? 2 : 0;
    if (const std::optional<Advice> advice = why_nothing_ranks(report, found->selection))
        page.notes = {fmt::format("{} ({})", advice->message, advice->hint)};
    else
        page.notes = contention_notes(report, found->selection, browsing->contention.percent_limit);
    if (!lines.left_out.empty())
        page.notes.push_back(lines.left_out);
    append_new(page.notes, browsing->notes(*found->session, report.totals.losses));
    page.holds_names = holds_names;
    page.actions = [found, information = information_action(page.notes, found->session)](
                       const Table*, std::optional<size_t> row) {
        std::vector<PageAction> actions;
        if (row)
            actions.push_back({.key = 'd',
                               .label = "Show the line's fields and code",
                               .make = [found, index = *row](
                                           const std::string&) { return line_page(found, index); },
                               .takes_enter = true});
        actions.push_back(information);
        return actions;
    };
    return page;
}

}  // namespace perfx
