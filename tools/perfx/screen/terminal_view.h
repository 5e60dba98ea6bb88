// SPDX-License-Identifier: GPL-2.0
// What LiveScreen puts on the terminal: lines of text that keys change. A view knows no terminal.
#pragma once

#include <string>
#include <vector>

namespace perfx {

struct ScreenLine {
    enum class Look { plain, title, heading, selected, note };

    std::string text;
    Look look = Look::plain;
    // The line starts with this share in percent, which is that many characters wide.
    double share = 0;
    size_t share_width = 0;
};

class TerminalView {
public:
    // Beside the characters.
    enum Key {
        escape = 27,
        up = 0x100,
        down,
        left,
        right,
        page_up,
        page_down,
        home,
        end,
        erase,
        back_tab
    };

    virtual ~TerminalView() = default;

    virtual void press(int key) = 0;
    // No line is wider, and there are no more, than that.
    virtual std::vector<ScreenLine> draw(size_t width, size_t height) = 0;

protected:
    // How many lines a key moves by, or 0 if it is no such key.
    static long steps_of(int key, size_t page);
    // Adds a character to what the user is typing, or takes one or all away.
    static void type(int key, std::string& text);
};

}  // namespace perfx
