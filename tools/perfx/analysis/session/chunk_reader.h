// SPDX-License-Identifier: GPL-2.0
// Pass 2, for one thread: a chunk's records, and the samples in them.
#pragma once

#include <functional>

#include "perfdata/recording.h"
#include "perfdata/sample.h"

namespace perfx {

class ChunkReader {
public:
    // It completes a sample of an event that has added fields.
    using Refine = std::function<void(Sample&)>;

    explicit ChunkReader(const Recording& recording, Refine refine = {});

    // Calls `visit(record, offset)`.
    template <typename Visit>
    void for_each_record(const Chunk& chunk, const Visit& visit) {
        const Bytes bytes = read(chunk);
        const Stream& stream = recording_.streams[chunk.stream];
        for (size_t at = 0; at < bytes.size();) {
            const Record record = next_record(bytes.subspan(at), stream);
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
        // With one call of `visit`, it can be inlined.
        const bool has_totals = sample_.event->samples_totals();
        const size_t count = has_totals ? sample_.total_count() : 1;
        for (size_t i = 0; i < count; i++) {
            if (!has_totals || take_member(i))
                visit(has_totals ? member_ : sample_);
        }
    }

    template <typename Visit>
    void for_each_sample(const Chunk& chunk, const Visit& visit) {
        // The hottest loop there is, so it makes a Record of nothing but a sample.
        const Bytes bytes = read(chunk);
        const Stream& stream = recording_.streams[chunk.stream];
        const bool swapped = stream.swapped;
        for (size_t at = 0; at < bytes.size();) {
            const std::byte* start = bytes.data() + at;
            const size_t left = bytes.size() - at;
            const uint16_t size =
                left >= record_header_size ? load<uint16_t>(start + 6, swapped) : 0;
            if (size < record_header_size || size > left ||
                load<uint32_t>(start, swapped) != PERF_RECORD_SAMPLE) [[unlikely]] {
                at += next_record(bytes.subspan(at), stream).length;
                continue;
            }
            for_each_sample_in({PERF_RECORD_SAMPLE,
                                load<uint16_t>(start + 4, swapped),
                                size,
                                size,
                                {start, size},
                                swapped},
                               chunk.offset + at, visit);
            at += size;
        }
    }

    // The same with a loop of its own for samples that have only the commonest fields. Its Sample
    // is a local variable, so the compiler drops the fields that `visit` does not read. The price
    // is a second copy of `visit`.
    template <typename Visit>
    void for_each_sample_quickly(const Chunk& chunk, const Visit& visit) {
        const Bytes bytes = read(chunk);
        const Stream& stream = recording_.streams[chunk.stream];
        const uint64_t fields = flat_fields_, position = base_ + chunk.offset;
        const FlatLayout layout = flat_;
        const std::byte* const first = bytes.data();
        Sample sample;
        for (size_t at = 0; at < bytes.size();) {
            const std::byte* const start = first + at;
            const RecordedEvent* event = nullptr;
            if (fields != 0 && bytes.size() - at >= layout.size &&
                load<uint32_t>(start, false) == PERF_RECORD_SAMPLE &&
                load<uint16_t>(start + 6, false) == layout.size) [[likely]]
                event = recording_.events.of_sample(
                    {PERF_RECORD_SAMPLE, 0, 0, 0, {start, layout.size}, false});
            if (event == nullptr || event->attr.sample_type != fields) [[unlikely]] {
                at += visit_record(bytes.subspan(at), stream, chunk.offset + at, visit);
                continue;
            }
            sample.event = event;
            sample.misc = load<uint16_t>(start + 4, false);
            decode_flat(start, layout, *event, sample);
            sample.moment = {sample.time, position + at};
            visit(std::as_const(sample));
            at += layout.size;
        }
    }

    const Losses& losses() const { return losses_; }

private:
    // Returns the record's length.
    template <typename Visit>
    [[gnu::noinline, gnu::flatten]] size_t visit_record(Bytes bytes, const Stream& stream,
                                                        uint64_t offset, const Visit& visit) {
        const Record record = next_record(bytes, stream);
        if (record.type == PERF_RECORD_SAMPLE)
            for_each_sample_in(record, offset, visit);
        return record.length;
    }

    Bytes read(const Chunk& chunk);
    Record next_record(Bytes bytes, const Stream& stream);
    bool take_member(size_t index);
    uint64_t total_before(Total total);
    void find_deferred_callchain();
    void complete_sample();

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
        if (has_more_to_do_) [[unlikely]]
            complete_sample();
        return true;
    }

    const Recording& recording_;
    const bool is_timed_;
    // In a timed recording. Their samples come after the latest record before them.
    const bool has_untimed_events_;
    const Refine refine_;
    const bool has_more_to_do_;
    // The fields and layout of the samples that need nothing but decode_flat(), or 0.
    uint64_t flat_fields_ = 0;
    FlatLayout flat_;
    size_t capacity_ = Window::capacity;
    std::unique_ptr<std::byte[]> buffer_;
    uint64_t base_ = 0;
    uint64_t latest_ = 0;
    std::map<CounterKey, uint64_t> totals_;
    std::string deferred_record_;
    Sample sample_;
    Sample member_;
    Losses losses_;
};

}  // namespace perfx
