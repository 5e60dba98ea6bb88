// SPDX-License-Identifier: GPL-2.0
// Pass 2, for one thread: a chunk's records, and the samples in them.
#pragma once

#include "perfdata/recording.h"
#include "perfdata/sample.h"

namespace perfx {

class ChunkReader {
public:
    explicit ChunkReader(const Recording& recording);

    // Calls `visit(record, offset)`.
    template <typename Visit>
    void for_each_record(const Chunk& chunk, const Visit& visit) {
        const Bytes bytes = load(chunk);
        const Stream& stream = recording_.streams[chunk.stream];
        for (size_t at = 0; at < bytes.size();) {
            const Record record = checked_record_at(bytes.subspan(at), stream);
            if (has_untimed_events_ && record.type != PERF_RECORD_SAMPLE) [[unlikely]]
                latest_ = std::max(latest_, recording_.events.origin_of(record).time);
            visit(record, chunk.offset + at);
            at += record.length;
        }
    }

    // Calls `visit(sample)` for what a record from for_each_record() holds. A group's leader
    // gives a sample for each member that has counted since the last one.
    template <typename Visit>
    void for_each_sample_in(const Record& record, uint64_t offset, const Visit& visit) {
        if (!decode(record, offset))
            return;
        if (!sample_.event->samples_totals()) [[likely]] {
            visit(sample_);
            return;
        }
        Sample member = sample_;
        for (size_t i = 0; i < sample_.total_count(); i++) {
            if (as_member(sample_.total(i), member))
                visit(member);
        }
    }

    template <typename Visit>
    void for_each_sample(const Chunk& chunk, const Visit& visit) {
        for_each_record(chunk, [&](const Record& record, uint64_t offset) {
            if (record.type == PERF_RECORD_SAMPLE)
                for_each_sample_in(record, offset, visit);
        });
    }

    const Losses& losses() const { return losses_; }

private:
    Bytes load(const Chunk& chunk);
    bool as_member(Total total, Sample& member);
    uint64_t total_before(Total total);
    void find_deferred_callchain();

    bool decode(const Record& record, uint64_t offset) {
        const RecordedEvent* event = recording_.events.of_sample(record);
        if (event == nullptr || decode_sample(record, *event, sample_) == SampleFit::too_short)
            [[unlikely]] {
            losses_.add(event == nullptr ? Loss::samples_of_unknown_events
                                         : Loss::malformed_records);
            return false;
        }
        sample_.moment = {is_timed_ ? sample_.time : 0, base_ + offset};
        if (has_untimed_events_) [[unlikely]] {
            latest_ = std::max(latest_, sample_.time);
            sample_.moment.time = event->has(PERF_SAMPLE_TIME) ? sample_.time : latest_;
        }
        if (has_deferred_chains_) [[unlikely]]
            find_deferred_callchain();
        return true;
    }

    const Recording& recording_;
    const bool is_timed_;
    // In a timed recording. Their samples come after the latest record before them.
    const bool has_untimed_events_;
    const bool has_deferred_chains_;
    std::unique_ptr<std::byte[]> buffer_;
    uint64_t base_ = 0;
    uint64_t latest_ = 0;
    std::map<CounterKey, uint64_t> totals_;
    std::string deferred_record_;
    Sample sample_;
    Losses losses_;
};

}  // namespace perfx
