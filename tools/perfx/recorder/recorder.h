// SPDX-License-Identifier: GPL-2.0
// Records from the kernel's rings to a file.
//
//   rings --> drainers --> collector --> refiner --> collector --> output thread --> file
//             (copy)       (counts,      (only for   (notes what   (compresses,
//                           new maps)     stacks)     is sampled)   writes)
//
// The drainers (drain/drainers.h) only keep the rings from filling. The collector is the thread
// that calls this class, and owns all its members except as their own headers say. It gathers
// rounds of records (collector.h), follows new mappings and what is sampled in them
// (name_keeper.h), and steers the rates. Samples with registers pass through a thread that refines
// them (refiner.h). Another compresses and writes (output_thread.h), in an order that leaves the
// file valid between any two writes, and another takes the snapshot of shared pages
// (page_snapshot.h).
//
// No stage waits for a later one while the run goes on. Records queue up before the collector and
// before the output, each time up to a limit (drain/backlog.h). While the second queue is full, no
// round is collected. Once the first is full too the rings fill, and the kernel counts the loss.
//
// At the end the events stop, the last round goes through the refiner, and the workload is ended.
// Only then does finish() wait for the drainers and the output, and complete the header.
//
// switch_files() ends one file and begins the next while the events run, so no sample falls between
// them. It first describes what is running, and then collects the old file's last round. The new
// file starts with that description and with that round's records of tasks and mappings, so it
// knows all that its samples can need. All that is kept for one file goes with it (record_part.h).
#pragma once

#include "live/host/own_cpus.h"
#include "recorder/allocations/allocation_tracker.h"
#include "recorder/collector.h"
#include "recorder/output_thread.h"
#include "recorder/period_varier.h"
#include "recorder/record_cost.h"
#include "recorder/record_events.h"
#include "recorder/record_output.h"
#include "recorder/record_part.h"
#include "recorder/refiner.h"

namespace perfx {

// Moves the records of open events to the output, and writes all that goes with them.
class Recorder : public Measurement {
public:
    // Writes the header, and describes what is running. `workload` is its pid, or 0. `allocations`
    // is null without --allocations.
    Recorder(const RecordConfig& config, SamplingSetup& setup, RecordOutput& output,
             const Target& target, int workload, AllocationTracker* allocations = nullptr);

    void enable() override;
    void started() override;
    void disable() override;
    std::vector<int> wakeup_fds() const override { return drainers_.wakeup_fds(); }
    std::optional<std::chrono::nanoseconds> poll_timeout() const override;
    void drain() override;
    bool is_full() const override;

    // While it is enabled: turns the user's events on or off.
    void set_sampling(bool on);
    // While it is enabled: completes the present file, and calls `make_next`, which must give the
    // output a new one. It does not if the output has failed.
    void switch_files(const std::function<void()>& make_next);
    bool is_running() const { return is_running_; }
    // The present file will be at least this large.
    uint64_t file_size() const { return writer_.expected_size(); }

    // After disable(): writes the rest, completes the header, and copies the sampled binaries.
    void finish();

    const RecordTally& tally() const { return collector_.tally(); }
    // The bytes that may wait for the collector, and whether that many ever did.
    const Backlog& backlog() const { return drainers_.backlog(); }
    // Whether the output was ever so far behind that collecting paused.
    bool has_waited_for_output() const { return has_waited_for_output_; }
    // With --slower-than.
    uint64_t slow_calls() const { return slow_samples_.slow_calls(); }
    // Null unless samples were refined.
    const ChainMaker* chains() const { return refiner_ ? &refiner_->chains() : nullptr; }
    // Of all the finished files.
    const std::optional<Cost>& cost() const { return cost_so_far_; }
    // What the user should know, since the last call.
    std::vector<Error> take_warnings() { return std::exchange(warnings_, {}); }

private:
    using Clock = std::chrono::steady_clock;
    using TimedRecords = std::vector<std::pair<uint64_t, std::string>>;

    // The buffers are looked at often after a new binary or shared mapping, since more tend to
    // follow and each can be reached only while its process lives.
    static constexpr std::chrono::nanoseconds shortest_pause = std::chrono::milliseconds(1),
                                              longest_pause = std::chrono::milliseconds(40);

    std::vector<RecordedEvent> recorded_events() const;
    void meter(const Target& target);
    void describe_the_trace();
    void track_allocations();
    void flush_traces();
    std::unique_ptr<RecordPart> make_part() const;
    std::string describe_the_system();
    std::set<int> watched_processes();
    std::string describe_processes(RecordPart& part, std::set<int>& pids);
    std::string describe_orphans(RecordPart& part, std::set<int>& described);
    void describe_the_target();
    void begin_file();
    void end_file();
    void complete_file();
    std::vector<MmapRecord> notice_mapping(RecordPart& part, MmapRecord& map, uint64_t time,
                                           const ProcessMaps* maps);
    void notice(const Record& record, std::span<char> bytes, uint64_t time);
    void replay(TimedRecords& records, const std::set<int>& described);
    void name_handlers(Extras& extras) const;
    Sections sections() const;
    void follow_windows();
    std::string& round() { return refiner_ ? unrefined_ : records_; }
    void collect();
    void flush();
    void warn(std::vector<Error> problems);

    const RecordConfig& config_;
    SamplingSetup& setup_;
    Samplers& samplers_;
    RecordOutput& output_;
    const int workload_;
    AllocationTracker* const allocations_;
    const std::set<int> watched_cpus_;
    std::optional<CpuBinding> binding_;
    SlowSamples slow_samples_;
    // Null unless samples have stacks.
    const std::unique_ptr<Refiner> refiner_;
    // Their threads use the refiner, so they come after it and end before it.
    Drainers drainers_;
    Collector collector_;
    std::optional<RecordCost> cost_;
    std::optional<PeriodVarier> varier_;
    // What all files' headers have.
    Features features_;
    std::unique_ptr<RecordPart> part_;
    KernelDescription kernel_;
    std::string tracing_data_;
    std::vector<Error> warnings_;
    OutputThread writer_;

    // Collected, and not yet written.
    std::string records_;
    // Collected, and yet to be refined.
    std::string unrefined_;
    // Made up while a round is collected, to follow it.
    std::string added_;
    // Only during a switch: the records for the next file too.
    TimedRecords* overlap_ = nullptr;
    // Only if files are switched, and the target is tasks: its processes, some of which have ended.
    std::set<int> followed_;
    // As of the end of the last file.
    std::optional<Cost> cost_so_far_;
    uint64_t earlier_bytes_ = 0, earlier_own_samples_ = 0, earlier_uncut_chains_ = 0;
    Clock::time_point start_;
    Clock::time_point flushed_;
    std::chrono::nanoseconds pause_{};
    // The starts and ends of the options' windows that have passed.
    size_t edges_passed_ = 0;
    bool is_running_ = false;
    bool has_waited_for_output_ = false;
};

}  // namespace perfx
