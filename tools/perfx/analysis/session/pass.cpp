// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/pass.h"

#include "analysis/session/order/time_order.h"
#include "base/parallel.h"
#include "base/stages.h"

namespace perfx {

void Pass::run() {
    if (consumers_.empty())
        return;
    begin_stage("pass");
    std::ranges::fill(readers_, nullptr);
    const std::vector<Chunk>& chunks = session_.recording().scan.chunks;
    Progress shown = progress();
    parallel_for(chunks.size(), session_.options().read.jobs, [&](size_t i, unsigned thread) {
        read(chunks[i], thread);
        shown.advance(chunks[i].size);
    });
    consumers_.clear();
    begin_stage("merge");
}

void Pass::read(const Chunk& chunk, unsigned thread) {
    SampleReader& reader = reader_of(thread);
    for (const auto& consumer : consumers_)
        consumer->start(thread);
    if (consumers_.size() == 1 && chunk.is_trace()) {
        consumers_[0]->read_traced(chunk, reader, thread);
    } else if (consumers_.size() == 1) {
        consumers_[0]->read_recorded(chunk, reader, thread);
    } else if (chunk.is_trace()) {
        reader.for_each_traced(chunk, [&](Sample& sample, unsigned events) {
            for (const auto& consumer : consumers_)
                consumer->take_traced(sample, events, reader, thread);
        });
    } else {
        reader.records().for_each_sample(chunk, [&](const Sample& sample) {
            for (const auto& consumer : consumers_)
                consumer->take_recorded(sample, thread);
        });
    }
}

void Pass::merge_chunks(
    size_t row_size, const std::function<void(const Chunk&, unsigned thread, TimedRows&)>& fill,
    const std::function<void(const TimeSlice&, unsigned thread, LineBuffer&)>& format,
    const Sink& sink) {
    begin_stage("pass");
    with_accesses_ = true;
    const std::vector<Chunk>& chunks = session_.recording().scan.chunks;
    Progress shown = progress();
    TimeOrderWork work;
    work.earliest.reserve(chunks.size());
    for (const Chunk& chunk : chunks)
        work.earliest.push_back(chunk.earliest);
    work.row_size = row_size;
    work.read = [&](size_t i, unsigned thread, TimedRows& rows) {
        fill(chunks[i], thread, rows);
        shown.advance(chunks[i].size);
    };
    work.format = format;
    merge_by_time(work, session_.options().read.jobs, sink);
}

SampleReader& Pass::reader_of(unsigned thread) {
    if (!readers_[thread])
        readers_[thread] = std::make_unique<SampleReader>(session_, with_accesses_);
    return *readers_[thread];
}

Progress Pass::progress() const {
    return {session_.options().read.show_progress && !activity_.empty(), activity_,
            session_.recording().chunk_bytes()};
}

Losses Pass::losses() const {
    Losses all = session_.recording().scan.losses;
    for (const auto& reader : readers_) {
        if (reader)
            all.add_all(reader->losses());
    }
    return all;
}

}  // namespace perfx
