// SPDX-License-Identifier: GPL-2.0
#include "model/event.h"

#include <fmt/core.h>

namespace perfx {

std::string describe(const Attr& attr) {
    std::string text = fmt::format("  {:<16} {}\n", "type", attr.type);
    const auto add = [&](const char* name, uint64_t value) {
        if (value != 0)
            text += fmt::format(fmt::runtime(value > 9 ? "  {:<16} {:#x}\n" : "  {:<16} {}\n"),
                                name, value);
    };
#define FIELD(name) add(#name, attr.name)
    FIELD(config);
    FIELD(config1);
    FIELD(config2);
    FIELD(config3);
    FIELD(bp_type);
    FIELD(pinned);
    FIELD(exclusive);
    FIELD(exclude_user);
    FIELD(exclude_kernel);
    FIELD(exclude_hv);
    FIELD(exclude_idle);
    FIELD(exclude_host);
    FIELD(exclude_guest);
    FIELD(precise_ip);
    FIELD(freq);
    FIELD(sample_period);
    FIELD(sample_type);
    FIELD(sample_max_stack);
    FIELD(mmap_data);
    FIELD(build_id);
    FIELD(context_switch);
    FIELD(use_clockid);
#undef FIELD
    return text;
}

}  // namespace perfx
