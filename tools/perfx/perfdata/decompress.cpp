// SPDX-License-Identifier: GPL-2.0
#include "perfdata/decompress.h"

#include <deque>
#include <fmt/core.h>
#include <numeric>

#include "base/parallel.h"
#include "base/stages.h"
#include "perfdata/unpacked_source.h"

namespace perfx {
namespace {

// A run is scanned in batches that end where the segments of a plain stream would.
constexpr uint64_t batch_size = uint64_t{4} << 20;
// Unpacking takes longer than scanning, so more threads would only wait.
constexpr unsigned most_jobs_for_a_run = 3;

// Records in memory, at their offsets in the unpacked stream.
struct UnpackedBatch {
    uint64_t offset = 0;
    std::string records;
    // The size of the last one's bulk data, if that was left in the file.
    uint64_t unread = 0;
    // The offsets of those with bulk data that were not compressed, each with its offset in the
    // file.
    std::map<uint64_t, uint64_t> in_file;

    uint64_t end() const { return offset + records.size() + unread; }
};

class BatchSource : public Input::Source {
public:
    explicit BatchSource(const UnpackedBatch& batch) : batch_(batch) {}

    // The scan leaps over bulk data, so zeros can stand for that.
    void read(uint64_t offset, std::span<std::byte> into) const override {
        if (into.empty())
            return;
        const Bytes all = bytes_of(batch_.records);
        const Bytes rest = all.subspan(std::min<uint64_t>(offset - batch_.offset, all.size()));
        const size_t size = std::min(rest.size(), into.size());
        std::memcpy(into.data(), rest.data(), size);
        std::memset(into.data() + size, 0, into.size() - size);
    }

private:
    const UnpackedBatch& batch_;
};

// Cuts what an Unpacker gives into batches.
class Batcher {
public:
    Batcher(Unpacker& unpacker, uint64_t offset, bool swapped)
        : unpacker_(unpacker), offset_(offset), swapped_(swapped) {}

    uint64_t offset() const { return offset_; }

    // Returns false at the end of the run.
    bool fill(UnpackedBatch& batch) {
        batch.offset = offset_;
        batch.records.clear();
        batch.records.reserve(batch_size + max_record_size);
        batch.unread = 0;
        batch.in_file.clear();
        const uint64_t until = (offset_ / batch_size + 1) * batch_size;
        while (offset_ < until && batch.unread == 0) {
            if (rest_.records.empty())
                rest_ = unpacker_.next();
            if (rest_.records.empty())
                break;
            if (rest_.file_offset && has_bulk_data(rest_.records))
                batch.in_file[offset_] = *rest_.file_offset;
            const size_t size = records_starting_within(until - offset_);
            batch.records += text_of(rest_.records.first(size));
            batch.unread = rest_.unread;
            rest_.records = rest_.records.subspan(size);
            offset_ = batch.end();
        }
        return !batch.records.empty();
    }

private:
    bool has_bulk_data(Bytes bytes) const {
        const Record record = record_at(bytes, swapped_);
        return record.length > record.size;
    }

    size_t records_starting_within(uint64_t room) const {
        if (rest_.records.size() <= room || rest_.file_offset)
            return rest_.records.size();
        size_t size = 0;
        while (size < room)
            size += record_at(rest_.records.subspan(size), swapped_).length;
        return size;
    }

    Unpacker& unpacker_;
    Unpacker::Piece rest_;
    uint64_t offset_;
    const bool swapped_;
};

// Makes one chunk of those that follow each other with no gap.
void join_chunks(std::vector<Chunk>& chunks) {
    std::vector<Chunk> joined;
    for (Chunk& chunk : chunks) {
        if (joined.empty() || joined.back().offset + joined.back().size != chunk.offset) {
            joined.push_back(std::move(chunk));
            continue;
        }
        Chunk& all = joined.back();
        all.size += chunk.size;
        all.earliest = std::min(all.earliest, chunk.earliest);
        all.latest = std::max(all.latest, chunk.latest);
        all.has_untimed_samples |= chunk.has_untimed_samples;
        for (const auto& [key, total] : chunk.totals)
            all.totals[key] = total;
    }
    chunks = std::move(joined);
}

class CompressedScan {
public:
    CompressedScan(UnpackedSource& source, uint32_t number, const EventSet& events, unsigned jobs,
                   Progress& progress)
        : source_(source),
          file_(source.packed().file),
          number_(number),
          events_(events),
          jobs_(jobs),
          progress_(progress),
          name_(fmt::format("the decompressed {}", file_.input->name())),
          allowance_(file_.input->name()) {}

    const std::string& name() const { return name_; }
    uint64_t size() const { return size_; }

