// SPDX-License-Identifier: GPL-2.0
// Gathers the records of all rings into rounds, and keeps count of them on the way.
#pragma once

#include <functional>

#include "live/events/chain_depths.h"
#include "live/events/samplers.h"
#include "live/irq/handler_sampling.h"
#include "recorder/drain/drainers.h"
#include "recorder/handler_refiner.h"
#include "recorder/sample_filter.h"
#include "recorder/slow_samples.h"

namespace perfx {

class Refiner;

struct RecordTally {
    uint64_t samples = 0;
    // Since the present file began.
    uint64_t first_time = UINT64_MAX;
    uint64_t last_time = 0;
    // By the kernel, and those of them whose buffer has been full.
    uint64_t lost_records = 0;
    uint64_t lost_for_room = 0;
    // By the hardware.
    uint64_t lost_samples = 0;
    uint64_t throttles = 0;
    // How often the kernel has loaded or dropped code such as a BPF program.
    uint64_t kernel_code_changes = 0;

    uint64_t trace_bytes = 0;
    // The stretches of trace that the kernel reported, and those of them after which the hardware
    // stopped, that end in the middle of a record, and during which samples collided.
    uint64_t trace_buffers = 0;
    uint64_t truncated = 0;
    uint64_t partial = 0;
    uint64_t collided = 0;
};

class Collector {
public:
    // Sees each MMAP2, FORK, COMM, EXIT and AUXTRACE record, and may change it in place. Those of a
    // round come in order of time, whichever CPUs they are from.
    using Watcher = std::function<void(const Record& record, std::span<char> bytes, uint64_t time)>;

    // May take away the records that have been appended so far, in the middle of a round.
    using Spill = std::function<void()>;

    // One open event.
    struct Stream {
        const Fd* fd;
        size_t event;
        size_t buffer;
        int thread;
        uint64_t samples = 0;
        uint64_t side_band_records = 0;
        // Unless it is 0, its samples are given this period.
        uint64_t period = 0;
        // Factors on the period that the user chose: from --max-cost once it has acted, and from
        // -I.
        std::optional<double> thinning = {};
        double variation = 1;
        // Of some of its samples.
        ChainDepths chains = {};
    };

    // What -I adds. Without it all are null, and `slow` is also without --slower-than.
    struct Handlers {
        HandlerSampling* method = nullptr;
        HandlerRefiner* refiner = nullptr;
        SlowSamples* slow = nullptr;
    };

    // If an event has more than `most_ids`, records have one id for each event. `refiner` is null
    // unless samples have stacks, and all that is collected must then go through it.
    Collector(const EventList& list, Samplers& samplers, Drainers& drainers, Handlers handlers,
              Refiner* refiner, SampleFilter& filter, size_t most_ids, Watcher watcher);

    // As the recording should describe them.
    const std::vector<RecordedEvent>& events() const { return events_; }
    const RecordTally& tally() const { return tally_; }

    std::vector<Stream>& streams() { return streams_; }

    // Appends one round: all that the buffers hold.
    void collect(std::string& records, const Spill& spill);
    // A part of the next round.
    void collect_from(size_t buffer, std::string& records);
    // The buffers that have a trace are numbered from 0 up to this.
    size_t trace_count() const { return traces_.size(); }
    // After collect(): appends what one of them holds, and restarts its hardware if that stopped.
    void collect_trace(size_t index, std::string& records, const Spill& spill);
    // The kernel reports a loss with the next record that fits, so never the last ones. Call this
    // after the last round.
    void add_unreported_losses(std::string& records);
    // At the end of each file: appends how many samples each event has lost in it. Without the
    // events' `lost_samples` so far, all that they lost counts as such.
    void add_lost_samples(std::string& records,
                          const std::optional<std::vector<uint64_t>>& lost_samples);
    void start_next_file() {
        tally_.first_time = UINT64_MAX;
        filter_.forget_exited();
    }

private:
    enum class TraceState { running, stopped, restarted };

    void take_from(size_t buffer, std::string& records, const Spill& spill = nullptr);
    void take_piece(size_t buffer, size_t start, std::string& records);
    void show_to_watcher(std::string& records);
    uint64_t lost_by(const Stream& stream) const;
    Stream* stream_of(size_t buffer, const Record& record);
    void count_loss(size_t buffer, uint64_t count);
    void count_frames(Stream& stream, const Record& record) const;
    void count_trace(size_t buffer, const Record& record);
    // Returns how many of the bytes to keep: all, fewer for a refined sample, or none.
    size_t take(size_t buffer, const Record& record, std::span<char> bytes);
    // The same for a sample of -I.
    size_t take_handler_sample(size_t buffer, const Record& record, const Stream* stream,
                               std::span<char> bytes);
    // The same for a sample that the filter has a say in.
    size_t take_filtered_sample(size_t event, const Record& record, std::span<char> bytes);
    void release_held_samples(std::string& records);
    void count_sample(uint64_t time);
    void rename(uint32_t type, std::span<char> bytes) const;

    const EventList& list_;
    Samplers& samplers_;
    Drainers& drainers_;
    const Handlers handlers_;
    Refiner* const refiner_;
    SampleFilter& filter_;
    // The samples that wait for the filter to learn of their threads.
    std::string held_;
    Watcher watcher_;
    std::vector<RecordedEvent> events_;
    // For ids that the recording does not list.
    std::unordered_map<uint64_t, uint64_t> listed_id_;
    std::vector<Stream> streams_;
    // Records tell their stream by its id, or if they have none, by their buffer.
    std::unordered_map<uint64_t, Stream*> stream_by_key_;
    std::pair<uint64_t, Stream*> last_stream_;
    const bool has_ids_;
    // The sample_type of the event that reports tasks and mappings.
    const uint64_t tracker_fields_;
    size_t time_offset_;
    // By buffer, and by event.
    std::vector<uint64_t> reported_losses_, reported_lost_samples_;
    std::vector<TraceState> traces_;
    std::string piece_of_trace_;
    // Whether the round that is being collected has any record.
    bool has_news_ = false;
    // The time and the offset of each record that the watcher has yet to see.
    std::vector<std::pair<uint64_t, size_t>> unwatched_;
    RecordTally tally_;
};

}  // namespace perfx
