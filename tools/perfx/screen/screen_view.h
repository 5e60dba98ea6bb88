// SPDX-License-Identifier: GPL-2.0
// What a live screen shows of a live table, and what the keys do to that. It knows no terminal.
#pragma once

#include "screen/live_table.h"
#include "screen/terminal_view.h"

namespace perfx {

class ScreenView : public TerminalView {
public:
    explicit ScreenView(RowChoice choice) : choice_(std::move(choice)) {}

    // While it is paused, the interval waits.
    void show(LiveTable live);
    void press(int key) override;
    bool wants_to_quit() const { return wants_to_quit_; }

    std::vector<ScreenLine> draw(size_t width, size_t height) override;

private:
    void edit_filter(int key);
    void move_selection(long steps);
    void move_order(bool forward);
    std::vector<ScreenLine> list(size_t width, size_t height);
    std::vector<ScreenLine> opened_row(size_t width) const;
    std::string status() const;

    RowChoice choice_;
    LiveTable live_;
    std::optional<LiveTable> waiting_;
    // The identity of a row, which is followed as the order changes.
    std::optional<std::string> selected_;
    size_t first_row_ = 0;
    size_t first_detail_ = 0;
    size_t page_ = 1;
    enum class Page { list, row, help } page_shown_ = Page::list;
    bool is_paused_ = false;
    bool is_editing_ = false;
    bool wants_to_quit_ = false;
};

// The whole interval, with every column that text has.
std::string live_table_text(const LiveTable& live, const std::vector<size_t>& rows);

}  // namespace perfx
