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

int key_of(int code) {
    constexpr int del = 127;
    static const std::map<int, int> keys = {{KEY_UP, ScreenView::up},
                                            {KEY_DOWN, ScreenView::down},
                                            {KEY_LEFT, ScreenView::left},
                                            {KEY_RIGHT, ScreenView::right},
                                            {KEY_PPAGE, ScreenView::page_up},
                                            {KEY_NPAGE, ScreenView::page_down},
                                            {KEY_HOME, ScreenView::home},
                                            {KEY_END, ScreenView::end},
                                            {KEY_BACKSPACE, ScreenView::erase},
                                            {'\b', ScreenView::erase},
                                            {del, ScreenView::erase},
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

LiveScreen::LiveScreen(RowChoice choice) : view_(std::move(choice)) {
    setlocale(LC_CTYPE, "");
    terminal_ = newterm(nullptr, stdout, stdin);
    if (terminal_ == nullptr) {
        const char* name = getenv("TERM");
        throw Error(fmt::format("the terminal \"{}\" is unknown", name != nullptr ? name : ""),
                    "set TERM=xterm, or use --batch");
    }
    constexpr int escape_delay_ms = 50;
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(escape_delay_ms);
    curs_set(0);
}

LiveScreen::~LiveScreen() {
    endwin();
    delscreen(terminal_);
}

void LiveScreen::show(LiveTable live) {
    view_.show(std::move(live));
    draw();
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
    }
    wrefresh(stdscr);
}

}  // namespace perfx