    // Damage to the compressed data goes to `losses`.
    Scan run(std::span<const SummarizedFrame> frames, Losses& losses) {
        const auto is_intact = [](const SummarizedFrame& frame, uint64_t offset) {
            return frame.offset == offset && frame.intact_end == frame.end;
        };
        uint64_t offset = file_.begin;
        while (!frames.empty()) {
            const SummarizedFrame& first = frames[0];
            size_t intact = 0;
            for (; intact < frames.size() && is_intact(frames[intact], offset); intact++)
                offset = frames[intact].end;
            if (intact > 0) {
                add_frames(frames.first(intact));
                frames = frames.subspan(intact);
            } else if (first.offset > offset) {
                add_run({offset, first.offset, first.offset}, losses);
                offset = first.offset;
            } else {
                add_damaged_frame(first, offset, losses);
                offset = first.end;
                frames = frames.subspan(1);
            }
        }
        add_run({offset, file_.end, file_.end}, losses);
        return std::move(whole_);
    }

private:
    struct ScannedFrame {
        Scan scan;
        uint64_t side_band_bytes = 0;
    };

    Scan scan_batch(const UnpackedBatch& batch) const {
        const auto source = std::make_shared<BatchSource>(batch);
        const Stream stream{std::make_shared<Input>(name_, batch.end(), source), batch.offset,
                            batch.end(), file_.swapped};
        Progress none(false, "", 0);
        return scan(stream, number_, batch.offset + batch.records.size(), events_, 1, none);
    }

    // Lets pass 2 read bulk data and deferred call chains without unpacking what is around them.
    void add_extents(const UnpackedBatch& batch, const Scan& found) {
        const auto add = [&](uint64_t offset, uint64_t size) {
            if (size == 0)
                return;
            const auto later = batch.in_file.lower_bound(offset);
            if (later != batch.in_file.begin()) {
                const auto [start, file_offset] = *std::prev(later);
                if (offset - start < record_in(batch, start).length) {
                    source_.add_extent(offset, size, file_offset + (offset - start));
                    return;
                }
            }
            if (offset + size <= batch.offset + batch.records.size())
                source_.save_extent(offset,
                                    bytes_of(batch.records).subspan(offset - batch.offset, size));
        };
        const std::lock_guard lock(extents_mutex_);
        for (const TraceBuffer& trace : found.traces)
            add(trace.offset, trace.size);
        for (const DeferredChain& chain : found.deferred_chains)
            add(chain.offset, chain.size);
        for (const KeptRecord& kept : found.kept) {
            const Record record = record_in(batch, kept.offset);
            if (record.type == record_type::tracing_data ||
                record.type >= record_type::first_of_simpleperf)
                add(kept.offset + record_header_size, record.length - record_header_size);
        }
    }

    Record record_in(const UnpackedBatch& batch, uint64_t offset) const {
        return record_at(bytes_of(batch.records).subspan(offset - batch.offset), file_.swapped);
    }

    // One thread unpacks the next batch while the others scan theirs.
    void add_run(PackedRun run, Losses& losses) {
        if (run.begin == run.end)
            return;
        Unpacker unpacker(source_.packed(), run, &losses, &allowance_);
        Batcher batcher(unpacker, size_, file_.swapped);
        std::mutex mutex;
        std::deque<Scan> scans;
        bool is_over = false;
        uint64_t shown = run.begin;
        const auto take = [&](UnpackedBatch& batch) -> Scan* {
            const std::lock_guard lock(mutex);
            const SerialStep serial;
            // It stays set if fill() throws.
            if (std::exchange(is_over, true) || !batcher.fill(batch))
                return nullptr;
            is_over = false;
            const uint64_t reached = std::clamp(unpacker.offset(), shown, run.end);
            progress_.advance(reached - std::exchange(shown, reached));
            return &scans.emplace_back();
        };
        const unsigned jobs = std::min(jobs_, most_jobs_for_a_run);
        parallel_for(jobs, jobs, [&](size_t, unsigned) {
            UnpackedBatch batch;
            while (Scan* found = take(batch)) {
                *found = scan_batch(batch);
                add_extents(batch, *found);
            }
        });
        const size_t first_chunk = whole_.chunks.size();
        for (Scan& found : scans)
            whole_.append(std::move(found));
        source_.add_run(size_, run, std::span(whole_.chunks).subspan(first_chunk));
        size_ = batcher.offset();
    }

