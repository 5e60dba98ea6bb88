// SPDX-License-Identifier: GPL-2.0
#include "perfdata/features.h"

#include <array>
#include <fmt/core.h>

#include "perfdata/bounds.h"
#include "perfdata/header.h"

namespace perfx {
namespace {

using In = ByteReader;

uint32_t u32(In& in) {
    return in.read<uint32_t>();
}

uint64_t u64(In& in) {
    return in.read<uint64_t>();
}

std::string text(In& in) {
    return std::string(text_before_nul(in.take(u32(in))));
}

// No room is set aside for `count`: a false one runs out of bytes first.
template <typename Read>
auto list_of(In& in, uint64_t count, const Read& read) {
    std::vector<decltype(read(in))> items;
    // A list of ids is no larger in memory than in the file.
    constexpr bool is_of_numbers = std::is_integral_v<decltype(read(in))>;
    while (items.size() < count)
        (is_of_numbers ? items : with_room(items)).push_back(read(in));
    return items;
}

template <typename Read>
auto list_of(In& in, const Read& read) {
    return list_of(in, u32(in), read);
}

NamedTexts named_texts(In& section) {
    return list_of(section, [](In& in) { return NamedTexts::value_type{text(in), text(in)}; });
}

void expect_version_1(uint64_t version) {
    if (version != 1)
        throw Error(fmt::format("it has the unknown version {}", version));
}

void read_build_ids(In& in, Features& features) {
    std::vector<BuildIdRecord> ids;
    while (in.rest().size() >= record_header_size) {
        const Record entry = record_at(in.rest(), in.swapped());
        if (!entry.is_whole())
            throw Error(fmt::format("an entry has the impossible size {}", entry.size));
        with_room(ids).push_back(read_build_id(entry));
        in.take(entry.size);
    }
    features.build_ids = std::move(ids);
}

void read_events(In& section, Features& features) {
    const uint32_t count = u32(section), attr_size = u32(section);
    if (count > max_events)
        throw Error(fmt::format("it has more events than the limit of {}", max_events));
    features.events = list_of(section, count, [&](In& in) {
        RecordedEvent event;
        event.attr = read_attr(in.take(attr_size), in.swapped());
        const uint32_t ids = u32(in);
        event.name = text(in);
        event.ids = list_of(in, ids, u64);
        return event;
    });
}

// It grew twice, and a pipe may pad it.
void read_cpu_topology(In& section, Features& features) {
    CpuTopology topology;
    topology.sockets = list_of(section, text);
    topology.threads = list_of(section, text);
    if (section.rest().size() / 8 >= features.cpus_available)
        topology.cpus = list_of(section, features.cpus_available, [](In& in) {
            return CpuTopology::Cpu{in.read<int32_t>(), in.read<int32_t>(), {}};
        });
    if (!topology.cpus.empty() && section.rest().size() >= 8)
        topology.dies = list_of(section, text);
    if (!topology.dies.empty()) {
        for (CpuTopology::Cpu& cpu : topology.cpus)
            cpu.die = section.read<int32_t>();
    }
    features.cpu_topology = std::move(topology);
}

void read_caches(In& section, Features& features) {
    expect_version_1(u32(section));
    features.caches = list_of(section, [](In& in) {
        return CpuCache{u32(in), u32(in), u32(in), u32(in), text(in), text(in), text(in)};
    });
}

MemoryTopology::Node read_memory_node(In& in) {
    MemoryTopology::Node node{u64(in), {}};
    u64(in);
    const uint64_t bits = u64(in);
    uint64_t word = 0;
    for (uint64_t block = 0; block < bits; block++, word >>= 1) {
        if (block % 64 == 0)
            word = u64(in);
        if ((word & 1) == 0)
            continue;
        if (node.blocks.empty() || node.blocks.back().second + 1 != block)
            with_room(node.blocks).emplace_back(block, block);
        node.blocks.back().second = block;
    }
    return node;
}

void read_groups(In& section, Features& features) {
    features.groups = list_of(section, [](In& in) {
        const std::string name = text(in);
        return RecordedGroup{name == "{anon_group}" ? "" : name, u32(in), u32(in)};
    });
}

void read_pmu_types(In& section, Features& features) {
    features.pmu_types = list_of(section, [](In& in) {
        const uint32_t type = u32(in);
        return std::pair(text(in), type);
    });
}

void read_pmu_capabilities(In& in, Features& features) {
    for (uint32_t left = u32(in); left > 0; left--) {
        NamedTexts capabilities = named_texts(in);
        with_room(features.pmu_capabilities).emplace_back(text(in), std::move(capabilities));
    }
}

void read_simpleperf_info(In& in, Features& features) {
    while (!in.rest().empty()) {
        const std::string_view key = in.text_to_nul();
        with_room(features.simpleperf_info).emplace_back(key, in.text_to_nul());
    }
}

struct Kind {
    uint64_t number;
    std::string_view name;
    // Null if it is known and of no use to us.
    void (*read)(In&, Features&) = nullptr;
};

// clang-format off
constexpr auto kinds = std::to_array<Kind>({
    {1, "TRACING_DATA", [](In& in, Features& f) { f.tracing = read_tracing_data(in.rest()); }},
    {2, "BUILD_ID", read_build_ids},
    {3, "HOSTNAME", [](In& in, Features& f) { f.hostname = text(in); }},
    {4, "OSRELEASE", [](In& in, Features& f) { f.os_release = text(in); }},
    {5, "VERSION", [](In& in, Features& f) { f.perf_version = text(in); }},
    {6, "ARCH", [](In& in, Features& f) { f.architecture = text(in); }},
    {7, "NRCPUS", [](In& in, Features& f) { f.cpus_available = u32(in); f.cpus_online = u32(in); }},
    {8, "CPUDESC", [](In& in, Features& f) { f.cpu_description = text(in); }},
    {9, "CPUID", [](In& in, Features& f) { f.cpu_id = text(in); }},
    {10, "TOTAL_MEM", [](In& in, Features& f) { f.total_memory_kb = u64(in); }},
    {11, "CMDLINE", [](In& in, Features& f) { f.command_line = list_of(in, text); }},
    {12, "EVENT_DESC", read_events},
    {13, "CPU_TOPOLOGY", read_cpu_topology},
    {14, "NUMA_TOPOLOGY", [](In& section, Features& f) {
         f.numa_nodes = list_of(section, [](In& in) {
             return NumaNode{u32(in), u64(in), u64(in), text(in)};
         });
     }},
    {15, "BRANCH_STACK"},
    {16, "PMU_MAPPINGS", read_pmu_types},
    {17, "GROUP_DESC", read_groups},
    {18, "AUXTRACE"},
    {19, "STAT"},
    {20, "CACHE", read_caches},
    {21, "SAMPLE_TIME", [](In& in, Features& f) { f.sample_times = {u64(in), u64(in)}; }},
    {22, "MEM_TOPOLOGY", [](In& in, Features& f) {
         expect_version_1(u64(in));
         f.memory = MemoryTopology{u64(in), list_of(in, u64(in), read_memory_node)};
     }},
    {23, "CLOCKID", [](In& in, Features& f) { f.clock_resolution_ns = u64(in); }},
    {24, "DIR_FORMAT"},
    {25, "BPF_PROG_INFO"},
    {26, "BPF_BTF"},
    {27, "COMPRESSED", [](In& in, Features& f) {
         in.take(2 * sizeof(uint32_t));  // version and algorithm
         f.compression = Compression{u32(in), u32(in)};
     }},
    {28, "CPU_PMU_CAPS", [](In& in, Features& f) {
         f.pmu_capabilities.emplace_back("cpu", named_texts(in));
     }},
    {29, "CLOCK_DATA", [](In& in, Features& f) {
         expect_version_1(u32(in));
         f.clock = ClockReference{u32(in), u64(in), u64(in)};
     }},
    {30, "HYBRID_TOPOLOGY", [](In& in, Features& f) { f.hybrid_cpus = named_texts(in); }},
    {31, "PMU_CAPS", read_pmu_capabilities},
    {32, "CPU_DOMAIN_INFO"},
    {33, "E_MACHINE"},
    {34, "CLN_SIZE"},
    {128, "SIMPLEPERF_FILE", [](In& in, Features& f) {
         f.simpleperf_files = read_simpleperf_files(in);
     }},
    {129, "SIMPLEPERF_META_INFO", read_simpleperf_info},
    {130, "SIMPLEPERF_DEBUG_UNWIND"},
    {131, "SIMPLEPERF_DEBUG_UNWIND_FILE"},
    {132, "SIMPLEPERF_FILE2", [](In& in, Features& f) {
         f.simpleperf_files = read_simpleperf_files2(in);
     }},
    {200, "PERFX", [](In& in, Features& f) { f.extras = read_extras(in); }},
});
// clang-format on

const Kind* kind_of(uint64_t number) {
    const auto* found = std::ranges::find(kinds, number, &Kind::number);
    return found == kinds.end() ? nullptr : found;
}

}  // namespace

std::string feature_name(uint64_t number) {
    const Kind* kind = kind_of(number);
    return kind != nullptr ? std::string(kind->name) : std::to_string(number);
}

bool is_read(uint64_t number) {
    const Kind* kind = kind_of(number);
    return kind != nullptr && kind->read != nullptr;
}

Features parse_features(const std::map<uint64_t, std::string>& sections, bool swapped,
                        Losses& losses) {
    Features features;
    for (const auto& [number, bytes] : sections) {
        const Kind* kind = kind_of(number);
        if (kind == nullptr || (number == feature::extras && !starts_as_extras(bytes_of(bytes)))) {
            losses.add(
                Loss::unknown_features, 1,
                fmt::format("header section {} is of an unknown kind, and was skipped", number));
            continue;
        }
        try {
            // A recorder with nothing to put in a section may leave it empty.
            In in(bytes_of(bytes), swapped);
            if (kind->read != nullptr && !bytes.empty())
                kind->read(in, features);
            features.present.insert(number);
        } catch (const Error& error) {
            losses.add(Loss::damaged_sections, 1,
                       fmt::format("the header's {} section is damaged, and was ignored: {}",
                                   kind->name, error.what()));
        }
    }
    if (features.extras.unknown_parts > 0)
        losses.add(Loss::unknown_features, features.extras.unknown_parts,
                   "parts of the PERFX section are from a later perfx, and were skipped");
    if (!features.extras.finished)
        losses.add(Loss::unfinished_recordings, 1,
                   "the recording is partial: it was cut short, or its recorder was killed, ran "
                   "out of room or is still running");
    return features;
}

}  // namespace perfx
