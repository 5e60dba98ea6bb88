// SPDX-License-Identifier: GPL-2.0
// The part of the Recorder that tells a file what is running, and follows how that changes.
#include <fmt/core.h>
#include <sys/mman.h>

#include "base/privilege.h"
#include "base/proc_pids.h"
#include "base/text.h"
#include "live/host/processes.h"
#include "live/host/workload.h"
#include "recorder/machine.h"
#include "recorder/record_prologue.h"
#include "recorder/recorder.h"
#include "spe/erase.h"

namespace perfx {
namespace {

// Each module's name and address, without the count of its users.
std::vector<std::string> loaded_modules() {
    const std::string text = read_text("/proc/modules").value_or("");
    std::vector<std::string> modules;
    for (const std::string_view line : split(text, "\n"))
        modules.push_back(fmt::format("{}{}", line.substr(0, line.find(' ')),
                                      line.substr(std::min(line.find(" 0x"), line.size()))));
    return modules;
}

}  // namespace

std::string Recorder::describe_the_system() {
    const MadeOrigin origin = {collector_.events()[0].attr.sample_type};
    const std::string cgroups =
        any_samples(setup_.list, PERF_SAMPLE_CGROUP) ? describe_cgroups(origin) : "";
    KernelDescription now = {{}, loaded_modules(), tally().kernel_code_changes};
    if (!kernel_.records.empty() && now.modules == kernel_.modules &&
        now.code_changes == kernel_.code_changes)
        return kernel_.records + cgroups;

    const bool with_data = any_samples(setup_.list, PERF_SAMPLE_ADDR);
    const bool is_sampled = std::ranges::any_of(
        setup_.list.events, [](const Event& event) { return event.attr.exclude_kernel == 0; });
    // Reading kallsyms takes longer than all the rest of the start.
    std::string kallsyms = is_sampled ? read_text("/proc/kallsyms").value_or("") : "";
    const KernelParts layout = is_sampled ? KernelParts::now(kallsyms) : KernelParts();
    if (setup_.refiner)
        setup_.refiner->set_symbols(std::move(kallsyms));
    if (is_sampled && layout.image.start == 0)
        warnings_.emplace_back(
            "the kernel hides its addresses, so its functions will have no names",
            as_root() + ", with the sysctl kernel.kptr_restrict below 2");
    features_.extras.names.kernel_landmarks = layout.landmarks;
    if (is_sampled && with_data)
        features_.extras.kernel_areas = kernel_areas(layout);
    now.records = describe_kernel(layout, origin);
    kernel_ = std::move(now);
    return kernel_.records + cgroups;
}

std::set<int> Recorder::watched_processes() {
    if (!config_.watches_cpus()) {
        std::erase_if(followed_, std::not_fn(is_process_alive));
        return followed_;
    }
    const std::vector<int> all = all_processes();
    return {all.begin(), all.end()};
}

void Recorder::describe_the_target() {
    if (config_.watches_workload()) {
        followed_ = {workload_};
        // Until the kernel reports its new name. It is perf's, which scripts may look for.
        records_ += make_comm({workload_, workload_, "perf-exec", false},
                              {collector_.events()[0].attr.sample_type});
        return;
    }
    for (const auto& ids : {config_.processes, config_.threads,
                            config_.user ? processes_of_user(*config_.user) : std::vector<int>()}) {
        for (const int id : ids)
            followed_.insert(process_of(id).value_or(id));
    }
    std::set<int> pids = watched_processes();
    records_ += describe_processes(*part_, pids);
}

// Leaves in `pids` those that still had their mappings.
std::string Recorder::describe_processes(RecordPart& part, std::set<int>& pids) {
    std::set<int> described, denied;
    const ProcessDescriber describer = {{collector_.events()[0].attr.sample_type},
                                        any_samples(setup_.list, PERF_SAMPLE_ADDR),
                                        [&](MmapRecord& map, const ProcessMaps& maps) {
                                            described.insert(map.pid);
                                            return notice_mapping(part, map, 0, &maps);
                                        }};
    std::string records;
    if (config_.watches_cpus() && !is_in_first_pid_namespace())
        records += make_comm({0, 0, "idle-or-outside", false}, describer.origin);
    for (const int pid : pids) {
        if (!describer.describe(pid, records))
            denied.insert(pid);
    }
    pids = std::move(described);
    if (!denied.empty())
        warnings_.emplace_back(
            fmt::format(
                "the mappings of process {}{} may not be read, so that code will have no names",
                *denied.begin(),
                denied.size() > 1 ? fmt::format(" and {} more", denied.size() - 1) : ""),
            geteuid() != 0 || !is_in_first_user_namespace()
                ? as_root()
                : "that takes CAP_SYS_PTRACE, and a security policy that allows it");
    return records;
}

// A process can fork and exit before it is described, and its child would then inherit no mappings
// in the new file. The old file has them, so it goes on until such children are described too.
std::string Recorder::describe_orphans(RecordPart& part, std::set<int>& described) {
    constexpr int most_rounds = 100;
    std::string records;
    std::set<int> heirs;
    size_t seen = 0;
    for (int i = 0; i < most_rounds; i++) {
        std::set<int> orphans;
        for (; seen < overlap_->size(); seen++) {
            const Record record = record_at(bytes_of((*overlap_)[seen].second), false);
            if (record.type != PERF_RECORD_FORK)
                continue;
            const TaskRecord task = read_task(record);
            const bool inherits =
                described.contains(task.parent_pid) || heirs.contains(task.parent_pid);
            if (!described.contains(task.pid))
                (inherits ? heirs : orphans).insert(task.pid);
        }
        if (orphans.empty())
            break;
        records += describe_processes(part, orphans);
        described.merge(orphans);
        collect();
    }
    return records;
}

std::vector<MmapRecord> Recorder::notice_mapping(RecordPart& part, MmapRecord& map, uint64_t time,
                                                 const ProcessMaps* maps) {
    Refiner* const refiner = part.is_catching_up ? nullptr : refiner_.get();
    if (refiner != nullptr && (map.flags & MAP_SHARED) != 0)
        refiner->notice_shared_mapping(map, time);
    NameKeeper::Mapped mapped = part.names.notice_mapping(map, time, maps);
    map.build_id = std::move(mapped.build_id);
    if (refiner != nullptr && (map.protection & PROT_EXEC) != 0) {
        refiner->notice_mapping(map, time, mapped.files[0]);
        for (size_t i = 0; i < mapped.origins.size(); i++)
            refiner->notice_mapping(mapped.origins[i], time, mapped.files[i + 1]);
    }
    const bool is_shared = part.snapshot && (map.flags & MAP_SHARED) != 0;
    if (is_shared)
        part.snapshot->watch(map.pid);
    if (is_shared || mapped.is_news)
        pause_ = shortest_pause;
    return std::move(mapped.origins);
}

void Recorder::notice(const Record& record, std::span<char> bytes, uint64_t time) {
    if (record.type == record_type::auxtrace) {
        // perf gives up at one that is on no known CPU. The record names the thread anyway.
        // In a container a context packet has an id from outside, so the switch records must serve.
        if (config_.per_thread || !is_in_first_pid_namespace())
            erase_spe_contexts(std::as_writable_bytes(bytes.subspan(record.size)));
        return;
    }
    if (overlap_ != nullptr)
        overlap_->emplace_back(time, std::string(bytes.data(), bytes.size()));
    if (record.type == PERF_RECORD_FORK) {
        // It may have inherited a shared mapping.
        const TaskRecord task = read_task(record);
        if (part_->snapshot && task.pid == task.tid)
            part_->snapshot->watch(task.pid);
        if (config_.switching && !config_.watches_cpus())
            followed_.insert(task.pid);
    }
    if (record.type != PERF_RECORD_MMAP2) {
        if (refiner_ && !part_->is_catching_up)
            refiner_->notice_task(record, time);
        if (part_->names.notice_task(record, time))
            pause_ = shortest_pause;
        return;
    }

    // The kernel was not asked for build ids, but another profiler's request can leak its flag.
    clear_build_id_flag(bytes);
    MmapRecord map = read_mmap(record_at(std::as_bytes(bytes), false));
    const uint64_t sample_type = collector_.events()[0].attr.sample_type;
    for (const MmapRecord& origin : notice_mapping(*part_, map, time, nullptr))
        added_ += make_mmap(origin, PERF_RECORD_MISC_USER, {sample_type, 0, 0, time + 1});
    if (!map.build_id.empty())
        set_build_id(bytes, map.build_id);
}

void Recorder::replay(TimedRecords& records, const std::set<int>& described) {
    for (auto& [time, bytes] : records) {
        const Record record = record_at(bytes_of(bytes), false);
        // A fork would replace what was described with the mappings of a parent that may be gone.
        if (record.type == PERF_RECORD_FORK && described.contains(read_task(record).tid))
            continue;
        notice(record, bytes, time);
        records_ += bytes;
    }
    records_ += std::exchange(added_, {});
}

// Also at the end, for the IRQs that came into being meanwhile.
void Recorder::name_handlers(Extras& extras) const {
    if (!setup_.handlers)
        return;
    extras.irq_method = name_of(setup_.handlers->backend);
    const IrqSelection& selection = setup_.handlers->selection;
    auto& names = extras.irq_names;
    for (const auto& [number, irq] : Interrupts::now().irqs) {
        for (const int source : {number, source_of(SourceKind::thread, number)}) {
            if (selection.contains(source) && !irq.handlers.empty())
                names.try_emplace(source, handler_names(irq.handlers));
        }
    }
    for (const int source : selection.numbers) {
        if (!fixed_name_of(source).empty())
            names.try_emplace(source, fixed_name_of(source));
    }
}

}  // namespace perfx
