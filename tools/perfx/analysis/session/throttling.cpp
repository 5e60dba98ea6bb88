// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/throttling.h"

#include "analysis/session/chunk_reader.h"

namespace perfx {

Throttling find_throttling(const Recording& recording) {
    // The next tick ends it. A task that sleeps before then is told only when it runs again.
    constexpr uint64_t longest_tick = 10'000'000;
    Throttling found{.count = recording.scan.losses.count(Loss::throttles)};
    if (found.count == 0)
        return found;

    // By stream: since when.
    std::map<uint64_t, uint64_t> throttled;
    std::map<const RecordedEvent*, uint64_t> times;
    ChunkReader reader(recording);
    for (const Chunk& chunk : recording.scan.chunks) {
        if (chunk.is_trace())
            continue;
        reader.for_each_record(chunk, [&](const Record& record, uint64_t) {
            constexpr size_t size = record_header_size + 24;
            if ((record.type != PERF_RECORD_THROTTLE && record.type != PERF_RECORD_UNTHROTTLE) ||
                record.size < size)
                return;
            ByteReader body = record.body();
            const auto time = body.read<uint64_t>();
            const auto id = body.read<uint64_t>();
            const auto stream = body.read<uint64_t>();
            if (record.type == PERF_RECORD_THROTTLE) {
                throttled[stream] = time;
            } else if (const auto since = throttled.extract(stream);
                       since && since.mapped() < time) {
                uint64_t& sum = times[recording.events.with_id(id)];
                sum += std::min(time - since.mapped(), longest_tick);
                found.time = std::max(found.time, sum);
            }
        });
    }
    return found;
}

}  // namespace perfx
