// SPDX-License-Identifier: GPL-2.0
#include "screen/live_screen.h"

#include <clocale>
#include <fmt/core.h>

// Or erase(), move() and the like would be macros.
#define NCURSES_NOMACROS
#include <curses.h>
#include <map>

#include "base/error.h"
#include "base/text_width.h"

namespace perfx {
namespace {

using Look = ScreenLine::Look;

// These are pairs of colours, which mean what they do in perf.
constexpr short large_share = 1, notable_share = 2;

int key_of(int code) {
    constexpr int del = 127;
    static const std::map<int, int> keys = {{KEY_UP, TerminalView::up},
                                            {KEY_DOWN, TerminalView::down},
                                            {KEY_LEFT, TerminalView::left},
                                            {KEY_RIGHT, TerminalView::right},
                                            {KEY_PPAGE, TerminalView::page_up},
                                            {KEY_NPAGE, TerminalView::page_down},
                                            {KEY_HOME, TerminalView::home},
                                            {KEY_END, TerminalView::end},
                                            {KEY_BACKSPACE, TerminalView::erase},
                                            {'\b', TerminalView::erase},
                                            {del, TerminalView::erase},
                                            {KEY_BTAB, TerminalView::back_tab},
                                            {KEY_ENTER, '\n'},
                                            {'\r', '\n'}};
    const auto found = keys.find(code);
    return found != keys.end() ? found->second : code < KEY_MIN ? code : 0;
}

attr_t attributes_of(Look look) {
    return look == Look::title || look == Look::note ? A_BOLD
           : look == Look::heading                   ? A_REVERSE
           : look == Look::selected                  ? A_REVERSE | A_BOLD
                                                     : A_NORMAL;
}

}  // namespace

LiveScreen::LiveScreen(TerminalView& view, std::string_view text_option) : view_(view) {
    setlocale(LC_CTYPE, "");
    terminal_ = newterm(nullptr, stdout, stdin);
    if (terminal_ == nullptr) {
        const char* name = getenv("TERM");
        throw Error(fmt::format("the terminal \"{}\" is unknown", name != nullptr ? name : ""),
                    fmt::format("set TERM=xterm, or use {}", text_option));
    }
    constexpr int escape_delay_ms = 50;
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(escape_delay_ms);
    curs_set(0);
    has_colors_ = getenv("NO_COLOR") == nullptr && has_colors() && start_color() == OK &&
                  use_default_colors() == OK;
    if (has_colors_) {
        init_pair(large_share, COLOR_RED, -1);
        init_pair(notable_share, COLOR_GREEN, -1);
    }
}

LiveScreen::~LiveScreen() {
    endwin();
    delscreen(terminal_);
}

void LiveScreen::take_keys() {
    bool has_any = false;
    // A new size comes as a key too.
    for (int code = 0; (code = wgetch(stdscr)) != ERR; has_any = true) {
        if (const int key = key_of(code); key != 0)
            view_.press(key);
    }
    if (has_any)
        draw();
}

void LiveScreen::draw() {
    const auto width = static_cast<size_t>(std::max(getmaxx(stdscr), 0));
    werase(stdscr);
    for (int y = 0; const ScreenLine& line :
                    view_.draw(width, static_cast<size_t>(std::max(getmaxy(stdscr), 0)))) {
        wattrset(stdscr, static_cast<int>(attributes_of(line.look)));
        mvwaddstr(stdscr, y++, 0,
                  (line.text + std::string(width - width_of(line.text), ' ')).c_str());
        if (has_colors_ && line.look == Look::plain && line.share > 0.5)
            mvwchgat(stdscr, y - 1, 0, static_cast<int>(line.share_width), A_NORMAL,
                     line.share >= 5 ? large_share : notable_share, nullptr);
    }
    wrefresh(stdscr);
}

}  // namespace perfx
