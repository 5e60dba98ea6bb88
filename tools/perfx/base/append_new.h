// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace perfx {

// Appends those of `more` whose key `list` lacks. It is for short lists, such as of notes.
template <typename T, typename Key = std::identity>
void append_new(std::vector<T>& list, std::vector<T> more, Key key = {}) {
    for (T& item : more) {
        if (std::ranges::count(list, std::invoke(key, item), key) == 0)
            list.push_back(std::move(item));
    }
}

}  // namespace perfx
