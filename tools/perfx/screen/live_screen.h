// SPDX-License-Identifier: GPL-2.0
// A view on the terminal of stdin and stdout, which is as it was once this is gone.
#pragma once

#include "screen/terminal_view.h"

struct screen;

namespace perfx {

class LiveScreen {
public:
    // Throws if ncurses does not know the terminal. `text_option` is the way to do without it.
    LiveScreen(TerminalView& view, std::string_view text_option);
    LiveScreen(const LiveScreen&) = delete;
    LiveScreen& operator=(const LiveScreen&) = delete;
    ~LiveScreen();

    // Call it when the view has changed by itself.
    void draw();
    // Call it when stdin is readable, or a signal has come.
    void take_keys();

private:
    TerminalView& view_;
    screen* terminal_;
    bool has_colors_ = false;
};

}  // namespace perfx
