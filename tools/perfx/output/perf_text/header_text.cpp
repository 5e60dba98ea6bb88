// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/header_text.h"

#include <ctime>
#include <fmt/format.h>

#include "analysis/session/data_kind.h"
#include "analysis/session/event_labels.h"
#include "analysis/session/time_ranges.h"
#include "base/text.h"
#include "model/data_source.h"
#include "output/perf_text/attr_text.h"

namespace perfx {
namespace {

std::string local_time(time_t seconds, const char* format) {
    tm parts{};
    std::array<char, 64> text{};
    if (localtime_r(&seconds, &parts) != nullptr)
        strftime(text.data(), text.size(), format, &parts);
    return text.data();
}

std::string joined(const NamedTexts& texts, std::string_view equals) {
    std::string line;
    for (const auto& [name, value] : texts)
        line += fmt::format("{}{}{}{}", line.empty() ? "" : ", ", name, equals, value);
    return line;
}

class HeaderText {
public:
    HeaderText(const Recording& recording, bool in_full)
        : recording_(recording), f_(recording.features), in_full_(in_full) {}

    std::string build() {
        const Header& header = recording_.header;
        line("========");
        if (header.written != 0)
            line("captured on    : {}", local_time(header.written, "%a %b %e %T %Y"));
        line("header version : 1");
        if (!header.is_pipe) {
            line("data offset    : {}", header.data_offset);
            line("data size      : {}", header.data_size);
            line("feat offset    : {}", header.data_offset + header.data_size);
        }
        machine();
        events();
        cpu_topology();
        pmus_and_groups();
        caches_and_times();
        memory();
        clocks_and_capabilities();
        extras();
        std::string missing;
        for (uint64_t number = 1; number <= feature::last_of_linux_6_12; number++)
            missing += f_.present.contains(number) ? "" : feature_name(number) + " ";
        line("missing features: {}", missing);
        line("========");
        return text_ + "#\n";
    }

private:
    template <typename... Arguments>
    void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
        text_ +=
            "# " + printable(fmt::format(format, std::forward<Arguments>(arguments)...)) + "\n";
    }

    void if_known(std::string_view name, const std::string& value) {
        if (!value.empty() && value != "0")
            line("{} : {}", name, value);
    }

    bool wants_detail(bool is_there, std::string_view name) {
        if (is_there && !in_full_)
            line("{} info available, use -I to display", name);
        return is_there && in_full_;
    }

    void machine() {
        if_known("hostname", f_.hostname);
        if_known("os release", f_.os_release);
        if_known("perf version", f_.perf_version);
        if_known("arch", f_.architecture);
        if_known("nrcpus online", std::to_string(f_.cpus_online));
        if_known("nrcpus avail", std::to_string(f_.cpus_available));
        if_known("cpudesc", f_.cpu_description);
        if_known("cpuid", f_.cpu_id);
        if_known("total memory",
                 f_.total_memory_kb > 0 ? fmt::format("{} kB", f_.total_memory_kb) : "");
        if (!f_.command_line.empty())
            line("cmdline : {} ", fmt::join(f_.command_line, " "));
        for (const auto& [key, value] : f_.simpleperf_info)
            line("{} : {}", key, fmt::join(split(value, "\n"), "; "));
    }

    void events() {
        for (const RecordedEvent& event : recording_.events.recorded())
            line(
                "event : name = {}, , {}{}", label_of(event, f_),
                event.ids.empty() ? "" : fmt::format("id = {{ {} }}, ", fmt::join(event.ids, ", ")),
                joined(attr_fields(event.attr, f_), " = "));
    }

    void cpu_topology() {
        if (wants_detail(f_.cpu_topology.has_value(), "CPU_TOPOLOGY")) {
            const CpuTopology& topology = f_.cpu_topology.value();
            for (const std::string& cpus : topology.sockets)
                line("sibling sockets : {}", cpus);
            for (const std::string& cpus : topology.dies)
                line("sibling dies    : {}", cpus);
            for (const std::string& cpus : topology.threads)
                line("sibling threads : {}", cpus);
            for (const CpuTopology::Cpu& cpu : topology.cpus)
                line("CPU {}: Core ID {}, {}Socket ID {}", &cpu - topology.cpus.data(), cpu.core,
                     cpu.die ? fmt::format("Die ID {}, ", *cpu.die) : "", cpu.socket);
        }
        if (wants_detail(!f_.numa_nodes.empty(), "NUMA_TOPOLOGY")) {
            for (const NumaNode& node : f_.numa_nodes) {
                line("node{} meminfo  : total = {} kB, free = {} kB", node.number, node.total_kb,
                     node.free_kb);
                line("node{} cpu list : {}", node.number, node.cpus);
            }
        }
    }

    void pmus_and_groups() {
        if (f_.present.contains(feature::branch_stack))
            line("contains samples with branch stack");
        NamedTexts types;
        for (const auto& [name, type] : f_.pmu_types)
            types.emplace_back(name, std::to_string(type));
        if (!types.empty())
            line("pmu mappings: {}", joined(types, " = "));
        for (const std::string& group : grouped_event_names(recording_)) {
            if (group.ends_with('}'))
                line("group: {}", group);
        }
        if (f_.present.contains(feature::auxtrace))
            line("contains AUX area data (e.g. instruction trace)");
    }

