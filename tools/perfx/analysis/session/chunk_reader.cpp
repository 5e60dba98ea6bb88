// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/chunk_reader.h"

namespace perfx {

ChunkReader::ChunkReader(const Recording& recording, Refine refine)
    : recording_(recording),
      is_timed_(recording.events.is_timed()),
      has_untimed_events_(is_timed_ && !std::ranges::all_of(recording.events.all(),
                                                            [](const RecordedEvent& event) {
                                                                return event.has(PERF_SAMPLE_TIME);
                                                            })),
      refine_(std::move(refine)),
      has_more_to_do_(!recording.scan.deferred_chains.empty() || refine_),
      buffer_(std::make_unique_for_overwrite<std::byte[]>(Window::capacity)) {
    const std::span events = recording.events.recorded();
    const auto first = std::ranges::find_if(events, &RecordedEvent::takes_samples);
    if (first != events.end() && first->flat.size != 0 && is_timed_ && !has_untimed_events_ &&
        !has_more_to_do_ && !recording.header.swapped) {
        flat_fields_ = first->attr.sample_type;
        flat_ = first->flat;
    }
}

Bytes ChunkReader::read(const Chunk& chunk) {
    const Stream& stream = recording_.streams[chunk.stream];
    if (chunk.size > capacity_) {
        // Frames differ a little in size, and the next one should fit too.
        capacity_ = chunk.size + Window::capacity;
        buffer_ = std::make_unique_for_overwrite<std::byte[]>(capacity_);
    }
    const std::span bytes(buffer_.get(), chunk.size);
    stream.input->read(chunk.offset, bytes);
    base_ = stream.base;
    latest_ = chunk.latest;
    totals_ = chunk.totals;
    return bytes;
}

Record ChunkReader::next_record(Bytes bytes, const Stream& stream) {
    const Record record = checked_record_at(bytes, stream);
    if (has_untimed_events_ && record.type != PERF_RECORD_SAMPLE)
        latest_ = std::max(latest_, recording_.events.origin_of(record).time);
    return record;
}

uint64_t ChunkReader::total_before(Total total) {
    const CounterKey key = counter_key(*sample_.event, total.id, sample_.tid);
    if (!sample_.event->attr.write_backward)
        return std::exchange(totals_[key], total.value);
    const std::vector<TimedTotal>& all = recording_.scan.backward_totals;
    const auto own =
        std::ranges::lower_bound(all, std::pair(key, sample_.time), {}, &TimedTotal::order);
    return own != all.begin() && own[-1].key == key ? own[-1].value : 0;
}

bool ChunkReader::take_member(size_t index) {
    const Total total = sample_.total(index);
    Sample& member = member_ = sample_;
    member.event = recording_.events.with_id(total.id);
    if (member.event == nullptr) {
        losses_.add(Loss::samples_of_unknown_events);
        return false;
    }
    const uint64_t before = total_before(total);
    // A total that went down is a new counter's, as when a thread id is used again.
    member.period = total.value >= before ? total.value - before : total.value;
    return member.period > 0;
}

void ChunkReader::complete_sample() {
    if (!recording_.scan.deferred_chains.empty())
        find_deferred_callchain();
    if (refine_ && sample_.event->added_fields != 0)
        refine_(sample_);
}

void ChunkReader::find_deferred_callchain() {
    sample_.deferred_callchain = {};
    const Words& chain = sample_.callchain;
    if (chain.size() < 2 || chain[chain.size() - 2] != context_user_deferred)
        return;
    const uint64_t cookie = chain[chain.size() - 1];
    const auto& all = recording_.scan.deferred_chains;
    const auto found = std::ranges::lower_bound(all, cookie, {}, &DeferredChain::cookie);
    if (found == all.end() || found->cookie != cookie)
        return;

    const Stream& stream = recording_.streams[found->stream];
    deferred_record_.resize(found->size);
    stream.input->read(found->offset, std::as_writable_bytes(std::span(deferred_record_)));
    ByteReader in(bytes_of(deferred_record_), stream.swapped);
    const auto count = in.read<uint64_t>();
    if (count > in.rest().size() / 8)
        losses_.add(Loss::malformed_records);
    else
        sample_.deferred_callchain = {in.rest().data(), count, stream.swapped};
}

}  // namespace perfx
