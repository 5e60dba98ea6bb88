// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/timeline.h"

#include "analysis/session/held_sample.h"
#include "analysis/session/pass.h"
#include "perfdata/records.h"

namespace perfx {
namespace {

// The thread that a record is about, which need not be the one that caused it.
std::optional<std::pair<int, int>> subject_of(const Record& record) {
    if (record.size < shape_of(record.type)->fixed_size)
        return std::nullopt;
    if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_EXIT)
        return std::pair(read_task(record).pid, read_task(record).tid);
    if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2)
        return std::pair(read_mmap(record).pid, read_mmap(record).tid);
    if (record.type == PERF_RECORD_COMM)
        return std::pair(read_comm(record).pid, read_comm(record).tid);
    return std::nullopt;
}

class TimelineWorker {
public:
    using Row = HeldSample;

    TimelineWorker(const Session& session, const TimelineRequest& request, bool with_symbols,
                   const MakePrinter& make_printer)
        : recording_(session.recording()),
          request_(request),
          filters_(request.selection.filters()),
          needs_code_(request.selection.needs_code()),
          resolver_(session, with_symbols || request.selection.needs_symbols()),
          filter_(request.selection, session),
          printer_(make_printer(resolver_)) {}

    void read(const Chunk& chunk, SampleReader& reader, TimedRows& rows) {
        if (chunk.is_trace() || (!request_.dump && request_.other_records.empty()))
            read_samples(chunk, reader, rows);
        else
            read_records(chunk, reader.records(), rows);
    }

    [[gnu::flatten]] void write(const TimeSlice& slice, LineBuffer& out) {
        held_.write(slice, out, SamplePrint{*this});
    }

    const Losses& stack_losses() const { return resolver_.losses(); }

private:
    struct SamplePrint {
        void operator()(const Sample& sample, LineBuffer& out) const {
            worker.printer_->sample(sample, worker.resolver_.enter(sample), out);
        }
        TimelineWorker& worker;
    };

    [[gnu::flatten]] void read_samples(const Chunk& chunk, SampleReader& reader, TimedRows& rows) {
        HeldSamples::hold_chunk(
            chunk, reader, rows,
            [&](const Sample& sample) { return !filters_ || if_selected(sample) != nullptr; },
            SamplePrint{*this});
    }

    void read_records(const Chunk& chunk, ChunkReader& reader, TimedRows& rows) {
        // A record with no time stays beside the one before it.
        uint64_t time = chunk.earliest;
        const Input& input = *recording_.streams[chunk.stream].input;
        reader.for_each_record(chunk, [&](const Record& record, uint64_t offset) {
            if (record.type == PERF_RECORD_SAMPLE) {
                bool is_dumped = false;
                reader.for_each_sample_in(record, offset, [&](const Sample& sample) {
                    time = std::max(sample.time, sample.moment.time);
                    const Thread* thread = if_selected(sample);
                    if (thread == nullptr)
                        return;
                    if (!request_.dump)
                        return HeldSamples::hold(sample, rows, SamplePrint{*this});
                    if (!std::exchange(is_dumped, true))
                        dump_sample({record, input, offset}, sample, *thread, rows.tail);
                    printer_->sample(sample, *thread, rows.tail);
                });
            } else {
                const RecordOrigin origin = recording_.events.origin_of(record);
                time = origin.size > 0 ? origin.time : time;
                if (request_.dump)
                    printer_->dump_other({record, input, offset}, origin, rows.tail);
                else if (request_.other_records.contains(record.type))
                    print_other(record, origin,
                                recording_.moment_of(chunk.stream, offset, origin.time), rows.tail);
            }
            rows.add_text(time);
        });
    }

    [[gnu::noinline]] const Thread* if_selected(const Sample& sample) {
        if (!filter_.is_in_scope(sample.cpu, sample.time))
            return nullptr;
        const Thread& thread = resolver_.enter(sample);
        const bool is_picked =
            filter_.picks_thread(thread) &&
            (!needs_code_ || filter_.picks_code(resolver_.code(sample.ip, sample.cpu_mode())));
        return is_picked ? &thread : nullptr;
    }

    void dump_sample(const StoredRecord& stored, Sample sample, const Thread& thread,
                     LineBuffer& out) {
        // The sample may stand for a member of the group that was read, so it is decoded again.
        decode_sample(stored.record, *recording_.events.of_sample(stored.record), sample);
        printer_->dump_sample(stored, sample, thread, out);
    }

    void print_other(const Record& record, const RecordOrigin& origin, Moment moment,
                     LineBuffer& out) {
        if (origin.event != nullptr) {
            if (!filter_.is_in_scope(origin.cpu, origin.time))
                return;
            Sample sample;
            sample.event = origin.event;
            sample.misc = record.misc;
            sample.pid = origin.pid;
            sample.tid = origin.tid;
            sample.cpu = origin.cpu;
            sample.time = origin.time;
            sample.moment = moment;
            const auto [pid, tid] = subject_of(record).value_or(std::pair(origin.pid, origin.tid));
            Thread thread = resolver_.enter(pid, tid, moment);
            thread.has_exited &= record.type != PERF_RECORD_EXIT;
            if (!filter_.picks_thread(thread))
                return;
            printer_->origin(sample, thread, out);
        }
        printer_->other_record(record, out);
    }

    const Recording& recording_;
    const TimelineRequest& request_;
    const bool filters_;
    const bool needs_code_;
    Resolver resolver_;
    Filter filter_;
    HeldSamples held_{recording_};
    const std::unique_ptr<TimelinePrinter> printer_;
};

}  // namespace

Losses write_timeline(const Session& session, const TimelineRequest& request, bool with_symbols,
                      const MakePrinter& make_printer, const Sink& sink) {
    Pass pass(session, request.show_progress ? "writing" : "");
    const auto workers = pass.write_in_time_order<TimelineWorker>(
        [&] {
            return std::make_unique<TimelineWorker>(session, request, with_symbols, make_printer);
        },
        "", sink);
    Losses losses = pass.losses();
    for (const auto& worker : workers)
        losses.add_all(worker->stack_losses());
    return losses;
}

}  // namespace perfx