    // The copies in the summary make up for the names and mappings that are lost with the samples.
    void add_damaged_frame(const SummarizedFrame& frame, uint64_t begin, Losses& losses) {
        const uint64_t offset = size_;
        add_run({begin, frame.end, frame.offset == begin ? frame.intact_end : begin}, losses);
        const auto index = index_of(frame, file_.swapped);
        if (!index)
            return;
        allowance_.earn(frame.summary.size());
        allowance_.spend_on_side_band(index->copies.size());
        for (KeptRecord& kept : scan_copies(*index, offset).kept) {
            if (kept.offset < size_)
                continue;
            size_ = kept.offset + kept.bytes.size();
            whole_.record_counts[record_at(bytes_of(kept.bytes), file_.swapped).type]++;
            whole_.kept.push_back(std::move(kept));
        }
    }

    // `offset` is the frame's.
    Scan scan_copies(const FrameIndex& index, uint64_t offset) const {
        Scan found;
        if (index.copies.empty())
            return found;
        const UnpackedBatch batch{.records = index.copies, .in_file = {}};
        Scan of_copies = scan_batch(batch);
        found.record_counts = std::move(of_copies.record_counts);
        found.losses = std::move(of_copies.losses);
        auto kept = of_copies.kept.begin();
        uint64_t at = 0;
        for (const uint32_t own_offset : index.offsets) {
            while (kept != of_copies.kept.end() && kept->offset < at)
                ++kept;
            if (kept != of_copies.kept.end() && kept->offset == at)
                found.kept.push_back({number_, offset + own_offset, std::move(kept->bytes)});
            at += record_in(batch, at).size;
        }
        return found;
    }

    ScannedFrame scan_by_index(const FrameIndex& index, uint64_t offset, uint32_t size) const {
        Scan found = scan_copies(index, offset);
        for (const auto& [type, count] : index.counts)
            found.record_counts[type] += count;
        if (index.samples > 0)
            found.record_counts[PERF_RECORD_SAMPLE] = index.samples;
        found.first_sample_time = index.first_sample_time;
        found.last_sample_time = index.last_sample_time;
        Chunk& chunk = found.chunks.emplace_back();
        chunk.stream = number_;
        chunk.offset = offset;
        chunk.size = size;
        chunk.earliest = std::min(index.first_sample_time, index.first_other_time);
        chunk.latest = std::max(index.last_sample_time, index.last_other_time);
        chunk.has_untimed_samples = index.has_untimed_samples;
        return {std::move(found), index.copies.size()};
    }

    ScannedFrame scan_by_unpacking(uint64_t offset, uint32_t size) {
        UnpackedBatch batch{.offset = offset, .records = std::string(size, '\0'), .in_file = {}};
        source_.read_frame(offset, std::as_writable_bytes(std::span(batch.records)));
        ScannedFrame frame{scan_batch(batch)};
        join_chunks(frame.scan.chunks);
        add_extents(batch, frame.scan);
        for (const KeptRecord& kept : frame.scan.kept)
            frame.side_band_bytes += record_in(batch, kept.offset).length;
        for (const DeferredChain& chain : frame.scan.deferred_chains)
            frame.side_band_bytes += record_header_size + sizeof(chain.cookie) + chain.size;
        for (const TraceBuffer& trace : frame.scan.traces)
            frame.side_band_bytes += sizeof(trace) + trace.size;
        frame.side_band_bytes += frame.scan.backward_totals.size() * sizeof(TimedTotal);
        return frame;
    }

    // They are intact, and each starts where the one before ends.
    void add_frames(std::span<const SummarizedFrame> frames) {
        std::vector<uint64_t> offsets;
        for (const SummarizedFrame& frame : frames) {
            const uint32_t size = unpacked_size_of(frame, file_.swapped);
            source_.add_frame(size_, size, frame);
            offsets.push_back(std::exchange(size_, size_ + size));
        }
        std::vector<std::unique_ptr<ScannedFrame>> scanned(frames.size());
        parallel_in_order(
            frames.size(), jobs_,
            [&](size_t i, unsigned) {
                const uint32_t size = unpacked_size_of(frames[i], file_.swapped);
                const auto index = index_of(frames[i], file_.swapped);
                scanned[i] =
                    std::make_unique<ScannedFrame>(index ? scan_by_index(*index, offsets[i], size)
                                                         : scan_by_unpacking(offsets[i], size));
            },
            [&](size_t i) {
                const std::unique_ptr<ScannedFrame> frame = std::move(scanned[i]);
                allowance_.earn(frames[i].end - frames[i].offset);
                // A frame is unpacked again for each of the chunks that damage has cut it into.
                allowance_.spend(unpacked_size_of(frames[i], file_.swapped) *
                                 std::max<uint64_t>(frame->scan.chunks.size(), 1));
                allowance_.spend_on_side_band(frame->side_band_bytes);
                whole_.append(std::move(frame->scan));
                progress_.advance(frames[i].end - frames[i].offset);
            });
    }

