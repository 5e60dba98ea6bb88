// SPDX-License-Identifier: GPL-2.0
#include "recorder/record_prologue.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/version.h"
#include "live/host/cgroups.h"
#include "live/host/tracefs.h"
#include "live/host/workload.h"
#include "recorder/machine.h"
#include "symbols/running_kernel.h"

namespace perfx {
namespace {

std::vector<std::string> own_command_line() {
    const std::string all = read_text("/proc/self/cmdline").value_or("");
    std::vector<std::string> words;
    for (size_t at = 0; at < all.size(); at += words.back().size() + 1)
        words.emplace_back(&all[at]);
    return words;
}

}  // namespace

std::string describe_kernel(const KernelParts& layout, const MadeOrigin& origin) {
    const RunningKernel kernel;
    std::string records;
    const auto add = [&](const KernelParts::Part& part, uint64_t offset, const std::string& path,
                         BuildId id) {
        MmapRecord map{};
        map.pid = -1;
        map.start = part.start;
        map.size = part.size;
        map.offset = offset;
        map.build_id = std::move(id);
        map.protection = PROT_READ | PROT_EXEC;
        map.path = path;
        records += make_mmap(map, PERF_RECORD_MISC_KERNEL, origin);
    };
    // The name and the offset say where one symbol is, from which a reader gets KASLR's shift.
    add(layout.image, layout.image.start, "[kernel.kallsyms]" + layout.image.name,
        kernel.build_id());

    auto files = layout.modules.empty() ? std::map<std::string, std::string>() : module_files();
    for (const KernelParts::Part& module : layout.modules)
        add(module, 0, files.try_emplace(module.name, "[" + module.name + "]").first->second,
            kernel.module_build_id(module.name));
    for (const KernelParts::Part& program : layout.bpf_programs)
        records += make_ksymbol({program.start, static_cast<uint32_t>(program.size),
                                 PERF_RECORD_KSYMBOL_TYPE_BPF, 0, program.name},
                                origin);
    return records;
}

std::string describe_cgroups(const MadeOrigin& origin) {
    std::string records;
    for (const Cgroup& group : all_cgroups())
        records += make_cgroup({group.id, group.path}, origin);
    return records;
}

bool ProcessDescriber::describe(int pid, std::string& records) const {
    std::vector<int> threads = threads_of(pid);
    // A thread's fork names its process, which must be known by then.
    std::ranges::stable_sort(threads, {}, [&](int thread) { return thread != pid; });
    for (const int thread : threads) {
        if (const auto status = status_of(thread)) {
            const int parent = thread == pid ? status->parent : pid;
            records += make_fork({pid, parent, thread, parent, 0}, origin);
            records += make_comm({pid, thread, status->name, false}, origin);
        }
    }

    const ProcessMaps maps(pid);
    for (const bool code : {true, false}) {
        for (MmapRecord map : maps.all()) {
            if (((map.protection & PROT_EXEC) != 0) != code || (!code && !with_data))
                continue;
            const std::vector<MmapRecord> further = notice(map, maps);
            records += make_mmap(map, PERF_RECORD_MISC_USER, origin);
            for (const MmapRecord& each : further)
                records += make_mmap(each, PERF_RECORD_MISC_USER, origin);
        }
    }
    return !maps.was_denied();
}

Features describe_recording(const EventList& list, std::vector<RecordedEvent> events) {
    Features features = describe_machine(Pmus());
    features.perf_version = fmt::format("perfx {}", version());
    features.command_line = own_command_line();
    features.events = std::move(events);
    // A reader takes a group to be a run of events. A weak one may have been split.
    for (const EventGroup& group : list.groups) {
        const std::vector<size_t>& members = group.members;
        if (members.size() > 1 && !group.weak && members.back() - members[0] == members.size() - 1)
            features.groups.push_back(
                {"", static_cast<uint32_t>(members[0]), static_cast<uint32_t>(members.size())});
    }
    return features;
}

std::string describe_tracepoints(const EventList& list) {
    std::set<std::string> names;
    std::optional<Tracefs> tracefs;
    for (const Event& event : list.events) {
        if (event.attr.type != PERF_TYPE_TRACEPOINT || event.role != Event::Role::user)
            continue;
        if (!tracefs)
            tracefs.emplace();
        if (!event.tracepoint.empty()) {
            names.insert(event.tracepoint);
            continue;
        }
        // It was given by its number, as tracepoint/config=N/.
        for (const std::string& name : tracefs->matching("*", "*")) {
            if (tracefs->id(name) == event.attr.config)
                names.insert(name);
        }
    }
    return tracefs
               ? write_tracing_data(tracefs->files_for(names), static_cast<size_t>(getpagesize()))
               : "";
}

}  // namespace perfx
