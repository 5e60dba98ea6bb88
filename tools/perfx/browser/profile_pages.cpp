// SPDX-License-Identifier: GPL-2.0
#include "browser/profile_pages.h"

#include <fmt/format.h>

#include "base/append_new.h"
#include "base/percent.h"
#include "base/text.h"
#include "browser/code_page.h"
#include "browser/contention_pages.h"
#include "output/views/name_cells.h"

namespace perfx {
namespace {

bool is_on(const Zoom& zoom, std::string_view key) {
    return zoom.term.key->name == key;
}

// Without the mode that a name starts with, as in "[k] ".
std::string bare_name(std::string_view text) {
    const std::string_view name = trim(text);
    return std::string(
        name.size() > 4 && name[0] == '[' && name.substr(2, 2) == "] " ? name.substr(4) : name);
}

// What a page's actions go by.
struct ProfileFacts {
    SharedBrowsing browsing;
    ProfileView view;
    Query query;
    std::string sort_order;
    std::vector<std::string> notes;
    std::shared_ptr<const Session> session;
};

class ProfileActions {
public:
    ProfileActions(const ProfileFacts& facts, const Table* table, std::optional<size_t> row)
        : facts_(facts), view_(facts.view), event_(table != nullptr ? table->event : "") {
        if (table == nullptr || !row)
            return;
        RowBlock block;
        table->read(*row, *row + 1, block);
        for (const Term& term : facts.query.order) {
            const Column* column = term.key != nullptr ? table->column_named(term.name) : nullptr;
            // A summed key's cell is no value that a sample has.
            if (column == nullptr || term.key->is(SortKey::summed))
                continue;
            const Cell cell = block.any_cell(*column, *row);
            of_row_.push_back({term, cell.text, code_digest_of(cell, *term.key, *facts.session)});
        }
    }

    std::vector<PageAction> list() {
        const Recording& recording = facts_.session->recording();
        const bool has_data = records_field(recording, PERF_SAMPLE_ADDR);
        add_for_function(has_data);
        if (const Zoom* data = own_data())
            add('w', "Show the code that touches " + bare_name(data->text),
                within({data}, "sym,dso"));
        if (const Zoom* irq = own("irq") != nullptr ? own("irq") : own("handler")) {
            ProfileView stacks = within({irq}, "sym");
            stacks.callers_first = true;
            add('I', "Show the stacks of " + bare_name(irq->text), stacks);
        }
        add_zooms();
        add_changes();
        if (has_data)
            actions_.push_back({'x', "Show the contended cache lines",
                                [browsing = facts_.browsing](const std::string&) {
                                    return contention_page(browsing);
                                }});
        actions_.push_back(information_action(facts_.notes, facts_.session));
        return std::move(actions_);
    }

private:
    // The row's value of a key, or the one that the page has been zoomed into.
    const Zoom* own(std::string_view key) const {
        for (const std::vector<Zoom>* zooms : {&of_row_, &view_.zooms}) {
            for (const Zoom& zoom : *zooms) {
                if (is_on(zoom, key))
                    return &zoom;
            }
        }
        return nullptr;
    }

    const Zoom* own_data() const {
        const auto found = std::ranges::find_if(of_row_, [](const Zoom& zoom) {
            return (zoom.term.key->fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR)) != 0;
        });
        return found != of_row_.end() ? &*found : nullptr;
    }

    // The view of these zooms by other keys. Going from code to data and back must not pile up
    // zooms on both, so only those on neither are kept.
    ProfileView within(const std::vector<const Zoom*>& zooms, std::string sort) const {
        ProfileView view = view_;
        std::erase_if(view.zooms, [](const Zoom& zoom) {
            return (zoom.term.key->fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR)) != 0 ||
                   (zoom.term.key->is(SortKey::of_code));
        });
        for (const Zoom* zoom : zooms) {
            if (zoom != nullptr &&
                std::ranges::count(view.zooms, zoom->term.key,
                                   [](const Zoom& each) { return each.term.key; }) == 0)
                view.zooms.push_back(*zoom);
        }
        view.sort = std::move(sort);
        view.is_flat = false;
        return view;
    }

