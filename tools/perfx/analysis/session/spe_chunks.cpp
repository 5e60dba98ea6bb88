// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/spe_chunks.h"

#include "base/parallel.h"

namespace perfx {
namespace {

constexpr uint64_t usual_size = Window::capacity;
// Only data with no three good records in a row grows this large, and is then cut anywhere.
constexpr uint64_t largest_size = 32 * usual_size;

class Cutter {
public:
    Cutter(const Recording& recording, const std::optional<CounterClock>& clock, uint32_t number)
        : clock_(clock),
          number_(number),
          buffer_(recording.scan.traces[number]),
          input_(*recording.streams[buffer_.stream].input) {}

    std::vector<Chunk> cut() {
        std::vector<Chunk> chunks;
        uint64_t start = 0, start_time = buffer_.size > 0 ? first_time(0) : 0;
        for (uint64_t near = usual_size; start < buffer_.size; near += usual_size) {
            const auto end =
                near + usual_size / 2 < buffer_.size ? boundary_after(near) : buffer_.size;
            if (!end && near - start < largest_size)
                continue;
            Chunk& chunk = chunks.emplace_back();
            chunk.stream = buffer_.stream;
            chunk.trace = number_;
            chunk.offset = buffer_.offset + start;
            chunk.size = static_cast<uint32_t>(end.value_or(near) - start);
            chunk.latest = buffer_.time;
            chunk.earliest = start_time;
            start += chunk.size;
            start_time = start < buffer_.size ? first_time(start) : 0;
        }
        return chunks;
    }

    uint64_t last_time() {
        const SpeBytes end = read(buffer_.size - std::min<uint64_t>(buffer_.size, wide), wide);
        uint64_t time = 0;
        for (size_t at = end.next_record(0); at < end.bytes.size();) {
            const auto shape = end.shape_at(at);
            time = shape ? time_of(end, at, *shape) : time;
            at = end.next_record(at + (shape ? shape->size : 1));
        }
        return time;
    }

private:
    // Enough for a few records of the usual size, and of any size.
    static constexpr size_t narrow = 512, wide = 4 * SpeShape::longest;

    SpeBytes read(uint64_t offset, size_t size) {
        size = std::min<uint64_t>(size, buffer_.size - offset);
        if (offset < read_at_ || offset + size > read_at_ + bytes_.size()) {
            // A chunk's first records come right after where its start is looked for.
            bytes_.resize(std::min<uint64_t>(size + narrow, buffer_.size - offset));
            input_.read(buffer_.offset + offset, bytes_);
            read_at_ = offset;
        }
        return {Bytes(bytes_).subspan(offset - read_at_, size), offset};
    }

    std::optional<uint64_t> boundary_after(uint64_t offset) {
        for (const size_t size : {narrow, wide}) {
            if (const auto boundary = read(offset, size).find_boundary())
                return offset + *boundary;
        }
        return std::nullopt;
    }

    uint64_t time_of(const SpeBytes& data, size_t at, const SpeShape& shape) const {
        return clock_ && shape.has_timestamp
                   ? clock_->time_of(spe::word_at(&data.bytes[at + shape.size - 8]))
                   : buffer_.time;
    }

    // A CPU's timestamps never go back, but one may be damaged. 0 if it takes long to find any.
    uint64_t first_time(uint64_t offset) {
        for (const size_t size : {narrow, wide}) {
            const SpeBytes data = read(offset, size);
            std::vector<uint64_t> times;
            for (size_t at = data.skip_padding(0); at < data.bytes.size() && times.size() < 2;) {
                const auto shape = data.shape_at(at);
                if (shape)
                    times.push_back(time_of(data, at, *shape));
                at = shape ? data.skip_padding(at + shape->size) : data.next_record(at + 1);
            }
            if (!times.empty())
                return std::ranges::min(times);
        }
        return 0;
    }

    const std::optional<CounterClock>& clock_;
    const uint32_t number_;
    const TraceBuffer& buffer_;
    const Input& input_;
    std::vector<std::byte> bytes_;
    uint64_t read_at_ = 0;
};

}  // namespace

void add_spe_chunks(Recording& recording, const std::optional<CounterClock>& clock, unsigned jobs) {
    Scan& scan = recording.scan;
    // Of each CPU or thread, only the last data can have the last sample.
    std::map<uint32_t, size_t> last_of_queue;
    for (size_t i = 0; i < scan.traces.size(); i++) {
        if (scan.traces[i].size > 0)
            last_of_queue[scan.traces[i].queue] = i;
    }
    std::vector<std::vector<Chunk>> chunks(scan.traces.size());
    std::vector<uint64_t> last_times(chunks.size());
    parallel_for(chunks.size(), jobs, [&](size_t i, unsigned) {
        Cutter cutter(recording, clock, static_cast<uint32_t>(i));
        chunks[i] = cutter.cut();
        if (!chunks[i].empty() && last_of_queue.at(scan.traces[i].queue) == i)
            last_times[i] = cutter.last_time();
    });
    size_t count = scan.chunks.size();
    for (const std::vector<Chunk>& some : chunks)
        count += some.size();
    scan.chunks.reserve(count);
    for (std::vector<Chunk>& some : chunks) {
        for (Chunk& chunk : some) {
            if (chunk.earliest != 0)
                scan.first_sample_time = std::min(scan.first_sample_time, chunk.earliest);
            scan.last_sample_time = std::max(scan.last_sample_time, chunk.earliest);
            scan.chunks.push_back(std::move(chunk));
        }
    }
    for (const uint64_t time : last_times)
        scan.last_sample_time = std::max(scan.last_sample_time, time);
}

void SpeChunkDecoder::start(const Chunk& chunk) {
    buffer_.resize(std::max(buffer_.size(), chunk.size + SpeDecoder::slack));
    const std::span bytes(buffer_.data(), chunk.size);
    recording_.streams[chunk.stream].input->read(chunk.offset, bytes);
    decoder_.start({bytes, chunk.offset - recording_.scan.traces[chunk.trace].offset});
}

void SpeChunkDecoder::add_losses(Losses& losses) const {
    losses.add(Loss::spe_bad_packets, decoder_.bad_records());
    losses.add(Loss::spe_skipped_bytes, decoder_.bad_bytes());
}

}  // namespace perfx
