// SPDX-License-Identifier: GPL-2.0
#include "perfdata/scan.h"

#include <fmt/core.h>

#include "base/parallel.h"
#include "perfdata/frame_summary.h"
#include "perfdata/framing.h"
#include "perfdata/records.h"

namespace perfx {
namespace {

constexpr uint64_t usual_segment_size = uint64_t{4} << 20;
// Cap the number of segments, so that a huge sparse file cannot exhaust memory.
constexpr uint64_t most_segments = 16384;

struct Segment {
    Scan scan;
    // Where this segment's walk started, if it did, and where the next segment's must start.
    std::optional<uint64_t> first;
    uint64_t next = 0;
    bool ends_in_gap = false;
};

bool is_kept(uint32_t type) {
    using namespace record_type;
    constexpr std::array<uint32_t, 19> types = {PERF_RECORD_MMAP,
                                                PERF_RECORD_MMAP2,
                                                PERF_RECORD_COMM,
                                                PERF_RECORD_FORK,
                                                PERF_RECORD_EXIT,
                                                PERF_RECORD_KSYMBOL,
                                                PERF_RECORD_CGROUP,
                                                PERF_RECORD_READ,
                                                attr,
                                                event_type,
                                                tracing_data,
                                                build_id,
                                                auxtrace_info,
                                                event_update,
                                                time_conv,
                                                record_type::feature,
                                                simpleperf_kallsyms,
                                                simpleperf_event_id,
                                                simpleperf_tracing_data};
    return std::ranges::count(types, type) > 0;
}

class Walk {
public:
    Walk(const Stream& stream, uint32_t number, const EventSet& events)
        : stream_(stream),
          number_(number),
          events_(events),
          framing_(*stream.input, stream.end, stream.swapped, events) {}

    Segment guessing(uint64_t offset, uint64_t until) {
        const auto first = framing_.find_records(offset, offset + max_record_size);
        return first ? from(*first, until) : Segment();
    }

    Segment from(uint64_t offset, uint64_t until) {
        segment_ = {{}, offset};
        while (offset < until)
            offset = step(offset, until);
        segment_.next = offset;
        if (samples_ > 0)
            segment_.scan.record_counts[PERF_RECORD_SAMPLE] = std::exchange(samples_, 0);
        return std::move(segment_);
    }

private:
    using Verdict = Framing::Verdict;

    uint64_t step(uint64_t offset, uint64_t until) {
        Record record;
        const Verdict verdict = framing_.judge(offset, record);
        if (verdict == Verdict::cut_short && record.is_compressed())
            segment_.scan.remnants.push_back(
                {offset, std::min<size_t>(record.size, stream_.end - offset)});
        if (verdict == Verdict::cut_short && take_cut_trace(offset, record))
            return stream_.end;
        if (verdict == Verdict::bad || verdict == Verdict::cut_short)
            return skip(offset, offset + 1, verdict == Verdict::cut_short);
        if (verdict == Verdict::good && record.type == PERF_RECORD_SAMPLE && events_.uniform()) {
            if (const uint64_t next = take_uniform_samples(offset, until); next > offset)
                return next;
        }

        const uint64_t next = offset + record.length;
        if (verdict == Verdict::doubtful || !is_followed_by_a_type(offset, record)) {
            if (const auto resume = look_closer(offset, record, verdict))
                return skip(offset, *resume, false);
            framing_.judge(offset, record);
        }
        take(offset, record, verdict == Verdict::good);
        return next;
    }

    // A trace is worth reading as far as it goes.
    bool take_cut_trace(uint64_t offset, Record record) {
        if (record.type != record_type::auxtrace ||
            record.size < shape_of(record_type::auxtrace)->fixed_size ||
            record.size >= stream_.end - offset)
            return false;
        const std::string header = stream_.input->read(offset, record.size);
        if (framing_.find_records(offset + 1, stream_.end))
            return false;
        const uint64_t missing = record.length - (stream_.end - offset);
        record.bytes = bytes_of(header);
        record.length -= missing;
        segment_.scan.cut_trace = offset;
        take_trace(offset, record,
                   segment_.scan.chunks.empty() ? 0 : segment_.scan.chunks.back().latest);
        segment_.scan.losses.add(
            Loss::truncated_traces, 1,
            fmt::format("{} is cut short inside the trace at offset {:#x}: {} bytes are missing",
                        stream_.input->name(), offset, missing));
        return true;
    }

