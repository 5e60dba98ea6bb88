// SPDX-License-Identifier: GPL-2.0
#include "recorder/machine.h"

#include <fmt/core.h>
#include <memory>
#include <numa.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/ranges.h"
#include "base/text.h"
#include "live/host/sysfs.h"

namespace perfx {
namespace {

std::string system_file(std::string_view relative) {
    return read_text(sysfs_path(fmt::format("devices/system/{}", relative))).value_or("");
}

// What follows the colon on the first line of `text` that has `label` before it.
std::string_view value_of(std::string_view text, std::string_view label) {
    for (const std::string_view line : split(text, "\n")) {
        const size_t colon = line.find(':');
        if (colon != std::string_view::npos && trim(line.substr(0, colon)) == label)
            return trim(line.substr(colon + 1));
    }
    return {};
}

std::string midr_text(int cpu) {
    return system_file(fmt::format("cpu/cpu{}/regs/identification/midr_el1", cpu));
}

void describe_cpu_model(int first_cpu, Features& features) {
    const std::string all = read_text("/proc/cpuinfo").value_or("");
    const std::string_view info = std::string_view(all).substr(0, all.find("\n\n"));
    features.cpu_description = value_of(info, "model name");
    if (features.cpu_description.empty())
        features.cpu_description = value_of(info, "cpu");
    features.cpu_id =
        value_of(info, "cpu family").empty()
            ? midr_text(first_cpu)
            : fmt::format("{},{},{},{}", value_of(info, "vendor_id"), value_of(info, "cpu family"),
                          value_of(info, "model"), value_of(info, "stepping"));
}

CpuTopology cpu_topology(const std::set<int>& online, uint32_t present) {
    CpuTopology topology;
    topology.cpus.assign(present, {-1, -1, {}});
    for (const int cpu : online) {
        const auto file = [&](std::string_view name) {
            return system_file(fmt::format("cpu/cpu{}/topology/{}", cpu, name));
        };
        const auto id = [&](std::string_view name) {
            return static_cast<int>(parse_unsigned(file(name)).value_or(-1));
        };
        const auto add = [](std::vector<std::string>& lists, const std::string& list) {
            if (!list.empty() && std::ranges::count(lists, list) == 0)
                lists.push_back(list);
        };
        add(topology.sockets, file("core_siblings_list"));
        add(topology.threads, file("thread_siblings_list"));
        const int die = id("die_id");
        if (die >= 0)
            add(topology.dies, file("die_cpus_list"));
        topology.cpus.at(static_cast<size_t>(cpu)) = {id("core_id"), id("physical_package_id"),
                                                      die};
    }
    return topology;
}

std::vector<CpuCache> caches(const std::set<int>& online) {
    std::vector<CpuCache> all;
    std::set<std::pair<int, std::string>> seen;
    for (const int cpu : online) {
        for (int index = 0;; index++) {
            const auto file = [&](std::string_view name) {
                return system_file(fmt::format("cpu/cpu{}/cache/index{}/{}", cpu, index, name));
            };
            const auto number = [&](std::string_view name) {
                return static_cast<uint32_t>(parse_unsigned(file(name)).value_or(0));
            };
            const std::string sharers = file("shared_cpu_list");
            if (sharers.empty())
                break;
            if (seen.emplace(index, sharers).second)
                all.push_back({number("level"), number("coherency_line_size"),
                               number("number_of_sets"), number("ways_of_associativity"),
                               file("type"), file("size"), sharers});
        }
    }
    std::ranges::stable_sort(all, {}, &CpuCache::level);
    return all;
}

std::vector<NumaNode> numa_nodes(const std::set<int>& online) {
    std::vector<NumaNode> nodes;
    for (int node = 0; numa_available() >= 0 && node <= numa_max_node(); node++) {
        if (numa_bitmask_isbitset(numa_nodes_ptr, static_cast<unsigned>(node)) == 0)
            continue;
        const std::unique_ptr<bitmask, void (*)(bitmask*)> mask(numa_allocate_cpumask(),
                                                                numa_bitmask_free);
        long long free = 0;
        const long long total = numa_node_size64(node, &free);
        if (total < 0 || numa_node_to_cpus(node, mask.get()) != 0)
            continue;
        std::set<int> cpus = online;
        std::erase_if(cpus, [&](int cpu) {
            return numa_bitmask_isbitset(mask.get(), static_cast<unsigned>(cpu)) == 0;
        });
        nodes.push_back({static_cast<uint32_t>(node), static_cast<uint64_t>(total) >> 10,
                         static_cast<uint64_t>(free) >> 10, format_ranges(cpus)});
    }
    // To a kernel without NUMA, the machine is one node.
    if (nodes.empty())
        nodes.push_back(
            {0, memory_figure_kb("MemTotal"), memory_figure_kb("MemFree"), format_ranges(online)});
    return nodes;
}

// The first and last of each run of blocks.
using Runs = decltype(MemoryTopology::Node::blocks);
using BlocksByNode = std::map<uint64_t, Runs>;

void append_run(uint64_t first, uint64_t last, Runs& runs) {
    if (runs.empty() || runs.back().second + 1 != first)
        runs.emplace_back(first, last);
    runs.back().second = last;
}

BlocksByNode listed_blocks(const std::vector<NumaNode>& nodes) {
    BlocksByNode blocks;
    for (const NumaNode& node : nodes) {
        std::set<uint64_t> own;
        for (const std::string& name :
             list_directory(sysfs_path(fmt::format("devices/system/node/node{}", node.number)))) {
            if (const auto block =
                    name.starts_with("memory") ? parse_unsigned(name.substr(6)) : std::nullopt)
                own.insert(*block);
        }
        for (const uint64_t block : own)
            append_run(block, block, blocks[node.number]);
    }
    return blocks;
}

// Without memory hotplug sysfs has no blocks, but each zone says which pages it spans. Where the
// spans of two nodes overlap, a block is left to neither.
BlocksByNode spanned_blocks(uint64_t block_size) {
    const std::string zones = read_text("/proc/zoneinfo").value_or("");
    const uint64_t pages = block_size / static_cast<uint64_t>(getpagesize());
    // By block and node, how many more zones begin there than have just ended. A span is never
    // spelt out, as it can be mostly a gap in the addresses.
    std::map<uint64_t, std::map<uint64_t, int>> changes;
    uint64_t node = 0, spanned = 0;
    for (const std::string_view line : split(zones, "\n")) {
        const auto words = split(line, " ,");
        const uint64_t value = words.size() > 1 ? parse_unsigned(words[1]).value_or(0) : 0;
        if (line.starts_with("Node ")) {
            node = value;
        } else if (line.starts_with("spanned ")) {
            spanned = value;
        } else if (line.starts_with("start_pfn:") && value + spanned > value) {
            changes[value / pages][node]++;
            changes[(value + spanned - 1) / pages + 1][node]--;
        }
    }
    BlocksByNode blocks;
    std::map<uint64_t, int> open_zones;
    uint64_t first = 0;
    for (const auto& [block, by_node] : changes) {
        if (open_zones.size() == 1)
            append_run(first, block - 1, blocks[open_zones.begin()->first]);
        first = block;
        for (const auto& [owner, change] : by_node) {
            if ((open_zones[owner] += change) == 0)
                open_zones.erase(owner);
        }
    }
    return blocks;
}

void describe_pmus(const Pmus& pmus, Features& features) {
    for (const Pmu& pmu : pmus.all()) {
        features.pmu_types.emplace_back(pmu.name, pmu.type);
        NamedTexts capabilities;
        for (const std::string& name : list_directory(pmu.path + "/caps"))
            capabilities.emplace_back(
                name, read_text(fmt::format("{}/caps/{}", pmu.path, name)).value_or(""));
        features.pmu_capabilities.emplace_back(pmu.name, std::move(capabilities));
        if (pmu.core && pmu.cpus && pmus.cores().size() > 1)
            features.hybrid_cpus.emplace_back(pmu.name, format_ranges(*pmu.cpus));
    }
}

}  // namespace

std::optional<MemoryTopology> memory_topology(const std::vector<NumaNode>& nodes) {
    MemoryTopology memory{parse_unsigned(system_file("memory/block_size_bytes"), 16).value_or(0),
                          {}};
    BlocksByNode blocks = listed_blocks(nodes);
    if ((memory.block_size == 0 || blocks.empty()) && nodes.size() > 1) {
        memory.block_size = 16 << 20;
        blocks = spanned_blocks(memory.block_size);
    }
    memory.nodes.reserve(blocks.size());
    for (const auto& [number, runs] : blocks)
        memory.nodes.push_back({number, runs});
    if (memory.block_size == 0 || memory.nodes.empty())
        return std::nullopt;
    return memory;
}

Features describe_machine(const Pmus& pmus) {
    Features features;
    utsname names{};
    uname(&names);
    features.hostname = names.nodename;
    features.os_release = names.release;
    features.architecture = names.machine;
    features.total_memory_kb = memory_figure_kb("MemTotal");
    features.extras.page_size = static_cast<uint32_t>(getpagesize());

    const std::set<int> online = online_cpus();
    std::set<int> present = parse_ranges(system_file("cpu/present")).value_or(online);
    present.insert(online.begin(), online.end());
    features.cpus_online = static_cast<uint32_t>(online.size());
    features.cpus_available = static_cast<uint32_t>(*present.rbegin()) + 1;
    describe_cpu_model(*online.begin(), features);
    features.cpu_topology = cpu_topology(online, features.cpus_available);
    features.caches = caches(online);
    features.numa_nodes = numa_nodes(online);
    features.memory = memory_topology(features.numa_nodes);
    describe_pmus(pmus, features);
    return features;
}

std::map<uint32_t, uint64_t> read_midrs() {
    std::map<uint32_t, uint64_t> midrs;
    for (const int cpu : online_cpus()) {
        if (const auto midr = parse_decimal_or_hex(midr_text(cpu)))
            midrs[static_cast<uint32_t>(cpu)] = *midr;
    }
    return midrs;
}

void describe_clock(clockid_t clock, Features& features) {
    timespec resolution{};
    clock_getres(clock, &resolution);
    features.clock_resolution_ns = nanoseconds_of(resolution);
    features.clock = {static_cast<uint32_t>(clock), nanoseconds_now(CLOCK_REALTIME),
                      nanoseconds_now(clock)};
}

uint64_t memory_figure_kb(std::string_view name) {
    const std::string figures = read_text("/proc/meminfo").value_or("");
    const std::string_view value = value_of(figures, name);
    return parse_unsigned(value.substr(0, value.find(' '))).value_or(0);
}

}  // namespace perfx
