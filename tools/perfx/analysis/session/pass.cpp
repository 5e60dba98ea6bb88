// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/pass.h"

#include "base/parallel.h"
#include "base/stages.h"
#include "perfdata/decompress.h"

namespace perfx {

void Pass::run() {
    if (consumers_.empty())
        return;
    begin_stage("pass");
    std::ranges::fill(readers_, nullptr);
    const std::vector<Chunk>& chunks = session_.recording().scan.chunks;
    Progress shown = progress();
    const unsigned jobs = session_.options().read.jobs;
    const std::vector<size_t> order = quickest_chunk_order(session_.recording(), jobs);
    parallel_for(order.size(), jobs, [&](size_t i, unsigned thread) {
        if (!is_read_ || is_read_(order[i]))
            read(chunks[order[i]], thread);
        shown.advance(chunks[order[i]].size);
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

// Chunks are taken in order of their earliest time. Once one has been merged, everything before
// the next one's earliest time is known, and can be delivered. So only the chunks that overlap in
// time are in memory at once: about one for each recorded CPU.
void Pass::merge_chunks(
    TimeMerger& merger,
    const std::function<void(const Chunk&, unsigned thread, TimedBatch&)>& fill) {
    begin_stage("pass");
    with_accesses_ = true;
    const ExpectTimeOrder expected(session_.recording(), session_.options().read.jobs);
    const std::vector<Chunk>& chunks = session_.recording().scan.chunks;
    std::vector<TimeMerger::Turn> turns;
    turns.reserve(chunks.size() + 1);
    for (const Chunk& chunk : chunks)
        turns.emplace_back(chunk.earliest, turns.size());
    std::ranges::sort(turns);
    turns.emplace_back(UINT64_MAX, SIZE_MAX);

    Progress shown = progress();
    std::vector<std::unique_ptr<TimedBatch>> batches(chunks.size());
    parallel_in_order(
        chunks.size(), session_.options().read.jobs,
        [&](size_t i, unsigned thread) {
            const Chunk& chunk = chunks[turns[i].second];
            batches[i] = merger.empty_batch();
            fill(chunk, thread, *batches[i]);
            batches[i]->sort();
            shown.advance(chunk.size);
        },
        [&](size_t i) {
            merger.add(std::move(batches[i]), turns[i].second);
            merger.deliver_before(turns[i + 1]);
        });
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
