// SPDX-License-Identifier: GPL-2.0
// Which thread had which name and which maps, at any time. It is built once and never changes,
// so samples can be taken in any order, by any thread.
#pragma once

#include "analysis/session/binaries.h"
#include "perfdata/recording.h"

namespace perfx {

class JitDumpFinder;

// A name of a thread: an index into History's list, or the id of a thread that has none.
enum class Comm : uint64_t {};

// One thread, from its fork on.
struct Task {
    int pid;
    int tid;
    Comm last_comm;
    AddressSpace* space;
    // Null if it leads its process itself.
    const Task* leader;
};

// The answer for one thread and moment, which holds from `from` until `until`.
struct Thread {
    int pid = 0;
    int tid = 0;
    Moment from = end_of_time;
    Moment until;

    Comm comm{};
    Comm last_comm{};
    Comm last_comm_of_leader{};
    bool has_exited = false;
    // Null if the recording knows nothing of its process.
    const AddressSpace* space = nullptr;
};

class History {
public:
    // Takes the recording's kept records. Without `jitdumps`, none is read.
    History(Recording& recording, std::unique_ptr<JitDumpFinder> jitdumps);
    ~History();
    History(const History&) = delete;

    Thread thread(int pid, int tid, Moment moment) const;
    // For a sample that does not name its process. It has only the ids, and when they hold.
    Thread with_id(int tid, Moment moment) const;
    std::string name_of(Comm comm) const;
    static Comm unnamed(int tid);

    const Binaries& binaries() const { return binaries_; }
    // The kernel's modules and its made-up code. They lie over its own mapping.
    const AddressSpace& kernel_extras() const { return kernel_extras_; }
    const Mapping& kernel_mapping() const { return kernel_mapping_; }
    const KernelLayout& kernel_layout() const { return kernel_layout_; }
    // It stands for the rest of a stack that could not be finished. See unfinished_names.
    const Mapping& unfinished_stack(size_t cause) const { return unfinished_stacks_[cause]; }
    // Each MAP_SHARED mapping with the process that made it, in order of time.
    const std::vector<std::pair<int, Mapping>>& shared_mappings() const { return shared_mappings_; }
    // What is wrong with the jitdumps, each with its process.
    const std::vector<std::pair<int, SymbolProblem>>& jitdump_problems() const {
        return jitdump_problems_;
    }
    // Null if unknown.
    const std::string* cgroup_path(uint64_t id) const;
    // From `record -s`: by process and thread, and then by the event's index.
    using ThreadCounts = std::map<std::pair<int, int>, std::map<uint32_t, uint64_t>>;
    const ThreadCounts& thread_counts() const { return thread_counts_; }

private:
    struct State {
        Moment since;
        Task* task;
        Comm comm;
        bool has_exited;
    };

    // A process's JIT code since its last exec.
    struct JitLineage {
        // From its parent, or null.
        const ObjectSpec* inherited = nullptr;
        // What its own children inherit.
        const Binary* latest = nullptr;
    };

    void apply(const Record& record, Moment moment);
    void add_thread_count(const Record& record, const RecordedEvent* event);
    void apply_mmap(const Record& record, Moment moment);
    void apply_jitdump(const MmapRecord& marker, Moment moment);
    void apply_fork(const Record& record, Moment moment);
    State current(int pid, int tid, Moment moment);
    Task& start_task(int pid, int tid, Comm comm, Moment moment);
    Comm intern(std::string_view name);
    const State* state_at(int tid, Moment moment, Thread& narrowed) const;

    Binaries binaries_;
    std::deque<Task> tasks_;
    std::deque<AddressSpace> spaces_;
    std::unordered_map<const AddressSpace*, JitLineage> jit_lineages_;
    // It is null once the history is built.
    std::unique_ptr<JitDumpFinder> jitdumps_;
    // The paths of the dumps that each process has announced since its last exec.
    std::unordered_map<const AddressSpace*, std::set<std::string>> jitdump_paths_;
    std::set<int> with_jitdumps_;
    // By pid, the functions that a child which is yet to be forked logs in its parent's dump.
    std::unordered_map<int, std::vector<Mapping>> compiled_by_children_;
    std::vector<std::pair<int, SymbolProblem>> jitdump_problems_;
    AddressSpace kernel_extras_;
    Mapping kernel_mapping_;
    KernelLayout kernel_layout_;
    std::vector<Mapping> unfinished_stacks_;
    std::vector<std::pair<int, Mapping>> shared_mappings_;
    std::unordered_map<int, std::vector<State>> states_;
    std::deque<std::string> names_;
    std::unordered_map<std::string_view, Comm> comms_;
    std::unordered_map<uint64_t, std::string> cgroups_;
    ThreadCounts thread_counts_;
};

}  // namespace perfx
