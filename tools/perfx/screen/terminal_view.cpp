// SPDX-License-Identifier: GPL-2.0
#include "screen/terminal_view.h"

#include <algorithm>
#include <cstdint>

#include "base/text_width.h"

namespace perfx {

long TerminalView::steps_of(int key, size_t page) {
    const long distance = key == up || key == down             ? 1
                          : key == page_up || key == page_down ? static_cast<long>(page)
                          : key == home || key == end          ? INT32_MAX
                                                               : 0;
    return key == up || key == page_up || key == home ? -distance : distance;
}

void TerminalView::type(int key, std::string& text) {
    constexpr size_t longest = 200;
    constexpr int control_u = 21;
    if (key == erase)
        text = clipped(text, std::max<size_t>(width_of(text), 1) - 1);
    else if (key == control_u)
        text.clear();
    else if (key >= ' ' && key < up && text.size() < longest)
        text += static_cast<char>(key);
}

}  // namespace perfx
