// SPDX-License-Identifier: GPL-2.0
// The browser: a stack of pages, each of which shows tables and offers ways to further ones.
//
// The keys for moving, folding and searching are the browser's own, and act at once. Any other key
// picks one of the page's actions, whose page is made in the background (page_loader.h). Each page
// remembers how it was made, so a live command has the top one made again for each interval.
#pragma once

#include <deque>

#include "screen/page_loader.h"
#include "screen/table_view.h"

namespace perfx {

class Browser : public TerminalView {
public:
    // Starts to make the first page. `waiting` is shown until that is there.
    Browser(MakePage first, std::string waiting, bool is_live);

    void press(int key) override;
    std::vector<ScreenLine> draw(size_t width, size_t height) override;

    // Call poll() when this is readable, and often while it is busy. That returns whether to draw.
    int wakeup_fd() const { return loader_.wakeup_fd(); }
    bool poll();
    bool is_busy() const { return loader_.is_busy() && arrival_ != Arrival::refresh; }
    // It may not while it is frozen or at work. The data behind the pages must then stay as it is.
    bool may_refresh() const { return !is_frozen_ && !loader_.is_busy(); }
    // That data has changed.
    void refresh();
    // As Ctrl-C: cancels the work, or with none quits.
    void interrupt();
    bool wants_to_quit() const { return wants_to_quit_; }

private:
    struct OpenPage {
        MakePage make;
        BrowserPage page;
        // One for each table.
        std::vector<TableView> views;
        size_t shown = 0;
        size_t stop = 0;
    };
    enum class Arrival { above, in_place, refresh };
    struct Question {
        std::string text;
        std::string answer;
        std::function<void(const std::string&)> take;
    };

    TableView* view();
    std::vector<PageAction> actions();
    void load(MakePage make, Arrival arrival);
    void open(BrowserPage page);
    void start(const PageAction& action);
    bool press_own(int key, TableView& table);
    void press_in_menu(int key);
    void answer(int key, Question& question);
    void go_back(bool may_quit);
    void switch_table(long steps);
    void show_help();
    std::vector<ScreenLine> body(size_t width, size_t height);
    std::vector<ScreenLine> menu(size_t height) const;
    std::string status();

    const MakePage first_;
    const std::string waiting_;
    const bool is_live_;
    // The views point into the pages.
    std::deque<OpenPage> pages_;
    // Of the page that is being made.
    MakePage making_;
    Arrival arrival_ = Arrival::above;
    std::optional<Question> question_;
    // It is open unless it is empty.
    std::vector<PageAction> menu_;
    size_t chosen_ = 0;
    // It stays until the next key.
    std::string message_;
    size_t page_lines_ = 1;
    bool is_frozen_ = false;
    bool wants_to_quit_ = false;
    // Its thread ends first.
    PageLoader loader_;
};

}  // namespace perfx
