// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/pass.h"

#include "analysis/session/order/time_order.h"
#include "analysis/session/resolver.h"
#include "base/parallel.h"
#include "base/stages.h"
#include "perfdata/decompress.h"

namespace perfx {

void Pass::load_likely_symbols(size_t most_frames) const {
    constexpr size_t most_chunks = 16, most_bytes = most_chunks * Window::capacity, sample_step = 8;
    const Recording& recording = session_.recording();
    const std::vector<Chunk>& chunks = recording.scan.chunks;
    const unsigned jobs = session_.options().read.jobs;
    if (jobs == 1 || chunks.size() < most_chunks || !has_random_access(recording))
        return;
    begin_stage("symbols");
    ChunkReader reader(recording);
    const auto resolver = std::make_unique<Resolver>(session_, false);
    std::unordered_map<const Binary*, size_t> hits;
    size_t bytes = 0, seen = 0;
    for (size_t i = 0; i < most_chunks && bytes < most_bytes; i++) {
        const Chunk& chunk = chunks[(2 * i + 1) * chunks.size() / (2 * most_chunks)];
        if (chunk.is_trace())
            continue;
        bytes += chunk.size;
        reader.for_each_sample(chunk, [&](const Sample& sample) {
            if (seen++ % sample_step != 0)
                return;
            resolver->enter(sample);
            hits[resolver->code(sample.ip, sample.cpu_mode()).binary]++;
            // Unwinding would itself read the binaries, one after another.
            if (most_frames > 0 && sample.user_registers.values.size() == 0)
                resolver->for_each_frame(sample, most_frames,
                                         [&](const Location& frame) { hits[frame.binary]++; });
        });
    }
    hits.erase(nullptr);
    // The kernel nearly always takes longest, and the busiest binaries are likely to be large.
    std::vector<std::pair<const Binary*, size_t>> order(hits.begin(), hits.end());
    std::ranges::sort(order, std::greater(), [&](const auto& one) {
        return one.first == &session_.history().binaries().kernel() ? SIZE_MAX : one.second;
    });
    parallel_for(order.size(), jobs,
                 [&](size_t i, unsigned) { session_.symbols_of(*order[i].first); });
}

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
        ProgressWatch::throw_if_cancelled();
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

void Pass::merge_chunks(
    size_t row_size, const std::function<void(const Chunk&, unsigned thread, TimedRows&)>& fill,
    const std::function<void(const TimeSlice&, unsigned thread, LineBuffer&)>& format,
    const Sink& sink) {
    begin_stage("pass");
    with_accesses_ = true;
    const ExpectTimeOrder expected(session_.recording(), session_.options().read.jobs);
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
