// SPDX-License-Identifier: GPL-2.0
#include "screen/screen_view.h"

#include <algorithm>
#include <fmt/core.h>
#include <span>
#include <utility>

#include "base/text.h"
#include "base/text_width.h"
#include "screen/column_layout.h"

namespace perfx {
namespace {

using Look = ScreenLine::Look;

constexpr auto help = std::to_array<std::string_view>({
    "Up, Down, PgUp, PgDn, Home, End   choose a row",
    "Enter                             open it, with the columns that did not fit",
    "Left, Right or <, >               sort by another column, and bring it in",
    "r                                 reverse the order",
    "/                                 show only rows with this text or pattern",
    "Space or p                        pause the screen; measuring goes on",
    "Esc                               go back, or drop the filter",
    "h or ?                            this help",
    "q                                 quit",
    "",
    "n/a is what could not be measured. It does not mean 0.",
});

// The heading, and then the rows. `mark` follows the marked column's heading.
std::vector<std::string> table_lines(const LiveTable& live, const std::vector<size_t>& rows,
                                     size_t width, size_t marked, char mark) {
    const auto widest = [&](const Column& column) {
        // Wide enough for any brief number, so that the columns stand still.
        size_t most = column.kind == Column::Kind::key ? 0 : 6;
        for (const size_t row : rows)
            most = std::max(most, width_of(live.text_at(column, row)));
        return most;
    };
    const ColumnLayout layout(live.table.columns, widest, width, marked);
    std::vector<std::string> lines = {layout.heading(mark)};
    for (const size_t row : rows)
        lines.push_back(
            layout.line([&](const Column& column, size_t) { return live.text_at(column, row); }));
    return lines;
}

}  // namespace

void ScreenView::show(LiveTable live) {
    if (is_paused_)
        waiting_ = std::move(live);
    else
        live_ = std::move(live);
}

void ScreenView::press(int key) {
    if (is_editing_)
        return edit_filter(key);
    const long steps = steps_of(key == 'k' ? up : key == 'j' ? down : key, page_);
    if (key == 'q' || key == 'Q') {
        wants_to_quit_ = true;
    } else if (key == ' ' || key == 'p') {
        is_paused_ = !is_paused_;
        if (auto live = std::exchange(waiting_, std::nullopt))
            live_ = std::move(*live);
    } else if (steps != 0 && page_shown_ != Page::list) {
        first_detail_ = static_cast<size_t>(std::max(static_cast<long>(first_detail_) + steps, 0L));
    } else if (page_shown_ != Page::list) {
        page_shown_ = Page::list;
    } else if (steps != 0) {
        move_selection(steps);
    } else if (key == '\n' || key == 'h' || key == '?') {
        if (key == '\n')
            move_selection(0);
        page_shown_ = key != '\n' ? Page::help : selected_ ? Page::row : Page::list;
        first_detail_ = 0;
    } else if (key == left || key == right || key == '<' || key == '>') {
        move_order(key == right || key == '>');
    } else if (key == 'r') {
        choice_.reversed = !choice_.reversed;
    } else if (key == '/' || key == escape) {
        is_editing_ = key == '/';
        choice_.filter.clear();
        selected_.reset();
    }
}

void ScreenView::edit_filter(int key) {
    std::string& filter = choice_.filter;
    if (key == '\n' || key == escape) {
        is_editing_ = false;
        filter.resize(key == escape ? 0 : filter.size());
    }
    type(key, filter);
}

void ScreenView::move_selection(long steps) {
    const std::vector<size_t> rows = choice_.rows(live_);
    if (rows.empty()) {
        selected_.reset();
        return;
    }
    const auto at =
        std::ranges::find_if(rows, [&](size_t row) { return live_.identities[row] == selected_; });
    // With none chosen yet, the first step down is onto the first row.
    const long position = at != rows.end() ? at - rows.begin() : -1;
    selected_ = live_.identities[rows[static_cast<size_t>(
        std::clamp(position + steps, 0L, std::ssize(rows) - 1))]];
}

void ScreenView::move_order(bool forward) {
    const std::vector<Column>& columns = live_.table.columns;
    size_t at = choice_.order_column(live_);
    for (size_t tried = 0; tried < columns.size(); tried++) {
        at = (at + (forward ? 1 : columns.size() - 1)) % columns.size();
        if (columns[at].in_text) {
            choice_.order = columns[at].name;
            return;
        }
    }
}

std::vector<ScreenLine> ScreenView::draw(size_t width, size_t height) {
    if (height == 0)
        return {};
    std::vector<ScreenLine> lines;
    if (page_shown_ == Page::list) {
        lines = list(width, height - 1);
    } else {
        if (page_shown_ == Page::row)
            lines = opened_row(width);
        else
            std::ranges::transform(help, std::back_inserter(lines), [](std::string_view text) {
                return ScreenLine{std::string(text)};
            });
        page_ = height - 1;
        first_detail_ = std::min(first_detail_, lines.size() - std::min(lines.size(), page_));
        lines.erase(lines.begin(), lines.begin() + static_cast<long>(first_detail_));
    }
    lines.resize(height - 1);
    lines.push_back({status(), Look::heading});
    for (ScreenLine& line : lines)
        line.text = clipped(line.text, width);
    return lines;
}

std::vector<ScreenLine> ScreenView::list(size_t width, size_t height) {
    std::vector<ScreenLine> lines, notes;
    for (const std::string& line : live_.table.caption)
        lines.push_back({printable(line), lines.empty() ? Look::title : Look::plain});
    if (live_.table.columns.empty())
        return lines;
    for (const std::string& note : live_.notes) {
        for (const std::string& line : wrapped(printable(note), width))
            notes.push_back({line, Look::note});
    }
    // The rows keep most of the screen.
    if (const size_t most = height / 3; notes.size() > most) {
        notes.resize(most);
        if (most > 0)
            notes.back().text = "... --batch shows all the notes";
    }
    const size_t logged = std::min(live_.log.size(), height / 3 - notes.size());
    for (const std::string& line : std::span(live_.log).last(logged))
        notes.push_back({printable(line), Look::plain});

    const std::vector<size_t> rows = choice_.rows(live_);
    page_ = std::max(height, lines.size() + notes.size() + 2) - lines.size() - notes.size() - 1;
    const auto chosen = static_cast<size_t>(
        std::ranges::find_if(rows, [&](size_t row) { return live_.identities[row] == selected_; }) -
        rows.begin());
    first_row_ = chosen == rows.size()
                     ? 0
                     : std::clamp(first_row_, std::max(chosen + 1, page_) - page_, chosen);
    first_row_ = std::min(first_row_, std::max(rows.size(), page_) - page_);
    const std::vector<size_t> shown(
        rows.begin() + static_cast<long>(first_row_),
        rows.begin() + static_cast<long>(std::min(first_row_ + page_, rows.size())));

    const auto texts =
        table_lines(live_, shown, width, choice_.order_column(live_), choice_.reversed ? '^' : 'v');
    lines.push_back({texts[0], Look::heading});
    for (size_t i = 0; i < shown.size(); i++)
        lines.push_back(
            {texts[i + 1], live_.identities[shown[i]] == selected_ ? Look::selected : Look::plain});
    lines.resize(std::max(lines.size(), height - notes.size()));
    lines.insert(lines.end(), notes.begin(), notes.end());
    return lines;
}

std::vector<ScreenLine> ScreenView::opened_row(size_t width) const {
    const auto found = std::ranges::find(live_.identities, selected_.value_or(""));
    std::vector<ScreenLine> lines = {{printable(selected_.value_or("")), Look::title}};
    if (found == live_.identities.end()) {
        lines.push_back({"It has no row in this interval."});
        return lines;
    }
    const auto row = static_cast<size_t>(found - live_.identities.begin());
    lines.emplace_back();
    for (const Column& column : live_.table.columns) {
        if (!column.in_text)
            continue;
        const std::string item =
            fmt::format("{} {}   ", column.heading, live_.text_at(column, row));
        if (!lines.back().text.empty() && width_of(lines.back().text + item) > width + 3)
            lines.emplace_back();
        lines.back().text += item;
    }
    lines.emplace_back();
    for (const std::string& detail :
         live_.details ? live_.details(row) : std::vector<std::string>()) {
        for (const std::string& line : wrapped(printable(detail), width))
            lines.push_back({line});
    }
    return lines;
}

std::string ScreenView::status() const {
    if (is_editing_)
        return fmt::format("Filter: {}_", printable(choice_.filter));
    std::string text = is_paused_ ? "PAUSED  " : "";
    if (page_shown_ != Page::list)
        return text + "Esc back  Up/Down scroll  Space pause  q quit";
    if (!choice_.filter.empty())
        text += fmt::format("Filter: {}  ", printable(choice_.filter));
    if (const size_t rows = choice_.rows(live_).size(); rows > page_)
        text += fmt::format("{}-{} of {}  ", first_row_ + 1, first_row_ + page_, rows);
    return text + "h help  Enter open  </> sort  / filter  Space pause  q quit";
}

std::string live_table_text(const LiveTable& live, const std::vector<size_t>& rows) {
    std::string out;
    for (const std::string& line : live.table.caption)
        out += printable(line) + "\n";
    for (const std::string& line : table_lines(live, rows, SIZE_MAX, SIZE_MAX, ' '))
        out += line + "\n";
    for (const std::string& line : live.log)
        out += printable(line) + "\n";
    for (const std::string& note : live.notes)
        out += printable(note) + "\n";
    return out + "\n";
}

}  // namespace perfx
