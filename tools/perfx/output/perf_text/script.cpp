// SPDX-License-Identifier: GPL-2.0
#include "output/perf_text/script.h"

#include <fmt/core.h>

#include "analysis/session/sample_reader.h"
#include "analysis/session/time_order.h"
#include "base/text.h"
#include "output/perf_text/record_text.h"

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

class ScriptWorker {
public:
    ScriptWorker(const Session& session, const Script& script)
        : session_(session),
          recording_(session.recording()),
          script_(script),
          needs_code_(script.selection.needs_code()),
          reader_(session),
          resolver_(session, script.style.shows_symbols() || script.selection.needs_symbols()),
          filter_(script.selection, session),
          text_(session, script.style, resolver_) {}

    void format(const Chunk& chunk, TimedText& out) {
        if (chunk.is_trace())
            return reader_.for_each_sample(chunk, [&](const Sample& sample) {
                if (const Thread* thread = if_selected(sample))
                    text_.append(sample, *thread, out.text);
                out.end_piece(sample.time);
            });

        // A record with no time stays beside the one before it.
        uint64_t time = chunk.earliest;
        const bool only_samples = !script_.dump && script_.other_records.empty();
        reader_.records().for_each_record(chunk, [&](const Record& record, uint64_t offset) {
            if (record.type == PERF_RECORD_SAMPLE) {
                bool is_dumped = !script_.dump;
                reader_.records().for_each_sample_in(record, offset, [&](const Sample& sample) {
                    time = std::max(sample.time, sample.moment.time);
                    if (const Thread* thread = if_selected(sample)) {
                        if (!std::exchange(is_dumped, true))
                            dump_sample(chunk, record, offset, sample, *thread, out.text);
                        text_.append(sample, *thread, out.text);
                    }
                });
            } else if (!only_samples) {
                const RecordOrigin origin = recording_.events.origin_of(record);
                time = origin.size > 0 ? origin.time : time;
                format_other(chunk, record, offset, origin, out.text);
            }
            out.end_piece(time);
        });
    }

    Losses losses() const { return reader_.losses(); }

private:
    const Thread* if_selected(const Sample& sample) {
        if (!filter_.is_in_scope(sample.cpu, sample.time))
            return nullptr;
        const Thread& thread = resolver_.enter(sample);
        const bool is_picked =
            filter_.picks_thread(thread) &&
            (!needs_code_ || filter_.picks_code(resolver_.code(sample.ip, sample.cpu_mode())));
        return is_picked ? &thread : nullptr;
    }

    void dump_bytes(const Chunk& chunk, const Record& record, uint64_t offset, int cpu,
                    uint64_t time, LineBuffer& out) const {
        out << fmt::format("\n{:#x}@{} [{:#x}]: event: {}\n", offset,
                           printable(recording_.streams[chunk.stream].input->name()), record.size,
                           record.type)
            << hex_dump(record);
        if (records_cpu_)
            out.decimal(std::max(cpu, 0)) << ' ';
        out << fmt::format("{} {:#x} [{:#x}]: ", time, offset, record.size);
    }

    void dump_sample(const Chunk& chunk, const Record& record, uint64_t offset, Sample sample,
                     const Thread& thread, LineBuffer& out) {
        // It may stand for a member of the group that was read.
        decode_sample(record, *recording_.events.of_sample(record), sample);
        dump_bytes(chunk, record, offset, sample.cpu, sample.time, out);
        const Binary* binary = resolver_.code(sample.ip, sample.cpu_mode()).binary;
        out << sample_details(sample, recording_.features.architecture)
            << fmt::format(" ... thread: {}:{}\n ...... dso: {}\n",
                           printable(session_.history().name_of(thread.comm)), sample.tid,
                           binary != nullptr ? printable(binary->long_name) : "<not found>");
    }

    void format_other(const Chunk& chunk, const Record& record, uint64_t offset,
                      const RecordOrigin& origin, LineBuffer& out) {
        if (script_.dump) {
            dump_bytes(chunk, record, offset, origin.cpu, origin.time, out);
            out << record_summary(record);
            if (record.type == record_type::auxtrace && session_.spe())
                out << spe_dump(bytes_of(recording_.streams[chunk.stream].input->read(
                    offset + record.size, record.length - record.size)));
            return;
        }
        if (!script_.other_records.contains(record.type))
            return;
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
            sample.moment = recording_.moment_of(chunk.stream, offset, origin.time);
            const auto [pid, tid] = subject_of(record).value_or(std::pair(origin.pid, origin.tid));
            Thread thread = resolver_.enter(pid, tid, sample.moment);
            thread.has_exited &= record.type != PERF_RECORD_EXIT;
            if (!filter_.picks_thread(thread))
                return;
            text_.append_start(sample, thread, out);
        }
        out << record_summary(record);
    }

    const Session& session_;
    const Recording& recording_;
    const Script& script_;
    const bool needs_code_;
    const bool records_cpu_ = records_field(recording_, PERF_SAMPLE_CPU);
    SampleReader reader_;
    Resolver resolver_;
    Filter filter_;
    SampleText text_;
};

}  // namespace

Losses write_script(const Session& session, const Script& script, bool show_progress,
                    const Sink& sink) {
    ReadOptions options = session.options().read;
    options.show_progress = show_progress;
    // The first is made here, so that a bad selection is refused even with no samples.
    std::vector<std::unique_ptr<ScriptWorker>> workers(options.jobs);
    workers[0] = std::make_unique<ScriptWorker>(session, script);
    write_in_time_order(
        session.recording(), options,
        [&](const Chunk& chunk, unsigned worker, TimedText& out) {
            if (!workers[worker])
                workers[worker] = std::make_unique<ScriptWorker>(session, script);
            workers[worker]->format(chunk, out);
        },
        sink);

    Losses losses = session.recording().scan.losses;
    for (const auto& worker : workers) {
        if (worker)
            losses.add_all(worker->losses());
    }
    return losses;
}

}  // namespace perfx
