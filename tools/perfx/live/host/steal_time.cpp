// SPDX-License-Identifier: GPL-2.0
#include "live/host/steal_time.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

namespace perfx {

uint64_t steal_time(const std::set<int>& cpus) {
    return steal_ticks(read_text("/proc/stat").value_or(""), cpus) *
           static_cast<uint64_t>(1'000'000'000 / sysconf(_SC_CLK_TCK));
}

uint64_t steal_ticks(std::string_view proc_stat, const std::set<int>& cpus) {
    constexpr size_t steal_column = 8;
    uint64_t ticks = 0;
    for (const std::string_view line : split(proc_stat, "\n")) {
        if (!line.starts_with("cpu"))
            break;
        const auto words = split(line, " ");
        const auto cpu = parse_unsigned(words[0].substr(3));
        if (cpu && cpus.contains(static_cast<int>(*cpu)) && words.size() > steal_column)
            ticks += parse_unsigned(words[steal_column]).value_or(0);
    }
    return ticks;
}

}  // namespace perfx