    UnpackedSource& source_;
    const Stream& file_;
    const uint32_t number_;
    const EventSet& events_;
    const unsigned jobs_;
    Progress& progress_;
    const std::string name_;
    Allowance allowance_;
    std::mutex extents_mutex_;
    Scan whole_;
    // Of the unpacked stream so far.
    uint64_t size_ = 0;
};

size_t compressed_streams_of(const Recording& recording) {
    return static_cast<size_t>(std::ranges::count_if(
        recording.streams, [](const Stream& stream) { return stream.unpacked != nullptr; }));
}

// The bytes of chunks that one of `streams` may hold unpacked. Each job can wait for a few.
size_t budget_for_held_chunks(unsigned jobs, size_t streams) {
    const size_t for_the_jobs = 4 * Window::capacity * jobs;
    return for_the_jobs + (size_t{16} << 20) / std::max<size_t>(streams, 1);
}

}  // namespace

bool has_compressed_records(const Scan& scan) {
    return !scan.remnants.empty() || scan.record_counts.contains(record_type::compressed) ||
           scan.record_counts.contains(record_type::compressed2);
}

Scan decompress(Stream& stream, uint32_t stream_number, Scan packed, const EventSet& events,
                unsigned jobs, Progress& progress) {
    // The unpacked stream has every other record, so it will count their losses again.
    Scan result;
    result.losses = packed.losses.only(Loss::damaged_bytes);
    for (const uint32_t type : {record_type::compressed, record_type::compressed2}) {
        if (packed.record_counts.contains(type))
            result.record_counts[type] = packed.record_counts[type];
    }
    const auto source = std::make_shared<UnpackedSource>(PackedStream{
        stream, std::move(packed.chunks), std::move(packed.remnants), packed.cut_trace});
    CompressedScan compressed(*source, stream_number, events, jobs, progress);
    Scan unpacked = compressed.run(packed.frames, result.losses);
    if (has_compressed_records(unpacked))
        result.losses.add(Loss::malformed_records, 1,
                          "compressed records inside compressed records were skipped");
    result.append(std::move(unpacked));

    source->finish();
    source->expect({}, budget_for_held_chunks(jobs, 1));
    stream.input = std::make_shared<Input>(compressed.name(), compressed.size(), source);
    stream.begin = 0;
    stream.end = compressed.size();
    stream.unpacked = source;
    return result;
}

bool has_random_access(const Recording& recording) {
    // The last of perfx's frames has no summary, and makes a short run.
    constexpr size_t few_blocks = 32;
    return std::ranges::none_of(recording.streams, [](const Stream& stream) {
        return stream.unpacked && stream.unpacked->block_count() > few_blocks;
    });
}

std::vector<size_t> quickest_chunk_order(const Recording& recording, unsigned jobs) {
    const std::vector<Chunk>& chunks = recording.scan.chunks;
    std::vector<size_t> order(chunks.size());
    std::iota(order.begin(), order.end(), size_t{0});
    if (compressed_streams_of(recording) < 2)
        return order;
    // Only as many streams are open at once as there are jobs.
    std::vector<size_t> seen(recording.streams.size());
    std::vector<std::pair<uint32_t, size_t>> turns;
    turns.reserve(chunks.size());
    for (const Chunk& chunk : chunks)
        turns.emplace_back(chunk.stream / jobs, seen[chunk.stream]++);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return turns[i]; });
    return order;
}

ExpectTimeOrder::ExpectTimeOrder(const Recording& recording, unsigned jobs)
    : recording_(recording),
      budget_(budget_for_held_chunks(jobs, compressed_streams_of(recording))) {
    std::vector<std::vector<const Chunk*>> by_stream(recording.streams.size());
    for (const Chunk& chunk : recording.scan.chunks) {
        if (recording.streams[chunk.stream].unpacked && !chunk.is_trace())
            by_stream[chunk.stream].push_back(&chunk);
    }
    for (size_t i = 0; i < by_stream.size(); i++) {
        std::ranges::stable_sort(by_stream[i], {}, &Chunk::earliest);
        std::vector<uint64_t> offsets;
        offsets.reserve(by_stream[i].size());
        for (const Chunk* chunk : by_stream[i])
            offsets.push_back(chunk->offset);
        if (!offsets.empty())
            recording.streams[i].unpacked->expect(offsets, budget_);
    }
}

ExpectTimeOrder::~ExpectTimeOrder() {
    for (const Stream& stream : recording_.streams) {
        if (stream.unpacked)
            stream.unpacked->expect({}, budget_);
    }
}

}  // namespace perfx
