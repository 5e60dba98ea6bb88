// SPDX-License-Identifier: GPL-2.0
// Pass 1: finds the records, steps over damage, and keeps what pass 2 must know in advance.
//
// The scan walks from record header to record header. It cuts the stream into chunks of whole
// records, and notes each chunk's span of time. It copies the few records that say what was running
// (maps, names, forks and exits), counts the rest by type, and leaves the samples where they are.
//
// A record's offset follows only from the one before. To read in parallel all the same, the stream
// is cut into segments of a few megabytes, and each segment guesses where its first record is: the
// first offset from which a run of plausible records starts (see Framing). The segments are then
// joined in order, and one whose guess is not where its predecessor ended is read again from there.
// So the result is always that of one walk from the start.
//
// When a record makes no sense, the walk searches for the next run of good records in the same way.
// The bytes that it skips are counted as a loss, and everything intact around them is kept.
#pragma once

#include <map>

#include "base/progress.h"
#include "model/losses.h"
#include "perfdata/events.h"
#include "perfdata/input.h"

namespace perfx {

class UnpackedSource;

// A stretch of an input that holds records and nothing else.
struct Stream {
    std::shared_ptr<const Input> input;
    uint64_t begin;
    uint64_t end;
    bool swapped;
    // Added to an offset to make a position, which is unique in the recording.
    uint64_t base = 0;
    // The source of `input` if the records are compressed; see decompress.h.
    std::shared_ptr<UnpackedSource> unpacked = nullptr;
};

[[noreturn]] void throw_changed(const Stream& stream);

// For a record that scan() has passed, in a file that someone may have written to since.
inline Record checked_record_at(Bytes bytes, const Stream& stream) {
    if (bytes.size() < record_header_size) [[unlikely]]
        throw_changed(stream);
    const Record record = record_at(bytes, stream.swapped);
    if (!record.is_whole()) [[unlikely]]
        throw_changed(stream);
    return record;
}

// Whose running total a value of PERF_SAMPLE_READ is: an id, and the thread if it is inherited.
using CounterKey = std::pair<uint64_t, int>;
inline CounterKey counter_key(const RecordedEvent& event, uint64_t id, int tid) {
    return {id, event.attr.inherit ? tid : -1};
}

// Whole records, end to end, that fit in a Window or are one zstd frame. Only the last one's bulk
// data can lie outside. Or a piece of a hardware trace, which its decoder has added.
struct Chunk {
    static constexpr uint32_t no_trace = UINT32_MAX;

    bool is_trace() const { return trace != no_trace; }

    // In Scan::traces.
    uint32_t trace = no_trace;
    uint32_t stream = 0;
    uint32_t size = 0;
    uint64_t offset = 0;
    // The least time of any kernel record in it.
    uint64_t earliest = UINT64_MAX;
    // scan() leaves the greatest, and Recording the greatest of the chunks before it. That is
    // where a sample with no time starts from.
    uint64_t latest = 0;
    bool has_untimed_samples = false;
    // Damage comes right before it.
    bool follows_gap = false;
    // scan() leaves each counter's last total in the chunk, and Recording the one before it.
    std::map<CounterKey, uint64_t> totals;
};

// The bulk data of an AUXTRACE record.
struct TraceBuffer {
    uint32_t stream;
    // The ring that it came from, which is a CPU's or a thread's. The other is -1.
    uint32_t queue;
    int tid;
    int cpu;
    uint64_t offset;
    uint64_t size;
    // Recording sets it to the latest time of the records before it.
    uint64_t time;
};

// A copy of a record that is needed before pass 2.
struct KeptRecord {
    uint32_t stream;
    uint64_t offset;
    std::string bytes;
};

// Where the call chain with this cookie is: its count, and then its addresses.
struct DeferredChain {
    uint64_t cookie;
    uint32_t stream;
    uint16_t size;
    uint64_t offset;
};

// A total from a buffer that was written backward, where the one before it comes later.
struct TimedTotal {
    CounterKey key;
    uint64_t time;
    uint64_t value;

    auto order() const { return std::pair(key, time); }
};

// The start of a compressed record whose end is damaged or missing.
struct Remnant {
    uint64_t offset;
    size_t size;
};

// Compressed records that are one zstd frame, and end with a summary of it; see frame_summary.h.
struct SummarizedFrame {
    uint64_t offset;
    uint64_t end;
    // The checksums match up to here.
    uint64_t intact_end;
    std::string summary;
};

struct Scan {
    std::vector<Chunk> chunks;
    std::vector<KeptRecord> kept;
    std::vector<TraceBuffer> traces;
    std::vector<DeferredChain> deferred_chains;
    std::vector<TimedTotal> backward_totals;
    std::vector<Remnant> remnants;
    std::vector<SummarizedFrame> frames;
    // The offset of a trace's record, if the stream ends inside that trace. No chunk has it.
    std::optional<uint64_t> cut_trace;
    // By type.
    std::map<uint32_t, uint64_t> record_counts;
    uint64_t first_sample_time = UINT64_MAX;
    uint64_t last_sample_time = 0;
    Losses losses;

    void append(Scan&& later);
};

// The result does not depend on `jobs`. Only records that start before `until` are taken.
Scan scan(const Stream& stream, uint32_t stream_number, uint64_t until, const EventSet& events,
          unsigned jobs, Progress& progress);

}  // namespace perfx
