// SPDX-License-Identifier: GPL-2.0
#include "model/data_source.h"

#include <array>
#include <fmt/core.h>
#include <linux/perf_event.h>

namespace perfx {
namespace data_source {
namespace {

using Names = std::initializer_list<std::string_view>;

// The names of the set bits, from the lowest. A bit with an empty name is passed over.
std::string set_bits(uint64_t bits, Names names, std::string_view between = " or ") {
    std::string text;
    for (const std::string_view name : names) {
        if ((bits & 1) != 0 && !name.empty())
            text += fmt::format("{}{}", text.empty() ? "" : between, name);
        bits >>= 1;
    }
    return text;
}

std::string or_not_available(const std::string& text) {
    return text.empty() ? "N/A" : text;
}

}  // namespace

std::string operation(uint64_t source) {
    const uint64_t lowest = source & -source;
    const std::string name = set_bits(lowest, {"N/A", "LOAD", "STORE", "PFETCH", "EXEC"});
    return name.empty() ? "No" : name;
}

std::string level(uint64_t source) {
    constexpr auto numbered = std::to_array<std::string_view>(
        {"", "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL", "I/O",
         "Any cache", "LFB/MAB", "RAM", "PMEM", ""});
    constexpr auto hops =
        std::to_array<std::string_view>({"", "core, same node ", "node, same socket ",
                                         "socket, same board ", "board ", "", "", ""});
    const uint64_t bits = source >> PERF_MEM_LVL_SHIFT;
    const std::string_view outcome = (bits & PERF_MEM_LVL_HIT) != 0    ? " hit"
                                     : (bits & PERF_MEM_LVL_MISS) != 0 ? " miss"
                                                                       : "";
    // The number is the newer form, and wins where a PMU gives both.
    if (const auto name = numbered[source >> PERF_MEM_LVLNUM_SHIFT & 15]; !name.empty())
        return fmt::format("{}{}{}{}", (source >> PERF_MEM_REMOTE_SHIFT & 1) != 0 ? "Remote " : "",
                           hops[source >> PERF_MEM_HOPS_SHIFT & 7], name, outcome);
    const std::string names =
        set_bits(bits, {"", "", "", "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)",
                        "Remote RAM (2 hops)", "Remote Cache (1 hop)", "Remote Cache (2 hops)",
                        "I/O", "Uncached"});
    return names.empty() ? "N/A" : names + std::string(outcome);
}

std::string level_by_node(uint64_t source) {
    constexpr std::string_view remote = "Remote";
    std::string name = level(source);
    if ((source >> PERF_MEM_HOPS_SHIFT & 7) == PERF_MEM_HOPS_0 && name.starts_with(remote))
        name.replace(0, remote.size(), "Other");
    return name;
}

std::string snoop(uint64_t source) {
    const uint64_t bits =
        (source >> PERF_MEM_SNOOP_SHIFT & 31) | (source >> PERF_MEM_SNOOPX_SHIFT & 3) << 5;
    return or_not_available(set_bits(bits, {"N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"}));
}

std::string lock(uint64_t source) {
    const uint64_t bits = source >> PERF_MEM_LOCK_SHIFT;
    return (bits & PERF_MEM_LOCK_NA) != 0       ? "N/A"
           : (bits & PERF_MEM_LOCK_LOCKED) != 0 ? "Yes"
                                                : "No";
}

std::string tlb(uint64_t source) {
    const uint64_t bits = source >> PERF_MEM_TLB_SHIFT;
    return or_not_available(set_bits(bits, {"N/A", "", "", "L1", "L2", "Walker", "Fault"})) +
           set_bits(bits, {"", " hit", " miss"}, "");
}

std::string block(uint64_t source) {
    const uint64_t bits = source >> PERF_MEM_BLK_SHIFT;
    return or_not_available(
        (bits & PERF_MEM_BLK_NA) != 0 ? "" : set_bits(bits, {"", "Data", "Addr"}, " "));
}

}  // namespace data_source

std::string page_size_name(uint64_t size) {
    if (size == 0)
        return "N/A";
    std::string_view units = "BKMG";
    for (; size >= 2048 && units.size() > 1; size /= 1024)
        units.remove_prefix(1);
    return fmt::format("{}{}", size, units[0]);
}

}  // namespace perfx