    void take_trace(uint64_t offset, const Record& record, uint64_t time) {
        ByteReader in = record.body();
        in.take(3 * sizeof(uint64_t));
        const uint64_t size = record.length - record.size;
        segment_.scan.traces.push_back({number_, in.read<uint32_t>(), in.read<int32_t>(),
                                        in.read<int32_t>(), offset + record.size, size, time});
        segment_.scan.losses.add(Loss::undecoded_trace_bytes, size);
    }

    bool is_followed_by_a_type(uint64_t offset, const Record& record) {
        const Bytes bytes = framing_.buffered(offset);
        return record.length + 4 <= bytes.size() &&
               load<uint32_t>(&bytes[record.length], false) != 0;
    }

    // Where to look for the next good record, if this one is part of the damage.
    std::optional<uint64_t> look_closer(uint64_t offset, const Record& record, Verdict verdict) {
        const uint64_t next = offset + record.length;
        Record following;
        const bool before_damage = framing_.judge(next, following) == Verdict::bad;
        if (verdict == Verdict::doubtful) {
            // A known record with others inside it has a false size.
            if (before_damage || (shape_of(record.type) != nullptr &&
                                  framing_.find_records(offset + record_header_size, next)))
                return offset + 1;
        } else if (before_damage && following.type == 0 && record.length == record.size) {
            // A name or a map is worth more than the time and CPU that end its record.
            const bool is_sample = record.type == PERF_RECORD_SAMPLE;
            framing_.judge(offset, following);
            const size_t spare = is_sample ? 0 : events_.origin_of(following).size;
            const uint64_t zeroed = framing_.zeroed_before(next, record.size);
            if (zeroed > 0 && record.is_compressed())
                segment_.scan.remnants.push_back({offset, record.size - zeroed});
            if (zeroed > spare)
                return next;
        }
        return std::nullopt;
    }

    uint64_t skip(uint64_t offset, uint64_t search_from, bool runs_past_end) {
        const auto found = framing_.find_records(search_from, stream_.end);
        const uint64_t next = found.value_or(stream_.end), size = next - offset;
        const std::string& name = stream_.input->name();
        segment_.scan.losses.add(
            Loss::damaged_bytes, size,
            runs_past_end && !found
                ? fmt::format("{} is cut short inside the record at offset {:#x}: {} bytes skipped",
                              name, offset, size)
                : fmt::format("{} is damaged at offset {:#x}: {} bytes skipped, up to {:#x}", name,
                              offset, size, next));
        segment_.ends_in_gap = true;
        return next;
    }

    // The usual case in a loop of its own. With a constant stride the processor can run ahead,
    // where it would otherwise wait for each size. The last sample is left to step().
    uint64_t take_uniform_samples(uint64_t offset, uint64_t until) {
        const auto [size, time_offset] = *events_.uniform();
        const bool swapped = stream_.swapped;
        const Bytes bytes = framing_.buffered(offset);
        const auto is_sample = [&, size = size](size_t at) {
            return load<uint32_t>(bytes.data() + at, swapped) == PERF_RECORD_SAMPLE &&
                   load<uint16_t>(bytes.data() + at + 6, swapped) == size;
        };
        if (bytes.size() < size + record_header_size || !is_sample(0))
            return offset;
        const size_t limit = std::min(until - offset, bytes.size() - size - record_header_size);
        const size_t room = room_in_chunk(offset, size);
        uint64_t least = UINT64_MAX, most = 0;
        size_t at = 0;
        for (; at < limit && at + size <= room && is_sample(at + size); at += size) {
            if (events_.of_sample(
                    {PERF_RECORD_SAMPLE, 0, 0, 0, {bytes.data() + at, size}, swapped}) == nullptr)
                break;
            const uint64_t time =
                time_offset ? load<uint64_t>(bytes.data() + at + *time_offset, swapped) : 0;
            least = std::min(least, time);
            most = std::max(most, time);
        }
        if (at > 0 && time_offset)
            note_samples(extend_chunk(offset, at), at / size, least, most);
        else if (at > 0)
            note_untimed_samples(extend_chunk(offset, at), at / size);
        return offset + at;
    }

