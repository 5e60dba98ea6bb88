// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/throttling.h"

#include "analysis/session/order/timed_rows.h"
#include "analysis/session/pass.h"

namespace perfx {
namespace {

struct ThrottleRecord {
    uint64_t type;
    uint64_t time;
    uint64_t id;
    uint64_t stream;
};

// Its output is the bytes of ThrottleRecords.
struct ThrottleReader {
    using Row = ThrottleRecord;

    static void read(const Chunk& chunk, SampleReader& reader, TimedRows& rows) {
        if (chunk.is_trace())
            return;
        reader.records().for_each_record(chunk, [&](const Record& record, uint64_t) {
            constexpr size_t size = record_header_size + 24;
            const bool starts = record.type == PERF_RECORD_THROTTLE;
            if ((!starts && record.type != PERF_RECORD_UNTHROTTLE) || record.size < size)
                return;
            ByteReader body = record.body();
            const ThrottleRecord found = {record.type, body.read<uint64_t>(), body.read<uint64_t>(),
                                          body.read<uint64_t>()};
            rows.add(found.time, found, sizeof(found));
        });
    }

    static void write(const TimeSlice& slice, LineBuffer& out) {
        slice.write<Row>(out, [&](uint64_t, const Row& row, std::string_view) {
            out << text_of(std::as_bytes(std::span(&row, 1)));
        });
    }
};

}  // namespace

Throttling find_throttling(const Session& session) {
    // The next tick ends a throttle. A task that sleeps before then is told only when it runs
    // again.
    constexpr uint64_t longest_tick = 10'000'000;
    const Recording& recording = session.recording();
    Throttling found{.count = recording.scan.losses.count(Loss::throttles)};
    if (found.count == 0)
        return found;

    // For each stream that is throttled, the time at which that began.
    std::map<uint64_t, uint64_t> throttled;
    std::map<const RecordedEvent*, uint64_t> times;
    const auto take = [&](const ThrottleRecord& record) {
        if (record.type == PERF_RECORD_THROTTLE) {
            throttled[record.stream] = record.time;
        } else if (const auto since = throttled.extract(record.stream);
                   since && since.mapped() < record.time) {
            uint64_t& sum = times[recording.events.with_id(record.id)];
            sum += std::min(record.time - since.mapped(), longest_tick);
            found.time = std::max(found.time, sum);
        }
    };
    Pass(session).write_in_time_order<ThrottleReader>(
        [] { return std::make_unique<ThrottleReader>(); }, "",
        [&](std::string_view records) {
            for (; !records.empty(); records.remove_prefix(sizeof(ThrottleRecord))) {
                ThrottleRecord record{};
                std::memcpy(&record, records.data(), sizeof(record));
                take(record);
            }
        });
    return found;
}

}  // namespace perfx
