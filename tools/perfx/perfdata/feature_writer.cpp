// SPDX-License-Identifier: GPL-2.0
#include "perfdata/feature_writer.h"

#include <algorithm>
#include <array>

#include "perfdata/record_maker.h"

namespace perfx {
namespace {

using Out = ByteWriter;
using F = const Features&;

// perf works out where the CPU topology ends from its own padding, not from the lengths.
Out& put_text(Out& out, std::string_view value) {
    return out.counted(value, 64);
}

void text_if_any(Out& out, std::string_view value) {
    if (!value.empty())
        put_text(out, value);
}

// Nothing at all for no items, which leaves a section out.
template <typename Items, typename Write>
void list_if_any(Out& out, const Items& items, const Write& write) {
    if (items.empty())
        return;
    out.u32(items.size());
    for (const auto& item : items)
        write(item);
}

void texts(Out& out, const std::vector<std::string>& values) {
    list_if_any(out, values, [&](const std::string& value) { put_text(out, value); });
}

void put_named_texts(Out& out, const NamedTexts& pairs) {
    list_if_any(out, pairs,
                [&](const auto& pair) { put_text(put_text(out, pair.first), pair.second); });
}

void write_events(Out& out, F features) {
    const size_t attr_size = shortest_attr_size(features.events);
    out.u32(features.events.size()).u32(attr_size);
    for (const RecordedEvent& event : features.events) {
        put_text(out.raw(write_attr(event.attr, attr_size)).u32(event.ids.size()), event.name);
        out.raw(text_of(std::as_bytes(std::span(event.ids))));
    }
}

void write_cpu_topology(Out& out, F features) {
    const auto& topology = features.cpu_topology;
    if (!topology || topology->sockets.empty() || topology->threads.empty())
        return;
    texts(out, topology->sockets);
    texts(out, topology->threads);
    for (const CpuTopology::Cpu& cpu : topology->cpus)
        out.put(cpu.core).put(cpu.socket);
    texts(out, topology->dies);
    for (size_t i = 0; !topology->dies.empty() && i < topology->cpus.size(); i++)
        out.put(topology->cpus[i].die.value_or(-1));
}

void write_caches(Out& out, F features) {
    if (!features.caches.empty())
        out.u32(1);
    list_if_any(out, features.caches, [&](const CpuCache& cache) {
        out.u32(cache.level).u32(cache.line_size).u32(cache.sets).u32(cache.ways);
        put_text(put_text(put_text(out, cache.type), cache.size), cache.cpus);
    });
}

void write_memory(Out& out, F features) {
    if (!features.memory)
        return;
    out.u64(1).u64(features.memory->block_size).u64(features.memory->nodes.size());
    for (const MemoryTopology::Node& node : features.memory->nodes) {
        const uint64_t bits = node.blocks.empty() ? 0 : node.blocks.back().second + 1;
        std::vector<uint64_t> words((bits + 63) / 64);
        for (const auto& [first, last] : node.blocks) {
            for (uint64_t block = first; block <= last; block++)
                words[block / 64] |= uint64_t{1} << block % 64;
        }
        out.u64(node.number).u64(bits).u64(bits).raw(text_of(std::as_bytes(std::span(words))));
    }
}

// The PMU that is named "cpu" has a section of its own.
void write_capabilities(Out& out, F features, bool of_cpu) {
    auto pmus = features.pmu_capabilities;
    std::erase_if(pmus, [&](const auto& pmu) {
        return (pmu.first == "cpu") != of_cpu || pmu.second.empty();
    });
    if (of_cpu && !pmus.empty()) {
        put_named_texts(out, pmus[0].second);
        return;
    }
    list_if_any(out, pmus, [&](const auto& pmu) {
        put_named_texts(out, pmu.second);
        put_text(out, pmu.first);
    });
}

struct FeatureWriter {
    uint64_t number;
    void (*write)(Out&, F);
};

// clang-format off
constexpr auto feature_writers = std::to_array<FeatureWriter>({
    {feature::build_ids, [](Out& out, F f) {
         for (const BuildIdRecord& entry : f.build_ids)
             out.raw(make_build_id(entry, 0));
     }},
    {feature::hostname, [](Out& out, F f) { put_text(out, f.hostname); }},
    {4, [](Out& out, F f) { text_if_any(out, f.os_release); }},
    {5, [](Out& out, F f) { text_if_any(out, f.perf_version); }},
    {6, [](Out& out, F f) { text_if_any(out, f.architecture); }},
    {7, [](Out& out, F f) { out.u32(f.cpus_available).u32(f.cpus_online); }},
    {8, [](Out& out, F f) { text_if_any(out, f.cpu_description); }},
    {9, [](Out& out, F f) { text_if_any(out, f.cpu_id); }},
    {10, [](Out& out, F f) { out.u64(f.total_memory_kb); }},
    {11, [](Out& out, F f) { texts(out, f.command_line); }},
    {12, write_events},
    {13, write_cpu_topology},
    {14, [](Out& out, F f) {
         list_if_any(out, f.numa_nodes, [&](const NumaNode& node) {
             put_text(out.u32(node.number).u64(node.total_kb).u64(node.free_kb), node.cpus);
         });
     }},
    {16, [](Out& out, F f) {
         list_if_any(out, f.pmu_types, [&](const auto& pmu) { put_text(out.u32(pmu.second), pmu.first); });
     }},
    {17, [](Out& out, F f) {
         list_if_any(out, f.groups, [&](const RecordedGroup& group) {
             put_text(out, group.name.empty() ? "{anon_group}" : group.name).u32(group.leader).u32(group.size);
         });
     }},
    {20, write_caches},
    {21, [](Out& out, F f) {
         if (f.sample_times)
             out.u64(f.sample_times->first).u64(f.sample_times->second);
     }},
    {22, write_memory},
    {23, [](Out& out, F f) {
         if (f.clock)
             out.u64(f.clock_resolution_ns);
     }},
    {27, [](Out& out, F f) {
         constexpr uint32_t zstd = 1;
         if (f.compression)
             out.u32(0).u32(zstd).u32(f.compression->level).u32(f.compression->ratio).u32(most_unpacked);
     }},
    {28, [](Out& out, F f) { write_capabilities(out, f, true); }},
    {29, [](Out& out, F f) {
         if (f.clock)
             out.u32(1).u32(f.clock->clock_id).u64(f.clock->wall_time).u64(f.clock->time);
     }},
    {30, [](Out& out, F f) { put_named_texts(out, f.hybrid_cpus); }},
    {31, [](Out& out, F f) { write_capabilities(out, f, false); }},
    {feature::extras, [](Out& out, F f) { out.raw(write_extras(f.extras)); }},
});
// clang-format on

}  // namespace

size_t shortest_attr_size(const std::vector<RecordedEvent>& events) {
    // These are the sizes that the kernel's ABI has had.
    constexpr std::array<size_t, 9> sizes = {64, 72, 80, 96, 104, 112, 120, 128, longest_attr_size};
    size_t used = 0;
    for (const RecordedEvent& event : events)
        used = std::max(used, write_attr(event.attr, longest_attr_size).find_last_not_of('\0') + 1);
    return *std::ranges::lower_bound(sizes, used);
}

std::string write_attr(Attr attr, size_t size) {
    static_assert(sizeof(attr) >= longest_attr_size);
    attr.size = static_cast<uint32_t>(size);
    return ByteWriter().put(attr).take().substr(0, size);
}

std::string write_trace_index() {
    return ByteWriter().u64(0).take();
}

Sections write_features(const Features& features) {
    Sections sections;
    for (const FeatureWriter& kind : feature_writers) {
        Out out;
        kind.write(out, features);
        if (out.size() > 0)
            sections[kind.number] = out.take();
    }
    return sections;
}

}  // namespace perfx