    // How many bytes from `offset` can go in one chunk, of which `size` must.
    size_t room_in_chunk(uint64_t offset, size_t size) const {
        const std::vector<Chunk>& chunks = segment_.scan.chunks;
        const bool continues = !chunks.empty() &&
                               chunks.back().offset + chunks.back().size == offset &&
                               chunks.back().size + size <= Window::capacity;
        return Window::capacity - (continues ? chunks.back().size : 0);
    }

    Chunk& extend_chunk(uint64_t offset, size_t size) {
        std::vector<Chunk>& chunks = segment_.scan.chunks;
        if (room_in_chunk(offset, size) == Window::capacity) {
            Chunk& chunk = chunks.emplace_back();
            chunk.stream = number_;
            chunk.offset = offset;
            chunk.follows_gap = std::exchange(segment_.ends_in_gap, false);
        }
        chunks.back().size += size;
        return chunks.back();
    }

    static void note_times(Chunk& chunk, uint64_t least, uint64_t most) {
        chunk.earliest = std::min(chunk.earliest, least);
        chunk.latest = std::max(chunk.latest, most);
    }

    void note_untimed_samples(Chunk& chunk, uint64_t count) {
        samples_ += count;
        chunk.has_untimed_samples = true;
    }

    void note_samples(Chunk& chunk, uint64_t count, uint64_t least, uint64_t most) {
        Scan& scan = segment_.scan;
        samples_ += count;
        note_times(chunk, least, most);
        scan.first_sample_time = std::min(scan.first_sample_time, least);
        scan.last_sample_time = std::max(scan.last_sample_time, most);
    }

    void take(uint64_t offset, const Record& record, bool is_good) {
        Chunk& chunk =
            extend_chunk(offset, record.length > max_record_size ? record.size : record.length);
        if (record.type != PERF_RECORD_SAMPLE) {
            take_other(offset, record, chunk);
            return;
        }
        Sample own;
        if (!is_good) {
            // Pass 2 counts what is wrong with it.
            const RecordedEvent* event = events_.of_sample(record);
            if (event == nullptr || decode_sample(record, *event, own) == SampleFit::too_short) {
                samples_++;
                return;
            }
        }
        const Sample& sample = is_good ? framing_.sample() : own;
        if (sample.event != nullptr && sample.event->has(PERF_SAMPLE_TIME))
            note_samples(chunk, 1, sample.time, sample.time);
        else
            note_untimed_samples(chunk, 1);
        if (sample.event != nullptr && sample.event->samples_totals()) {
            for (size_t i = 0; i < sample.total_count(); i++) {
                const Total total = sample.total(i);
                const CounterKey key = counter_key(*sample.event, total.id, sample.tid);
                if (sample.event->attr.write_backward)
                    segment_.scan.backward_totals.push_back({key, sample.time, total.value});
                else
                    chunk.totals[key] = total.value;
            }
        }
    }

    void take_other(uint64_t offset, const Record& record, Chunk& chunk) {
        Scan& scan = segment_.scan;
        scan.record_counts[record.type]++;
        const RecordShape* shape = shape_of(record.type);
        if (shape == nullptr)
            return;
        if (record.size < shape->fixed_size) {
            scan.losses.add(
                Loss::malformed_records, 1,
                fmt::format("the {} record at offset {:#x} is too short, and was skipped",
                            shape->name, offset));
            return;
        }
        if (const RecordOrigin origin = events_.origin_of(record); origin.size > 0)
            note_times(chunk, origin.time, origin.time);
        if (is_kept(record.type))
            scan.kept.push_back({number_, offset, std::string(text_of(record.bytes))});
        else if (record.type == record_type::callchain_deferred)
            take_deferred_chain(offset, record);
        else if (record.type == record_type::compressed)
            take_summary(offset, record);
        else if (record.type == record_type::auxtrace)
            take_trace(offset, record, chunk.latest);
        else
            count_reported_loss(record, scan.losses);
    }

    void take_deferred_chain(uint64_t offset, const Record& record) {
        ByteReader in = record.body();
        const auto cookie = in.read<uint64_t>(), count = in.read<uint64_t>();
        const uint64_t words = 1 + std::min<uint64_t>(count, in.rest().size() / 8);
        segment_.scan.deferred_chains.push_back({cookie, number_, static_cast<uint16_t>(8 * words),
                                                 offset + record_header_size + sizeof(cookie)});
    }

    // The checksums are compared here, while the frame is still in the page cache.
    void take_summary(uint64_t offset, const Record& record) {
        std::vector<SummarizedFrame>& frames = segment_.scan.frames;
        if (auto frame =
                frame_ended_by(record, offset, stream_, frames.empty() ? 0 : frames.back().end))
            frames.push_back(std::move(*frame));
    }

