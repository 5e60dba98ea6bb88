// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/history.h"

#include <fmt/core.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "analysis/session/spe_trace.h"
#include "symbols/jitdump_finder.h"
#include "symbols/symbol_table.h"
#include "unwind/stack_end.h"

namespace perfx {
namespace {

constexpr uint64_t unnamed_flag = uint64_t{1} << 32;

bool is_named(Comm comm) {
    return static_cast<uint64_t>(comm) < unnamed_flag;
}

struct PendingRecord {
    Moment moment;
    std::string bytes;
};

// It is a deque so that its memory can be freed from the front.
std::deque<PendingRecord> in_order(const Recording& recording, std::vector<KeptRecord> kept) {
    std::deque<PendingRecord> ordered;
    std::unordered_map<int, uint64_t> last_exec;
    // Most recordings never ask for a process's last exec, so these wait until one does.
    std::vector<std::pair<int, uint64_t>> execs;
    for (KeptRecord& copy : kept) {
        const Record record = recording.record_of(copy);
        uint64_t time = recording.events.origin_of(record).time;
        if (record.type == PERF_RECORD_COMM) {
            if (const CommRecord comm = read_comm(record); comm.is_exec)
                execs.emplace_back(comm.pid, time);
        }
        // With --overwrite, the recorder lists the maps at its end, and still gives them no time.
        if (time == 0 && (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2)) {
            for (const auto& [pid, when] : std::exchange(execs, {}))
                last_exec[pid] = std::max(last_exec[pid], when);
            if (!last_exec.empty())
                time = last_exec[read_mmap(record).pid];
        }
        ordered.push_back(
            {recording.moment_of(copy.stream, copy.offset, time), std::move(copy.bytes)});
    }
    const auto is_earlier = [](const PendingRecord& a, const PendingRecord& b) {
        return a.moment < b.moment;
    };
    if (!std::is_sorted(ordered.begin(), ordered.end(), is_earlier))
        std::sort(ordered.begin(), ordered.end(), is_earlier);
    return ordered;
}

}  // namespace

History::History(Recording& recording, std::unique_ptr<JitDumpFinder> jitdumps)
    : binaries_(recording.features),
      jitdumps_(std::move(jitdumps)),
      kernel_layout_(recording.features) {
    kernel_mapping_.kind = DataKind::kernel_image;
    kernel_mapping_.binary = &binaries_.kernel();
    start_task(0, 0, intern("swapper"), Moment());

    if (const auto forks = recording.scan.record_counts.find(PERF_RECORD_FORK);
        forks != recording.scan.record_counts.end())
        states_.reserve(forks->second);
    std::deque<PendingRecord> records = in_order(recording, std::move(recording.scan.kept));
    // The history grows into the memory that the records leave. Other threads allocated much of
    // that, and malloc keeps it for them unless it is told to give it back.
    const size_t trim_interval = std::max<size_t>(records.size() / 8, 1 << 15);
    for (size_t done = 1; !records.empty(); done++, records.pop_front()) {
        const Record record = record_at(bytes_of(records.front().bytes), recording.header.swapped);
        if (record.type == PERF_RECORD_READ)
            add_thread_count(record, recording.events.origin_of(record).event);
        else
            apply(record, records.front().moment);
        if (done % trim_interval == 0)
            malloc_trim(0);
    }
    binaries_.expect_no_jit_map(with_jitdumps_);
    jitdumps_.reset();

    for (const std::string_view name : unfinished_names)
        unfinished_stacks_.push_back({{}, 0, 1, 0, &binaries_.of_unfinished_stack(name)});

    kernel_extras_.index();
    for (AddressSpace& space : spaces_)
        space.index();
}

History::~History() = default;

void History::apply(const Record& record, Moment moment) {
    if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2) {
        apply_mmap(record, moment);
    } else if (record.type == PERF_RECORD_FORK) {
        apply_fork(record, moment);
    } else if (record.type == PERF_RECORD_COMM) {
        const CommRecord comm = read_comm(record);
        Task* task = current(comm.pid, comm.tid, moment).task;
        task->last_comm = intern(comm.name);
        states_[comm.tid].push_back({moment, task, task->last_comm, false});
        if (comm.is_exec) {
            task->space->exec(moment);
            jit_lineages_.erase(task->space);
            jitdump_paths_.erase(task->space);
        }
    } else if (record.type == PERF_RECORD_EXIT) {
        const TaskRecord exit = read_task(record);
        const State state = current(exit.pid, exit.tid, moment);
        states_[exit.tid].push_back({moment, state.task, state.comm, true});
    } else if (record.type == PERF_RECORD_KSYMBOL) {
        const KsymbolRecord code = read_ksymbol(record);
        if ((code.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) == 0 && code.size > 0)
            kernel_extras_.add({moment, code.address, end_of(code.address, code.size), 0,
                                &binaries_.of_kernel_code(code), false, true, DataKind::code});
    } else if (record.type == PERF_RECORD_CGROUP) {
        const CgroupRecord cgroup = read_cgroup(record);
        cgroups_[cgroup.id] = cgroup.path;
    } else if (record.type == record_type::time_conv && jitdumps_) {
        if (const std::optional<CounterClock> clock = read_counter_clock(record))
            jitdumps_->set_counter_clock(
                [scale = *clock](uint64_t counter) { return scale.time_of(counter); });
    }
}

