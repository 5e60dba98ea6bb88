// SPDX-License-Identifier: GPL-2.0
// A ScreenView on the terminal of stdin and stdout, which is as it was once this is gone.
#pragma once

#include "screen/screen_view.h"

struct screen;

namespace perfx {

class LiveScreen {
public:
    // Throws if ncurses does not know the terminal.
    explicit LiveScreen(RowChoice choice);
    LiveScreen(const LiveScreen&) = delete;
    LiveScreen& operator=(const LiveScreen&) = delete;
    ~LiveScreen();

    void show(LiveTable live);
    // Call it when stdin is readable, or a signal has come.
    void take_keys();
    bool wants_to_quit() const { return view_.wants_to_quit(); }

private:
    void draw();

    ScreenView view_;
    screen* terminal_;
};

}  // namespace perfx