    void add(int key, std::string label, const ProfileView& view, bool replaces = false) {
        actions_.push_back({key, std::move(label),
                            [browsing = facts_.browsing, view](const std::string&) {
                                return profile_page(browsing, view);
                            },
                            replaces});
    }

    void add_for_function(bool has_data) {
        const Zoom *symbol = own("symbol"), *binary = own("dso");
        if (symbol == nullptr)
            return;
        const std::string name = bare_name(symbol->text);
        Selection selection = facts_.query.selection;
        Selection::Names irqs;
        for (const Zoom& zoom : view_.zooms)
            narrow_to(zoom, selection, irqs);
        actions_.push_back(
            annotate_action(facts_.browsing, {name,
                                              binary != nullptr ? binary->text : "",
                                              event_,
                                              {selection, irqs, facts_.query.by_weight},
                                              symbol->digest}));
        if (has_data)
            actions_.push_back(data_action(facts_.browsing, within({symbol, binary}, ""), name));
    }

    // A listing has the samples of the zooms that a selection can express.
    static void narrow_to(const Zoom& zoom, Selection& selection, Selection::Names& irqs) {
        const std::string_view text = trim(zoom.text);
        const auto id =
            static_cast<int>(parse_unsigned(text.substr(0, text.find(':'))).value_or(0));
        if (is_on(zoom, "comm"))
            selection.comms = {zoom.text};
        else if (is_on(zoom, "pid"))
            selection.tids = {id};
        else if (is_on(zoom, "tgid"))
            selection.pids = {id};
        else if (is_on(zoom, "cpu"))
            selection.cpus = {id};
        else if (is_on(zoom, "irq") && text != "N/A")
            irqs = {std::string(text.substr(0, id > 0 ? text.find(':') : text.size()))};
    }

    // As in perf, the key that zoomed in also zooms out.
    void add_zoom(int key, const Zoom& zoom) {
        ProfileView view = view_;
        const bool is_in = std::erase_if(view.zooms, [&](const Zoom& other) {
                               return other.term.key == zoom.term.key;
                           }) > 0;
        if (!is_in)
            view.zooms.push_back(zoom);
        add(std::ranges::count(actions_, key, &PageAction::key) == 0 ? key : 0,
            fmt::format("Zoom {} {} {}", is_in ? "out of" : "into", zoom.term.name,
                        trim(zoom.text)),
            view, is_in);
    }

    void add_zooms() {
        std::set<const SortKey*> done;
        for (const std::vector<Zoom>* zooms : {&view_.zooms, &std::as_const(of_row_)}) {
            for (const Zoom& zoom : *zooms) {
                const bool is_thread =
                    is_on(zoom, "comm") || is_on(zoom, "pid") || is_on(zoom, "tgid");
                if (done.insert(zoom.term.key).second)
                    add_zoom(is_thread               ? 't'
                             : is_on(zoom, "dso")    ? 'd'
                             : is_on(zoom, "socket") ? 'S'
                                                     : 0,
                             zoom);
            }
        }
        const Zoom kernel = {term_named("dso", false), "[kernel.kallsyms]"};
        if (std::ranges::none_of(view_.zooms, [&](const Zoom& zoom) {
                return is_on(zoom, "dso") && zoom.text != kernel.text;
            }))
            add_zoom('k', kernel);
    }

    void add_changes() {
        const auto ask = [&](int key, const char* label, const char* question, std::string usual,
                             void (*change)(ProfileView&, const std::string&)) {
            actions_.push_back(
                {key, label,
                 [browsing = facts_.browsing, before = view_, change](const std::string& answer) {
                     ProfileView view = before;
                     change(view, answer);
                     return profile_page(browsing, view);
                 },
                 true, question, std::move(usual)});
        };
        ask('o', "Change the sort keys", "Sort keys (Ctrl-U clears)", facts_.sort_order,
            [](ProfileView& view, const std::string& answer) { view.sort = answer; });
        ask('L', "Leave out the rows under a share", "Least percentage", "",
            [](ProfileView& view, const std::string& answer) {
                view.percent_limit = parse_percent(answer.empty() ? "0" : answer);
                if (!view.percent_limit)
                    throw UsageError(fmt::format("\"{}\" is no percentage", answer),
                                     "give a number from 0 to 100");
            });
        if (const auto& graph = facts_.query.call_graph) {
            ProfileView view = view_;
            view.callers_first = !graph->callers_first;
            add('G',
                graph->callers_first ? "Let the trees lead to the callers"
                                     : "Let the trees lead to the callees",
                view, true);
        }
        ProfileView view = view_;
        view.is_relative = !facts_.query.relative;
        add('F',
            facts_.query.relative ? "Show shares of all samples"
                                  : "Show shares of the zoomed samples",
            view, true);
    }

