// SPDX-License-Identifier: GPL-2.0
#include "base/privilege.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/file.h"

namespace perfx {

bool is_in_first_user_namespace() {
    // Only that one maps every id.
    const auto map = read_text("/proc/self/uid_map");
    return !map || map->ends_with(" 4294967295");
}

std::string as_root(std::string_view verb) {
    if (!is_in_first_user_namespace())
        return fmt::format("{} outside this user namespace, as the host's root", verb);
    return fmt::format(fmt::runtime(geteuid() == 0 ? "{} with all of root's capabilities, which a "
                                                     "container drops"
                                                   : "{} as root"),
                       verb);
}

}  // namespace perfx