// A thread has one such record for each CPU.
void History::add_thread_count(const Record& record, const RecordedEvent* event) {
    if (event == nullptr || (event->attr.read_format & PERF_FORMAT_GROUP) != 0)
        return;
    ByteReader body = record.body();
    const auto pid = body.read<int32_t>(), tid = body.read<int32_t>();
    thread_counts_[{pid, tid}][event->index] += body.read<uint64_t>();
}

void History::apply_mmap(const Record& record, Moment moment) {
    const MmapRecord map = read_mmap(record);
    Mapping mapping = {moment, map.start, end_of(map.start, map.size), map.offset};
    mapping.is_shared = (map.flags & MAP_SHARED) != 0;
    const unsigned mode = record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    if (mode != PERF_RECORD_MISC_KERNEL && is_jitdump_marker(map)) {
        apply_jitdump(map, moment);
        return;
    }
    if (mode != PERF_RECORD_MISC_KERNEL) {
        AddressSpace* space = current(map.pid, map.tid, moment).task->space;
        const auto lineage = jit_lineages_.find(space);
        mapping.binary = &binaries_.of_user(
            map, moment.time, lineage != jit_lineages_.end() ? lineage->second.inherited : nullptr);
        if (mapping.binary->is(ObjectSpec::Kind::jit))
            jit_lineages_[space].latest = mapping.binary;
        mapping.is_writable = (map.protection & PROT_WRITE) != 0;
        if (mapping.binary->is(ObjectSpec::Kind::vdso))
            mapping.file_offset = 0;
        mapping.is_code = (map.protection & PROT_EXEC) != 0;
        mapping.kind = kind_of_mapping(map.path, mapping.is_shared);
        mapping.inode = {makedev(map.major, map.minor), map.inode, map.generation};
        space->add(mapping);
        if (mapping.is_shared)
            shared_mappings_.emplace_back(map.pid, mapping);
        return;
    }
    if (!map.path.starts_with('/') && !map.path.starts_with('['))
        return;
    mapping.binary = &binaries_.of_kernel(map);
    const bool is_module = mapping.binary != &binaries_.kernel();
    mapping.kind = is_module ? DataKind::module : DataKind::kernel_image;
    if (is_module) {
        kernel_extras_.add(mapping);
        return;
    }
    // A recorder that may not see the kernel's addresses writes zeros.
    if (mapping.end == 0)
        mapping.end = UINT64_MAX;
    kernel_mapping_ = mapping;
}

void History::apply_jitdump(const MmapRecord& marker, Moment moment) {
    AddressSpace* space = current(marker.pid, marker.tid, moment).task->space;
    const std::string path = path_of_jitdump(marker);
    if (!jitdumps_ || !jitdump_paths_[space].insert(path).second)
        return;
    with_jitdumps_.insert(marker.pid);
    const FoundJitDump found = jitdumps_->find(marker, moment.time);
    if (found.problem)
        jitdump_problems_.emplace_back(
            marker.pid, SymbolProblem{path, "", found.problem->message, found.problem->hint});
    if (found.placements.empty())
        return;

    const Binary& binary = binaries_.of_jitdump(marker.pid, path, found.dump, found.is_stored);
    // The ids in a dump are those of its process's own PID namespace.
    const int writer = found.dump->placements().front().pid;
    for (const JitDump::Placement& each : found.placements) {
        const Symbol& symbol = found.dump->functions()[each.function].symbol;
        const Mapping function = {{each.time, moment.position},
                                  each.address,
                                  end_of(each.address, symbol.end - symbol.start),
                                  symbol.start,
                                  &binary,
                                  false,
                                  true,
                                  DataKind::code};
        if (each.pid == writer || each.pid == marker.pid)
            space->add_compiled(function, found.head_start);
        else
            compiled_by_children_[each.pid].push_back(function);
    }
}

