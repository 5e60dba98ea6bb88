// SPDX-License-Identifier: GPL-2.0
#include "model/event_names.h"

#include <array>
#include <fmt/core.h>

#include "base/text.h"

namespace perfx {
namespace {

constexpr uint32_t hw = PERF_TYPE_HARDWARE;
constexpr uint32_t sw = PERF_TYPE_SOFTWARE;

constexpr auto generic = std::to_array<GenericEvent>({
    {"cycles", "cpu-cycles", hw, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", "", hw, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", "", hw, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", "", hw, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "branch-instructions", hw, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", "", hw, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", "", hw, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", "idle-cycles-frontend", hw, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", "idle-cycles-backend", hw, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", "", hw, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", "", sw, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", "", sw, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", "faults", sw, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", "", sw, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", "", sw, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", "cs", sw, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", sw, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", "", sw, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", "", sw, PERF_COUNT_SW_EMULATION_FAULTS},
    {"cgroup-switches", "", sw, PERF_COUNT_SW_CGROUP_SWITCHES},
    {"bpf-output", "", sw, PERF_COUNT_SW_BPF_OUTPUT},
    {"dummy", "", sw, PERF_COUNT_SW_DUMMY},
    {"duration_time", "", sw, PERF_COUNT_SW_DUMMY, ToolEvent::duration},
    {"user_time", "", sw, PERF_COUNT_SW_DUMMY, ToolEvent::user_time},
    {"system_time", "", sw, PERF_COUNT_SW_DUMMY, ToolEvent::system_time},
});

// Each list is in the order of the kernel's enum. The first spelling is the usual one.
constexpr std::array<std::string_view, PERF_COUNT_HW_CACHE_MAX> caches = {
    "L1-dcache L1-data l1-d l1d",
    "L1-icache L1-instruction l1-i l1i",
    "LLC L2",
    "dTLB Data-TLB d-tlb",
    "iTLB Instruction-TLB i-tlb",
    "branch branches bpu btb bpc",
    "node"};
constexpr std::array<std::string_view, PERF_COUNT_HW_CACHE_OP_MAX> operations = {
    "load loads read", "store stores write",
    "prefetch prefetches speculative-read speculative-load"};
constexpr std::array<std::string_view, PERF_COUNT_HW_CACHE_RESULT_MAX> results = {
    "refs reference ops access", "misses miss"};

bool cache_can(size_t cache, size_t operation) {
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

// Removes a spelling and its dash from the front of `rest`, and gives its index in `table`.
std::optional<size_t> take(std::string_view& rest, std::span<const std::string_view> table) {
    for (size_t i = 0; i < table.size(); i++) {
        for (const std::string_view word : split(table[i], " ")) {
            if (rest.size() > word.size() && rest[word.size()] == '-' &&
                equal_ignoring_case(rest.substr(0, word.size()), word)) {
                rest.remove_prefix(word.size() + 1);
                return i;
            }
        }
    }
    return std::nullopt;
}

std::optional<uint64_t> parse_cache_event(std::string_view name) {
    const std::string terminated = std::string(name) + "-";
    std::string_view rest = terminated;
    const auto cache = take(rest, caches);
    auto operation = take(rest, operations);
    const auto result = take(rest, results);
    if (!operation)
        operation = take(rest, operations);
    if (!cache || !rest.empty() || !cache_can(*cache, operation.value_or(0)))
        return std::nullopt;
    return *cache | operation.value_or(0) << 8 | result.value_or(0) << 16;
}

}  // namespace

std::span<const GenericEvent> generic_events() {
    return generic;
}

std::vector<std::string> cache_event_names() {
    std::vector<std::string> names;
    for (size_t cache = 0; cache < caches.size(); cache++) {
        for (size_t operation = 0; operation < operations.size(); operation++) {
            if (!cache_can(cache, operation))
                continue;
            const std::string_view prefix = split(caches[cache], " ")[0];
            const auto spellings = split(operations[operation], " ");
            names.push_back(fmt::format("{}-{}", prefix, spellings[1]));
            names.push_back(fmt::format("{}-{}-misses", prefix, spellings[0]));
        }
    }
    return names;
}

std::optional<GenericEvent> find_generic_event(std::string_view name) {
    for (const GenericEvent& event : generic) {
        if (name == event.name || (!name.empty() && name == event.other_name))
            return event;
    }
    if (const auto config = parse_cache_event(name))
        return GenericEvent{name, "", PERF_TYPE_HW_CACHE, *config};
    return std::nullopt;
}

std::optional<uint64_t> parse_raw_event(std::string_view name) {
    if (!name.starts_with('r'))
        return std::nullopt;
    return parse_unsigned(name.substr(name.starts_with("r0x") ? 3 : 1), 16);
}

}  // namespace perfx
