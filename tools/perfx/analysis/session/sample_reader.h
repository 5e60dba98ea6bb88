// SPDX-License-Identifier: GPL-2.0
// Pass 2, for one thread: the samples in a chunk, whether they were recorded or traced.
#pragma once

#include <memory>

#include "analysis/session/accesses.h"
#include "analysis/session/chunk_reader.h"
#include "analysis/session/spe_samples.h"

namespace perfx {

class SampleReader {
public:
    // Without `with_accesses`, data addresses, sources and latencies may be left out.
    SampleReader(const Session& session, bool with_accesses)
        : records_(session.recording(), access_refiner(session)),
          spe_(session.spe() ? std::make_unique<SpeSamples>(session, *session.spe(), with_accesses)
                             : nullptr),
          traced_accesses_(session.spe() ? bit_of_accesses(*session.spe()) : 0) {}

    // Calls `visit(sample)`. An SPE record gives a sample for each event that it is of.
    template <typename Visit>
    void for_each_sample(const Chunk& chunk, const Visit& visit) {
        if (!chunk.is_trace())
            return records_.for_each_sample(chunk, visit);
        for_each_traced(
            chunk, [&](Sample& sample, unsigned events) { for_each_event(sample, events, visit); });
    }

    // Calls `visit(sample)` for each event of an SPE record, and leaves `sample` as it was.
    template <typename Visit>
    static void for_each_event(Sample& sample, unsigned events, const Visit& visit) {
        const RecordedEvent* const first = sample.event;
        for (events >>= std::countr_zero(events); events != 0; events >>= 1, sample.event++) {
            if ((events & 1) != 0)
                visit(std::as_const(sample));
        }
        sample.event = first;
    }

    // Whether an SPE record with these events is of a load or a store.
    bool is_access(unsigned events) const { return (events & traced_accesses_) != 0; }

    // For a chunk of a trace; see SpeSamples::for_each().
    template <typename Visit>
    void for_each_traced(const Chunk& chunk, const Visit& visit) {
        spe_->for_each(chunk, losses_, visit);
    }

    // For any other chunk.
    ChunkReader& records() { return records_; }

    Losses losses() const {
        Losses all = records_.losses();
        all.add_all(losses_);
        return all;
    }

private:
    // In a set of the events that were chosen. It is 0 if `memory` is not one.
    static unsigned bit_of_accesses(const SpeTrace& trace) {
        const unsigned chosen = trace.itrace().events, memory = Itrace::memory_only().events;
        return (chosen & memory) != 0 ? 1U << std::popcount(chosen & (memory - 1)) : 0;
    }

    ChunkReader records_;
    std::unique_ptr<SpeSamples> spe_;
    unsigned traced_accesses_;
    Losses losses_;
};

}  // namespace perfx
