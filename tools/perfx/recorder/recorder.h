// SPDX-License-Identifier: GPL-2.0
// Records from the kernel's rings to a file.
//
// One thread copies the rings (collector.h), and looks only at what it must count and at new
// mappings. Samples with registers pass through a thread that refines them (refiner.h).
// RecordOutput compresses and writes, in an order that leaves the file valid between any two
// writes. Another thread takes the snapshot of shared pages (page_snapshot.h). At the end the
// recorder completes the header, and has name_keeper.h store what naming the samples needs.
#pragma once

#include "live/host/own_cpus.h"
#include "recorder/allocations/allocation_tracker.h"
#include "recorder/collector.h"
#include "recorder/name_keeper.h"
#include "recorder/page_snapshot.h"
#include "recorder/period_varier.h"
#include "recorder/record_cost.h"
#include "recorder/record_events.h"
#include "recorder/record_output.h"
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
    std::vector<int> wakeup_fds() const override { return {samplers_.wakeup_fd()}; }
    std::optional<std::chrono::nanoseconds> poll_timeout() const override;
    void drain() override;
    bool is_full() const override;

    // After disable(): completes the header, and copies the sampled binaries.
    void finish();

    const RecordTally& tally() const { return collector_.tally(); }
    // With --slower-than.
    uint64_t slow_calls() const { return slow_samples_.slow_calls(); }
    // Null unless samples were refined.
    const ChainMaker* chains() const { return refiner_ ? &refiner_->chains() : nullptr; }
    const std::optional<Cost>& cost() const { return features_.extras.cost; }
    // What the user should know, since the last call.
    std::vector<Error> take_warnings() { return std::exchange(warnings_, {}); }

private:
    using Clock = std::chrono::steady_clock;

    std::vector<RecordedEvent> recorded_events() const;
    void meter(const Target& target);
    void set_sampling(bool on);
    void describe_the_trace();
    void track_allocations();
    void flush_traces();
    void describe_the_kernel();
    void describe_processes();
    std::vector<MmapRecord> notice_mapping(MmapRecord& map, uint64_t time, const ProcessMaps* maps);
    void notice(const Record& record, std::span<char> bytes, uint64_t time);
    void name_handlers();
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
    const int niceness_;
    std::optional<CpuBinding> binding_;
    SlowSamples slow_samples_;
    // Null unless samples have stacks.
    const std::unique_ptr<Refiner> refiner_;
    Collector collector_;
    std::optional<RecordCost> cost_;
    std::optional<PeriodVarier> varier_;
    NameKeeper names_;
    std::optional<PageSnapshot> snapshot_;
    Features features_;
    std::string tracing_data_;
    std::vector<Error> warnings_;

    // Collected, and not yet written.
    std::string records_;
    // Collected, and yet to be refined.
    std::string unrefined_;
    // Made up while a round is collected, to follow it.
    std::string added_;
    Clock::time_point start_;
    Clock::time_point flushed_;
    std::chrono::nanoseconds pause_{};
    // The starts and ends of the options' windows that have passed.
    size_t edges_passed_ = 0;
    bool is_running_ = false;
};

}  // namespace perfx
