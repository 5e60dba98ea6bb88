// SPDX-License-Identifier: GPL-2.0
// The optional sections of the header, which describe the machine and the recording.
#pragma once

#include <map>
#include <set>

#include "model/losses.h"
#include "perfdata/events.h"
#include "perfdata/extras.h"
#include "perfdata/records.h"
#include "perfdata/simpleperf.h"
#include "perfdata/tracing_data.h"

namespace perfx {

namespace feature {
inline constexpr uint64_t tracing_data = 1;
inline constexpr uint64_t build_ids = 2;
inline constexpr uint64_t hostname = 3;
inline constexpr uint64_t branch_stack = 15;
inline constexpr uint64_t auxtrace = 18;
// In a pipe. Every feature that can be empty has a lower number.
inline constexpr uint64_t first_end_marker = 21;
inline constexpr uint64_t dir_format = 24;
inline constexpr uint64_t last_of_linux_6_12 = 31;
inline constexpr uint64_t extras = 200;
}  // namespace feature

struct CpuTopology {
    struct Cpu {
        int core;
        int socket;
        std::optional<int> die;
    };
    // Lists of CPUs.
    std::vector<std::string> sockets, dies, threads;
    std::vector<Cpu> cpus;
};

struct NumaNode {
    uint32_t number;
    uint64_t total_kb;
    uint64_t free_kb;
    std::string cpus;
};

struct CpuCache {
    uint32_t level, line_size, sets, ways;
    std::string type, size, cpus;
};

struct MemoryTopology {
    struct Node {
        uint64_t number;
        // The first and last of each run of blocks.
        std::vector<std::pair<uint64_t, uint64_t>> blocks;
    };
    uint64_t block_size;
    std::vector<Node> nodes;
};

struct RecordedGroup {
    // Empty if it has none.
    std::string name;
    uint32_t leader;
    uint32_t size;
};

// One instant on both the samples' clock and the wall clock.
struct ClockReference {
    uint32_t clock_id;
    uint64_t wall_time;
    uint64_t time;
};

struct Compression {
    uint32_t level;
    uint32_t ratio;
};

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

// What a recording lacks is empty here. Nothing is ever filled in from this machine.
struct Features {
    // The numbers of those that are there and intact.
    std::set<uint64_t> present;

    std::string hostname, os_release, perf_version, architecture, cpu_description, cpu_id;
    uint32_t cpus_online = 0;
    uint32_t cpus_available = 0;
    uint64_t total_memory_kb = 0;
    std::vector<std::string> command_line;
    std::vector<BuildIdRecord> build_ids;
    // A second copy of the attrs, with the names.
    std::vector<RecordedEvent> events;
    std::vector<RecordedGroup> groups;
    TracingData tracing;

    std::optional<CpuTopology> cpu_topology;
    std::vector<NumaNode> numa_nodes;
    std::vector<CpuCache> caches;
    std::optional<MemoryTopology> memory;
    // Each PMU's name and its CPUs.
    NamedTexts hybrid_cpus;
    std::vector<std::pair<std::string, uint32_t>> pmu_types;
    std::vector<std::pair<std::string, NamedTexts>> pmu_capabilities;

    std::optional<std::pair<uint64_t, uint64_t>> sample_times;
    uint64_t clock_resolution_ns = 0;
    std::optional<ClockReference> clock;
    std::optional<Compression> compression;

    // With its defaults, unless perfx wrote the recording.
    Extras extras;

    NamedTexts simpleperf_info;
    std::vector<SimpleperfFile> simpleperf_files;
    std::string simpleperf_kallsyms;
};

// As perf spells it, or its number.
std::string feature_name(uint64_t number);
// Whether anything here looks at its content.
bool is_read(uint64_t number);

// A section that is damaged or unknown is left out, and counted.
Features parse_features(const std::map<uint64_t, std::string>& sections, bool swapped,
                        Losses& losses);

}  // namespace perfx