    void caches_and_times() {
        if (wants_detail(!f_.caches.empty(), "CACHE")) {
            line("CPU cache info:");
            for (const CpuCache& cache : f_.caches)
                line(" L{} {:<15} {:>8} [{}]", cache.level, cache.type, cache.size, cache.cpus);
        }
        if (f_.sample_times) {
            const auto [first, last] = *f_.sample_times;
            line("time of first sample : {}", format_time(first, false));
            line("time of last sample : {}", format_time(last, false));
            line("sample duration : {:10.3f} ms", static_cast<double>(last - first) / 1e6);
        }
    }

    void memory() {
        if (!wants_detail(f_.memory.has_value(), "MEM_TOPOLOGY"))
            return;
        const MemoryTopology& memory = f_.memory.value();
        line("memory nodes (nr {}, block size {:#x}):", memory.nodes.size(), memory.block_size);
        for (const MemoryTopology::Node& node : memory.nodes) {
            uint64_t size = 0;
            std::vector<std::string> runs;
            for (const auto& [first, last] : node.blocks) {
                size += (last - first + 1) * memory.block_size;
                runs.push_back(first == last ? std::to_string(first)
                                             : fmt::format("{}-{}", first, last));
            }
            line(" {:3} [{}]: {}", node.number, size > 0 ? page_size_name(size) : "0B",
                 fmt::join(runs, ","));
        }
    }

    void clocks_and_capabilities() {
        if (f_.clock_resolution_ns > 0)
            line("clockid frequency: {} MHz", 1000 / f_.clock_resolution_ns);
        if (f_.compression)
            line("compressed : Zstd, level = {}, ratio = {}", f_.compression->level,
                 f_.compression->ratio);
        if (f_.clock) {
            const std::map<uint32_t, std::string_view> names = {
                {CLOCK_REALTIME, "realtime"},
                {CLOCK_MONOTONIC, "monotonic"},
                {CLOCK_MONOTONIC_RAW, "monotonic_raw"},
                {CLOCK_BOOTTIME, "boottime"},
                {CLOCK_TAI, "tai"}};
            const ClockReference& clock = *f_.clock;
            const auto name = names.contains(clock.clock_id) ? names.at(clock.clock_id) : "unknown";
            line("clockid: {} ({})", name, clock.clock_id);
            line("reference time: {} = {} (TOD) = {} ({})", wall_clock_text(clock.wall_time, false),
                 format_time(clock.wall_time, false), format_time(clock.time, true), name);
        }
        if (wants_detail(!f_.hybrid_cpus.empty(), "HYBRID_TOPOLOGY")) {
            line("hybrid cpu system:");
            for (const auto& [pmu, cpus] : f_.hybrid_cpus)
                line("{} cpu list : {}", pmu, cpus);
        }
        for (const auto& [pmu, capabilities] : f_.pmu_capabilities)
            line("{} pmu capabilities: {}", pmu,
                 capabilities.empty() ? "not available" : joined(capabilities, "="));
    }

    void extras() {
        if (!f_.present.contains(feature::extras))
            return;
        const Extras& extras = f_.extras;
        line("page size : {}", extras.page_size);
        if_known("irq method", extras.irq_method);
        NamedTexts irqs;
        for (const auto& [irq, name] : extras.irq_names)
            irqs.emplace_back(std::to_string(irq), name);
        if_known("irqs", joined(irqs, " = "));
        if (extras.own_samples > 0)
            line("own samples left out : {}", extras.own_samples);
        if (extras.uncut_chains > 0)
            line("uncut call chains : {}", extras.uncut_chains);
        if (extras.has_snapshot) {
            uint64_t pages = 0;
            for (const SharedMapping& mapping : extras.shared_mappings) {
                for (const SharedMapping::Run& run : mapping.runs)
                    pages += std::min(run.pages, UINT64_MAX - pages);
            }
            line("pagemap snapshot : shared mappings = {}, pages = {}, left out = {}",
                 extras.shared_mappings.size(), pages, extras.pages_left_out);
        }
        if (wants_detail(!extras.kernel_areas.empty(), "KERNEL_AREAS")) {
            for (const KernelArea& area : extras.kernel_areas)
                line("kernel area : {:#x}-{:#x} {}", area.start, area.start + area.size,
                     name_of(kind_of_area(area.kind)));
        }
    }

    const Recording& recording_;
    const Features& f_;
    const bool in_full_;
    std::string text_;
};

}  // namespace

std::string header_text(const Recording& recording, bool in_full) {
    return HeaderText(recording, in_full).build();
}

std::vector<std::string> grouped_event_names(const Recording& recording) {
    const auto events = recording.events.recorded();
    std::map<size_t, const RecordedGroup*> by_leader;
    for (const RecordedGroup& group : recording.features.groups)
        by_leader[group.leader] = &group;

    std::vector<std::string> items;
    for (size_t i = 0; i < events.size();) {
        const RecordedGroup* group = by_leader[i];
        const size_t size =
            group != nullptr ? std::clamp<size_t>(group->size, 1, events.size() - i) : 1;
        std::vector<std::string> names;
        for (const size_t end = i + size; i < end; i++)
            names.push_back(label_of(events[i], recording.features));
        items.push_back(group != nullptr && size > 1
                            ? fmt::format("{}{{{}}}", group->name, fmt::join(names, ","))
                            : names[0]);
    }
    return items;
}

std::string wall_clock_text(uint64_t nanoseconds, bool in_full) {
    const std::string time = format_time(nanoseconds, in_full);
    return local_time(static_cast<time_t>(nanoseconds / 1'000'000'000), "%F %T") +
           time.substr(time.find('.'));
}

}  // namespace perfx
