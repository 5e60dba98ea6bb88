// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"

namespace perfx {

// A build id in lower-case hexadecimal. Empty if there is none.
using BuildId = std::string;

inline BuildId build_id_from(Bytes bytes) {
    return hex_of(bytes);
}

// A recording keeps at most 20 bytes of an id, and old ones pad a shorter id with zeros.
inline bool same_build_id(std::string_view a, std::string_view b) {
    const auto significant = [](std::string_view id) {
        id = id.substr(0, 40);
        return id.substr(0, id.find_last_not_of('0') + 1);
    };
    return significant(a) == significant(b);
}

}  // namespace perfx