    static void count_reported_loss(const Record& record, Losses& losses) {
        constexpr uint16_t dropped_by_bpf_filter = 1 << 15;
        if (record.type == PERF_RECORD_LOST)
            losses.add(Loss::lost_records, read_lost_count(record));
        else if (record.type == PERF_RECORD_LOST_SAMPLES &&
                 (record.misc & dropped_by_bpf_filter) == 0)
            losses.add(Loss::lost_samples, read_lost_count(record));
        else if (record.type == PERF_RECORD_THROTTLE)
            losses.add(Loss::throttles);
        else if (record.type == PERF_RECORD_AUX)
            count_trace_flags(load<uint64_t>(&record.bytes[24], record.swapped), losses);
    }

    static void count_trace_flags(uint64_t flags, Losses& losses) {
        const auto count = [&](uint64_t any) { return (flags & any) != 0 ? 1U : 0; };
        losses.add(Loss::truncated_traces, count(PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL));
        losses.add(Loss::partial_traces, count(PERF_AUX_FLAG_PARTIAL));
        losses.add(Loss::collided_traces, count(PERF_AUX_FLAG_COLLISION));
    }

    const Stream& stream_;
    uint32_t number_;
    const EventSet& events_;
    Framing framing_;
    Segment segment_;
    uint64_t samples_ = 0;
};

template <typename T>
void move_to_end(std::vector<T>& to, std::vector<T>& from) {
    to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
    from = std::vector<T>();
}

}  // namespace

void throw_changed(const Stream& stream) {
    throw Error(fmt::format("{} changed while it was being read", stream.input->name()),
                "wait for whatever is writing it, and try again");
}

void Scan::append(Scan&& later) {
    move_to_end(chunks, later.chunks);
    move_to_end(backward_totals, later.backward_totals);
    move_to_end(remnants, later.remnants);
    move_to_end(frames, later.frames);
    cut_trace = later.cut_trace ? later.cut_trace : cut_trace;
    move_to_end(kept, later.kept);
    move_to_end(traces, later.traces);
    move_to_end(deferred_chains, later.deferred_chains);
    for (const auto& [type, count] : later.record_counts)
        record_counts[type] += count;
    first_sample_time = std::min(first_sample_time, later.first_sample_time);
    last_sample_time = std::max(last_sample_time, later.last_sample_time);
    losses.add_all(later.losses);
}

Scan scan(const Stream& stream, uint32_t stream_number, uint64_t until, const EventSet& events,
          unsigned jobs, Progress& progress) {
    until = std::min(until, stream.end);
    const uint64_t segment_size =
        std::max(usual_segment_size, (until - stream.begin) / most_segments);
    std::vector<Segment> segments((until - stream.begin + segment_size - 1) / segment_size);
    const auto start_of = [&](size_t i) {
        return std::min(stream.begin + i * segment_size, until);
    };

    std::vector<std::optional<Walk>> walks(jobs);
    const auto walk_of = [&](unsigned worker) -> Walk& {
        return walks[worker] ? *walks[worker]
                             : walks[worker].emplace(stream, stream_number, events);
    };
    // A guess would nearly always fall inside a trace, and the walk leaps over those anyway.
    std::atomic<bool> has_traces = false;
    parallel_for(segments.size(), jobs, [&](size_t i, unsigned worker) {
        if (has_traces && i > 0)
            return;
        segments[i] = i == 0 ? walk_of(worker).from(stream.begin, start_of(1))
                             : walk_of(worker).guessing(start_of(i), start_of(i + 1));
        if (!segments[i].scan.traces.empty())
            has_traces = true;
        progress.advance(start_of(i + 1) - start_of(i));
    });

    Scan whole;
    uint64_t next = stream.begin;
    bool in_gap = false;
    for (size_t i = 0; i < segments.size(); i++) {
        Segment& segment = segments[i];
        if (segment.first != next)
            segment = walk_of(0).from(next, start_of(i + 1));
        if (!segment.scan.chunks.empty())
            segment.scan.chunks.front().follows_gap |= std::exchange(in_gap, false);
        in_gap |= segment.ends_in_gap;
        next = segment.next;
        whole.append(std::move(segment.scan));
    }
    return whole;
}

}  // namespace perfx
