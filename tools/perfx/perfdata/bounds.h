// SPDX-License-Identifier: GPL-2.0
// Limits on what takes far more memory than the bytes that it is read from.
#pragma once

#include <fmt/core.h>
#include <string_view>

#include "base/error.h"

namespace perfx {

inline constexpr size_t max_list_entries = size_t{1} << 21;
inline constexpr size_t max_name_size = size_t{16} << 10;

// An entry of a few zero bytes can become several strings.
template <typename List>
List& with_room(List& list) {
    if (list.size() >= max_list_entries)
        throw Error(fmt::format("it has a list past the limit of {} entries", max_list_entries));
    return list;
}

// A name is stored once, and then shown for each sample or frame.
inline std::string_view clipped(std::string_view name) {
    return name.substr(0, max_name_size);
}

}  // namespace perfx