    const ProfileFacts& facts_;
    const ProfileView& view_;
    const std::string event_;
    std::vector<Zoom> of_row_;
    std::vector<PageAction> actions_;
};

Profile count_all(const Sessions& sessions, ProfileFacts& facts) {
    ProfileMerger merger(facts.query, facts.view.zooms);
    for (const auto& session : sessions) {
        Pass pass(*session);
        if (sessions.size() == 1 && facts.view.zooms.empty()) {
            Profile profile = make_profile(pass, facts.query)();
            facts.notes = facts.browsing->notes(*session, profile.losses);
            return profile;
        }
        const Losses losses = merger.add(pass);
        append_new(facts.notes, facts.browsing->notes(*session, losses));
    }
    return merger.finish();
}

// A key that has been zoomed into says nothing, unless it is the only one.
void hide_zoomed_keys(Table& table, const std::vector<Zoom>& zooms) {
    for (const Zoom& zoom : zooms) {
        const auto is_key = [](const Column& column) {
            return column.in_text && column.kind == Column::Kind::key;
        };
        const auto column = std::ranges::find(table.columns, zoom.term.name, &Column::name);
        if (column != table.columns.end() && std::ranges::count_if(table.columns, is_key) > 1)
            column->in_text = false;
    }
}

}  // namespace

BrowserPage profile_page(const SharedBrowsing& browsing, const ProfileView& view) {
    const auto sessions = std::make_shared<const Sessions>(browsing->sessions());
    const Session& first = *sessions->front();
    const auto [query, layout] = browsing->plan(first, view);
    const auto facts = std::make_shared<ProfileFacts>(
        ProfileFacts{browsing, view, query, layout.sort_order, {}, sessions->front()});

    BrowserPage page;
    page.title = browsing->title();
    for (const Zoom& zoom : view.zooms)
        page.title += " > " + bare_name(zoom.text);
    page.tables = report_tables(count_all(*sessions, *facts), query, layout, first.recording());
    for (Table& table : page.tables) {
        std::erase_if(table.caption,
                      [](const std::string& line) { return line.starts_with("Sort order"); });
        table.caption = {fmt::to_string(fmt::join(table.caption, ", "))};
        hide_zoomed_keys(table, view.zooms);
        fit_for_browsing(table);
    }
    append_new(facts->notes,
               std::exchange(facts->notes, unmet_needs(query, first, "this recording")));
    if (page.tables.empty())
        facts->notes.insert(facts->notes.begin(), "There are no samples.");
    page.notes = facts->notes;
    page.holds_names = holds_names;
    page.actions = [facts](const Table* table, std::optional<size_t> row) {
        return ProfileActions(*facts, table, row).list();
    };
    page.owner = sessions;
    return page;
}

PageAction data_action(const SharedBrowsing& browsing, ProfileView view, const std::string& whose) {
    view.sort = "variable,typeoff";
    view.is_flat = true;
    return {'D', fmt::format("Show the data that {} touches", whose),
            [browsing, view = std::move(view)](const std::string&) {
                return profile_page(browsing, view);
            }};
}

BrowserPage hot_data_page(const SharedBrowsing& browsing) {
    BrowserPage page = profile_page(browsing, {});
    const auto lines = std::make_shared<const BrowserPage>(contention_page(browsing));
    // The other events, such as the nearby stores, are there for the lines.
    std::erase_if(page.tables, [](const Table& table) { return table.event == "nearby-stores"; });
    page.tables.push_back(lines->tables.at(0));
    page.shows_all_tables = true;
    page.actions = [of_data = page.actions, lines](const Table* table, std::optional<size_t> row) {
        const bool is_of_lines = table != nullptr && table->source == lines->tables[0].source;
        return (is_of_lines ? lines->actions : of_data)(table, row);
    };
    return page;
}

}  // namespace perfx
