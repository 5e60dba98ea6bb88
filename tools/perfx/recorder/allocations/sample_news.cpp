// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/sample_news.h"

#include <sys/mman.h>

#include "spe/itrace.h"

namespace perfx {
namespace {

// The kernel's addresses have bit 55 set, whatever their tag.
void add_access(int pid, uint64_t time, uint64_t address, RoundNews& round) {
    if (without_tag(address) != 0 && without_tag(address) >> 55 == 0)
        round.news.push_back({ProcessNews::Kind::sample, pid, time, without_tag(address)});
}

}  // namespace

uint64_t time_of_counter(const CounterScale& scale, uint64_t counter) {
    if (scale.is_short)
        counter = scale.cycles + ((counter - scale.cycles) & scale.mask);
    const uint64_t rest = counter & ((uint64_t{1} << scale.shift) - 1);
    return scale.zero + (counter >> scale.shift) * scale.multiplier +
           (rest * scale.multiplier >> scale.shift);
}

NewsReader::NewsReader(std::vector<RecordedEvent> events, const std::optional<CounterScale>& scale)
    : events_(std::move(events)), scale_(scale), decoder_(Itrace::memory_only().events) {}

void NewsReader::read(const Record& record, Bytes bytes, RoundNews& round) {
    using Kind = ProcessNews::Kind;
    if (record.type == PERF_RECORD_SAMPLE) {
        const RecordedEvent* event = events_.of_sample(record);
        if (event != nullptr && decode_sample(record, *event, sample_) != SampleFit::too_short &&
            sample_.pid > 0)
            add_access(sample_.pid, sample_.time, sample_.addr, round);
    } else if (record.type == record_type::auxtrace) {
        read_trace(bytes.first(record.length).subspan(record.size), round);
    } else if (record.type == PERF_RECORD_FORK) {
        if (const TaskRecord task = read_task(record); task.pid == task.tid)
            round.news.push_back(
                {Kind::fork, task.pid, task.time, static_cast<uint64_t>(task.parent_pid)});
    } else if (record.type == PERF_RECORD_COMM) {
        if (const CommRecord comm = read_comm(record); comm.is_exec)
            round.news.push_back({Kind::exec, comm.pid, events_.origin_of(record).time});
    } else if (record.type == PERF_RECORD_MMAP2) {
        const MmapRecord map = read_mmap(record);
        if (map.pid > 0 && (map.protection & PROT_EXEC) != 0 && map.path.starts_with('/') &&
            !map.is_anonymous())
            round.mappings.push_back(
                {map.pid, events_.origin_of(record).time, std::string(map.path)});
    }
}

void NewsReader::read_trace(Bytes data, RoundNews& round) {
    if (!scale_)
        return;
    trace_.assign(data.begin(), data.end());
    trace_.resize(data.size() + SpeDecoder::slack);
    decoder_.start({Bytes(trace_).first(data.size())});
    for (auto batch = decoder_.next(); !batch.empty(); batch = decoder_.next()) {
        for (const SpeRecord& access : batch) {
            if (access.timestamp != nullptr)
                add_access(ProcessNews::any_process,
                           time_of_counter(*scale_, spe::word_at(access.timestamp)),
                           access.read(SpeShape::virtual_address), round);
        }
    }
}

}  // namespace perfx