void History::apply_fork(const Record& record, Moment moment) {
    const TaskRecord fork = read_task(record);
    const State parent = current(fork.parent_pid, fork.parent_tid, moment);
    const Comm comm = is_named(parent.comm) ? parent.comm : unnamed(fork.tid);
    const Task& child = start_task(fork.pid, fork.tid, comm, moment);
    // A recorder makes up forks for the processes that it finds, and then lists all their maps.
    const bool made_up = (record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0;
    if (made_up || child.leader != nullptr)
        return;
    const auto lineage = jit_lineages_.find(parent.task->space);
    const Binary* heir = lineage != jit_lineages_.end()
                             ? binaries_.heir_of(*lineage->second.latest, fork.pid)
                             : nullptr;
    if (heir != nullptr)
        jit_lineages_[child.space] = {heir->spec.value().inherited, heir};
    child.space->fork_from(*parent.task->space, moment, heir);
    if (with_jitdumps_.contains(fork.parent_pid))
        with_jitdumps_.insert(fork.pid);
    if (const auto own = compiled_by_children_.extract(fork.pid)) {
        for (const Mapping& function : own.mapped())
            child.space->add_compiled(function, 0);
    }
}

History::State History::current(int pid, int tid, Moment moment) {
    // In another process, it is a new thread whose fork was lost.
    const auto found = states_.find(tid);
    if (found != states_.end() && (found->second.back().task->pid == pid || pid == -1))
        return found->second.back();
    start_task(pid, tid, unnamed(tid), moment);
    return states_[tid].back();
}

Task& History::start_task(int pid, int tid, Comm comm, Moment moment) {
    const Task* leader = pid == tid ? nullptr : current(pid, pid, moment).task;
    AddressSpace* space = leader != nullptr ? leader->space : &spaces_.emplace_back();
    Task& task = tasks_.emplace_back(Task{pid, tid, comm, space, leader});
    std::vector<State>& states = states_[tid];
    // Most threads start, take a name and exit.
    states.reserve(3);
    states.push_back({moment, &task, comm, false});
    return task;
}

Comm History::intern(std::string_view name) {
    if (const auto found = comms_.find(name); found != comms_.end())
        return found->second;
    const Comm comm{names_.size()};
    return comms_[names_.emplace_back(name)] = comm;
}

Comm History::unnamed(int tid) {
    return Comm{unnamed_flag | static_cast<uint32_t>(tid)};
}

std::string History::name_of(Comm comm) const {
    const auto number = static_cast<uint64_t>(comm);
    return is_named(comm) ? names_[number] : fmt::format(":{}", static_cast<int32_t>(number));
}

const History::State* History::state_at(int tid, Moment moment, Thread& narrowed) const {
    const auto found = states_.find(tid);
    if (found == states_.end())
        return nullptr;
    const std::vector<State>& states = found->second;
    const auto later = std::ranges::upper_bound(states, moment, {}, &State::since);
    if (later != states.end())
        narrowed.until = std::min(narrowed.until, later->since);
    if (later == states.begin())
        return nullptr;
    narrowed.from = std::max(narrowed.from, later[-1].since);
    return &later[-1];
}

Thread History::thread(int pid, int tid, Moment moment) const {
    Thread thread = {pid, tid, Moment(), end_of_time, unnamed(tid), unnamed(tid), unnamed(pid)};
    const Task* in_process = nullptr;
    if (const State* state = state_at(tid, moment, thread)) {
        thread.comm = state->comm;
        thread.last_comm = state->task->last_comm;
        thread.has_exited = state->has_exited;
        if (state->task->pid == pid || pid == -1)
            in_process = state->task;
    }
    if (const State* leader = in_process == nullptr ? state_at(pid, moment, thread) : nullptr)
        in_process = leader->task;
    if (in_process != nullptr) {
        thread.space = in_process->space;
        thread.last_comm_of_leader =
            (in_process->leader != nullptr ? in_process->leader : in_process)->last_comm;
    }
    return thread;
}

Thread History::with_id(int tid, Moment moment) const {
    Thread thread = {-1, tid, Moment(), end_of_time};
    if (const State* state = state_at(tid, moment, thread))
        thread.pid = state->task->pid;
    return thread;
}

const std::string* History::cgroup_path(uint64_t id) const {
    const auto found = cgroups_.find(id);
    return found == cgroups_.end() ? nullptr : &found->second;
}

}  // namespace perfx
