// SPDX-License-Identifier: GPL-2.0
// Follows the workload's processes through forks and execs, gives each its logs, and turns its
// samples into spans. One thread does all this, in order of time.
#pragma once

#include <set>

#include "recorder/allocations/process_objects.h"
#include "recorder/allocations/shared_logs.h"
#include "recorder/allocations/tick_clock.h"

namespace perfx {

// What the recording or the library tells of a process.
struct ProcessNews {
    enum class Kind { fork, exec, mapping, log, failure, sample };
    // An SPE record does not name its process, and is looked up in all.
    static constexpr int any_process = -1;

    Kind kind;
    int pid;
    uint64_t time;
    // This is a sample's address, a fork's parent, an alloc_failure, or the number of a log or
    // path.
    uint64_t value = 0;
    uint64_t ticks = 0;
};

// What kept the workload's allocations from being tracked. The texts are paths of programs.
struct TrackingGaps {
    std::set<std::string> without_library;
    // These had no library until they executed another program.
    std::set<std::string> launchers;
    std::set<std::string> with_own_malloc;
    std::set<std::string> in_go;
    // By alloc_failure, the number of processes.
    std::map<uint32_t, uint64_t> failures;
    uint64_t damaged_logs = 0;
};

class LogPlayer {
public:
    // A sample's access can be up to `skid` ticks before its time.
    LogPlayer(SharedLogs& shared, const TickClock& clock, int workload, uint64_t skid);

    // Empties the rings, and returns the time up to which they have told everything.
    uint64_t read_logs();
    size_t unplayed_bytes() const { return pool_.bytes_in_use(); }

    // The clock must have a reading that is later than the news.
    void add(ProcessNews news);
    void add_mapping(int pid, uint64_t time, std::string path);
    // Plays all that happened before then. A sample that comes later may be too late for an answer.
    void play_until(uint64_t ticks);

    // Returns the spans and stacks since the last call. After `is_last`, gaps() is complete.
    AllocationRecords take_records(bool is_last);
    size_t span_count() const { return open_spans_.size() + records_.spans.size(); }
    const TrackingGaps& gaps() const { return gaps_; }

private:
    struct OpenLog {
        std::unique_ptr<SharedLogs::Slot> slot;
        std::unique_ptr<ThreadLog> log;
    };
    // It lasts from a fork or an exec until the next exec.
    struct Process {
        // This is null while its allocations are not tracked.
        std::unique_ptr<ProcessObjects> objects;
        std::vector<uint64_t> logs;
        // See alloc_slot::image. It is 0 until the library has been loaded.
        uint64_t image = 0;
        // These two are in ticks. The second is 0 while it lives.
        uint64_t since = 0;
        uint64_t gone = 0;
        bool is_of_the_workload = false;
        bool was_executed = false;
        bool has_own_log = false;
        uint32_t program_flags = 0;
        std::string path;
        // It covers the samples that were taken without tracking.
        std::optional<AllocationSpan> untracked;
    };
    struct SpanKey {
        int pid;
        uint64_t low, end, identity, stack;

        bool operator==(const SpanKey&) const = default;
    };
    struct SpanHash {
        size_t operator()(const SpanKey& key) const { return key.low * 31 + key.identity; }
    };

    void play(const ProcessNews& news);
    Process& start_process(int pid, uint64_t ticks, bool by_exec);
    void end_process(Process& process, bool by_exec);
    void play_fork(const ProcessNews& news);
    void play_log(const ProcessNews& news);
    void play_failure(const ProcessNews& news);
    void play_sample(const ProcessNews& news, int pid, Process& process);
    uint32_t number_of_stack(uint32_t index);
    void forget_the_dead();
    void forget_unused_stacks();

    SharedLogs& shared_;
    const TickClock& clock_;
    const int workload_;
    const uint64_t skid_;
    LogBatchPool pool_;
    StackTable stacks_;
    std::map<uint64_t, OpenLog> logs_;
    std::map<uint64_t, std::string> paths_;
    uint64_t last_number_ = 0;
    std::unordered_map<int, Process> processes_;

    std::vector<ProcessNews> news_;
    size_t sorted_news_ = 0;
    uint64_t read_until_ = 0;
    uint64_t played_until_ = 0;

    std::unordered_map<SpanKey, AllocationSpan, SpanHash> open_spans_;
    AllocationRecords records_;
    uint32_t written_stacks_ = 0;
    TrackingGaps gaps_;
};

}  // namespace perfx
