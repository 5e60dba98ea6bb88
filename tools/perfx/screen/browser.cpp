// SPDX-License-Identifier: GPL-2.0
#include "screen/browser.h"

#include <algorithm>
#include <array>
#include <fmt/core.h>

#include "base/text.h"
#include "base/text_width.h"
#include "table/table_builder.h"

namespace perfx {
namespace {

constexpr auto browser_keys = std::to_array<std::string_view>({
    "Up, Down, PgUp, PgDn, Space, Home, End   move",
    "Enter        open or close a call tree; with none, show the menu",
    "m, Right     show the menu of what can be done with this row",
    "+            open or close one level",
    "e, c         open or close all of this row's tree; close it",
    "E, C         open or close every tree",
    "Tab          go to the next event or table, or the next hot instruction",
    "/            show only the rows that have this text",
    ">, <         leave out the first columns, to make room for the last",
    "Esc, Left    cancel the work, drop the search, or go back",
    "q            go back, or from the first page quit; Ctrl-C quits from any",
});

std::string with_key(const PageAction& action) {
    return fmt::format("{}  {}", action.key != 0 ? static_cast<char>(action.key) : ' ',
                       printable(action.label));
}

void add_wrapped(const std::string& text, size_t width, std::vector<ScreenLine>& lines) {
    for (std::string& line : wrapped(printable(text), width))
        lines.push_back({std::move(line), ScreenLine::Look::note});
}

}  // namespace

BrowserPage text_page(std::string title, const std::vector<std::string>& lines) {
    TableBuilder<std::string> builder("text", lines);
    builder.cells("text", "", [](const std::string& line) { return Cell{line, {}}; });
    BrowserPage page;
    page.title = std::move(title);
    page.tables = {builder.finish()};
    return page;
}

Browser::Browser(MakePage first, std::string waiting, bool is_live)
    : first_(std::move(first)), waiting_(std::move(waiting)), is_live_(is_live) {
    if (!is_live)
        load(first_, Arrival::above);
}

TableView* Browser::view() {
    return pages_.empty() || pages_.back().views.empty()
               ? nullptr
               : &pages_.back().views[pages_.back().shown];
}

std::vector<PageAction> Browser::actions() {
    if (pages_.empty() || !pages_.back().page.actions)
        return {};
    const TableView* table = view();
    return table != nullptr ? pages_.back().page.actions(&table->table(), table->row())
                            : pages_.back().page.actions(nullptr, std::nullopt);
}

void Browser::load(MakePage make, Arrival arrival) {
    making_ = std::move(make);
    arrival_ = arrival;
    loader_.start(making_);
}

void Browser::refresh() {
    load(pages_.empty() ? first_ : pages_.back().make, Arrival::refresh);
}

bool Browser::poll() {
    auto outcome = loader_.take();
    if (outcome && outcome->page)
        open(std::move(*outcome->page));
    else if (outcome)
        message_ = outcome->failure;
    return outcome || is_busy();
}

// A new page shows the event that the last one did.
void Browser::open(BrowserPage page) {
    const std::string event = view() != nullptr ? view()->table().event : "";
    const bool is_new = pages_.empty() || arrival_ != Arrival::refresh;
    if (pages_.empty() || arrival_ == Arrival::above)
        pages_.emplace_back();
    OpenPage& own = pages_.back();
    own.make = making_;
    own.page = std::move(page);
    const std::vector<Table>& tables = own.page.tables;
    own.views.resize(is_new ? 0 : own.views.size());
    own.views.resize(tables.size());
    for (size_t i = 0; i < tables.size(); i++)
        own.views[i].show(tables[i], own.page.holds_names);
    if (is_new || own.shown >= tables.size()) {
        const auto same = std::ranges::find(tables, event, &Table::event);
        own.shown = same != tables.end() ? static_cast<size_t>(same - tables.begin()) : 0;
    }
    if (is_new && !own.page.stops.empty())
        own.views[0].go_to(own.page.stops[own.stop = 0]);
}

void Browser::start(const PageAction& action) {
    const auto take = [this, action](const std::string& text) {
        load([make = action.make, text] { return make(text); },
             action.replaces ? Arrival::in_place : Arrival::above);
    };
    if (action.question.empty())
        take({});
    else
        question_ = {action.question, action.usual_answer, take};
}

void Browser::interrupt() {
    wants_to_quit_ = !is_busy() || pages_.empty();
    loader_.cancel();
}

void Browser::go_back(bool may_quit) {
    if (is_busy())
        return interrupt();
    if (!may_quit && view() != nullptr && !view()->search().empty())
        return view()->set_search({});
    wants_to_quit_ = may_quit && pages_.size() <= 1;
    if (pages_.size() <= 1)
        return;
    loader_.cancel();
    pages_.pop_back();
    if (is_live_)
        refresh();
}

void Browser::switch_table(long steps) {
    OpenPage& own = pages_.back();
    const auto turn = [&](size_t& index, size_t count) {
        index = (index + count + static_cast<size_t>(steps)) % count;
    };
    if (own.page.stops.empty())
        return turn(own.shown, own.views.size());
    turn(own.stop, own.page.stops.size());
    own.views[0].go_to(own.page.stops[own.stop]);
}

void Browser::show_help() {
    std::vector<std::string> lines(browser_keys.begin(), browser_keys.end());
    if (is_live_)
        lines.emplace_back("f            freeze the screen; sampling goes on");
    for (const PageAction& action : actions()) {
        if (action.key != 0)
            lines.push_back(fmt::format("{:<12} {}", static_cast<char>(action.key), action.label));
    }
    load([lines] { return text_page("Keys", lines); }, Arrival::above);
}

void Browser::answer(int key, Question& question) {
    if (key == '\n')
        question.take(std::string(trim(question.answer)));
    type(key, question.answer);
    if (key == '\n' || key == escape)
        question_.reset();
}

void Browser::press_in_menu(int key) {
    const long steps = steps_of(key, page_lines_);
    const auto named = std::ranges::find(menu_, key, &PageAction::key);
    chosen_ =
        static_cast<size_t>(named != menu_.end() ? named - menu_.begin()
                                                 : std::clamp(static_cast<long>(chosen_) + steps,
                                                              0L, std::ssize(menu_) - 1));
    if (key == '\n' || key == right || named != menu_.end())
        start(menu_[chosen_]);
    if (steps == 0)
        menu_.clear();
}

bool Browser::press_own(int key, TableView& table) {
    using Fold = TableView::Fold;
    if (const long steps = steps_of(key == ' ' ? page_down : key, page_lines_))
        table.move(steps);
    else if (key == '\n')
        return table.toggle(Fold::open);
    else if (key == '+' || key == 'e')
        table.toggle(key == '+' ? Fold::open : Fold::all_open);
    else if (key == 'c')
        table.close_row();
    else if (key == 'E' || key == 'C')
        table.fold_all(key == 'E' ? Fold::all_open : Fold::closed);
    else if (key == '\t' || key == back_tab)
        switch_table(key == '\t' ? 1 : -1);
    else if (key == '>' || key == '<')
        table.shift_columns(key == '>' ? 1 : -1);
    else if (key == '/')
        question_ = {"Search", {}, [this](const std::string& text) {
                         if (view() != nullptr)
                             view()->set_search(text);
                     }};
    else
        return false;
    return true;
}

void Browser::press(int key) {
    message_.clear();
    if (question_)
        return answer(key, *question_);
    if (!menu_.empty())
        return press_in_menu(key);
    if (key == 'q' || key == 'Q' || key == escape || key == left)
        return go_back(key == 'q' || key == 'Q');
    if (key == 'h' || key == '?')
        return pages_.empty() ? void() : show_help();
    if (key == 'f' && is_live_) {
        is_frozen_ = !is_frozen_;
        return;
    }
    if (view() != nullptr && press_own(key, *view()))
        return;

    std::vector<PageAction> all = actions();
    const auto named = std::ranges::find_if(all, [&](const PageAction& action) {
        return action.key == key || (action.takes_enter && key == '\n');
    });
    if (named != all.end()) {
        start(*named);
    } else if (key == '\n' || key == 'm' || key == right) {
        menu_ = std::move(all);
        chosen_ = 0;
    } else {
        message_ = "That key does nothing here; m shows what can be done, and h all keys.";
    }
}

std::vector<ScreenLine> Browser::menu(size_t height) const {
    std::vector<ScreenLine> lines;
    for (size_t i = chosen_ - std::min(chosen_, std::max<size_t>(height, 1) - 1); i < menu_.size();
         i++)
        lines.push_back({with_key(menu_[i]),
                         i == chosen_ ? ScreenLine::Look::selected : ScreenLine::Look::plain});
    return lines;
}

std::vector<ScreenLine> Browser::body(size_t width, size_t height) {
    OpenPage& own = pages_.back();
    std::vector<ScreenLine> lines;
    const auto add = [&](size_t index, size_t room, std::vector<ScreenLine>& to) {
        TableView& table = own.views[index];
        size_t used = 0;
        for (const std::string& sentence : table.table().caption) {
            for (std::string& line : wrapped(printable(sentence), width)) {
                if (used + 2 < room && used++ < height / 3)
                    to.push_back({std::move(line)});
            }
        }
        used = std::min(used, height / 3);
        page_lines_ = std::max(room, used + 2) - used - 1;
        std::ranges::move(table.draw(width, room - used, index == own.shown),
                          std::back_inserter(to));
    };
    // The others keep their places around the one that has the cursor.
    std::vector<ScreenLine> below;
    for (size_t i = 0; own.page.shows_all_tables && i < own.views.size(); i++) {
        if (i != own.shown)
            add(i, height / own.views.size(), i < own.shown ? lines : below);
    }
    if (!own.views.empty())
        add(own.shown, height - std::min(height, lines.size() + below.size()), lines);
    lines.insert(lines.end(), below.begin(), below.end());
    return lines;
}

std::string Browser::status() {
    if (question_)
        return fmt::format("{}: {}_", question_->text, printable(question_->answer));
    if (!menu_.empty())
        return "Enter choose  Esc close";
    if (is_busy()) {
        const std::string progress = loader_.progress();
        return (progress.empty() ? "Working" : progress) + "...  Esc cancels";
    }
    std::string text = is_frozen_ ? "FROZEN  " : "";
    if (const TableView* table = view()) {
        if (!table->search().empty())
            text += fmt::format("/{}  ", printable(table->search()));
        text += fmt::format("{} of {}  ", std::min(table->position() + 1, table->size()),
                            table->size());
        if (const OpenPage& own = pages_.back(); own.views.size() > 1)
            text += fmt::format("Tab {}/{}  ", own.shown + 1, own.views.size());
    }
    return text + "h help  m menu  / search  " + (pages_.size() > 1 ? "Esc back" : "q quit");
}

std::vector<ScreenLine> Browser::draw(size_t width, size_t height) {
    if (height < 2)
        return {};
    std::vector<ScreenLine> notes;
    if (!message_.empty())
        add_wrapped(message_, width, notes);
    // The rows keep most of the screen.
    const size_t most_notes = message_.empty() ? height / 8 : height / 3;
    for (size_t i = 0; message_.empty() && !pages_.empty() && i < pages_.back().page.notes.size();
         i++)
        add_wrapped(pages_.back().page.notes[i], width, notes);
    if (notes.size() > most_notes) {
        notes.resize(most_notes);
        if (most_notes > 0 && message_.empty())
            notes.back().text = most_notes > 1 ? "... i shows all the notes" : "i shows the notes";
    }

    const size_t room = height - 2 - std::min(height - 2, notes.size());
    std::vector<ScreenLine> lines = pages_.empty()  ? std::vector<ScreenLine>()
                                    : menu_.empty() ? body(width, room)
                                                    : menu(room);
    lines.resize(room);
    lines.insert(lines.begin(), {printable(pages_.empty() ? waiting_ : pages_.back().page.title),
                                 ScreenLine::Look::title});
    lines.insert(lines.end(), notes.begin(), notes.end());
    lines.resize(height - 1);
    lines.push_back({status(), ScreenLine::Look::heading});
    for (ScreenLine& line : lines)
        line.text = clipped(line.text, width);
    return lines;
}

}  // namespace perfx
