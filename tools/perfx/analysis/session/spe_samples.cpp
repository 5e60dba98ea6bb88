// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/spe_samples.h"

namespace perfx {

SpeSamples::SpeSamples(const Session& session, const SpeTrace& trace, bool with_accesses)
    : session_(session),
      trace_(trace),
      with_accesses_(with_accesses),
      uses_contexts_(!session.has_foreign_spe_contexts()),
      has_clock_(trace.clock().has_value()),
      clock_(trace.clock().value_or(CounterClock())),
      is_thinned_(trace.itrace().period > 1),
      first_event_(session.recording().events.all().data() + trace.first_event()),
      decoder_(session.recording(), trace.itrace().events) {
    const unsigned chosen = trace.itrace().events;
    for (unsigned set = 0; set < chosen_among_.size(); set++) {
        for (unsigned left = set & chosen; left != 0; left &= left - 1)
            chosen_among_[set] |= 1U << std::popcount(chosen & ((left & -left) - 1));
    }
    sample_.period = 1;
}

void SpeSamples::start(const Chunk& chunk) {
    const Recording& recording = session_.recording();
    decoder_.start(chunk);
    buffer_ = &recording.scan.traces[chunk.trace];
    position_ = recording.streams[chunk.stream].base + chunk.offset;
    records_ = is_thinned_ ? trace_.records_before(chunk) : 0;
    sample_.cpu = buffer_->cpu;
    is_in_turn_ = false;
    const SpeSources sources = spe_sources_of(trace_.midr_of(buffer_->cpu));
    if (std::exchange(sources_, sources).data() != sources.data())
        meanings_.fill({});
}

uint64_t SpeSamples::data_source_of(const SpeRecord& record) const {
    if (record.shape->operation_class != spe::memory_class)
        return 0;
    return spe_data_source(
        sources_, record.read(SpeShape::operation), record.read(SpeShape::events),
        sample_.raw_source != 0 ? std::optional(sample_.raw_source - 1) : std::nullopt);
}

SpeSamples::Owner SpeSamples::owner_of(int tid) const {
    const Thread thread = session_.history().with_id(tid, sample_.moment);
    return {thread.pid, tid, thread.from, thread.until};
}

void SpeSamples::take_turn() {
    turn_ = trace_.switches().at(buffer_->cpu, sample_.time);
    sample_.pid = turn_.pid;
    sample_.tid = turn_.tid;
    if (turn_.tid == -1 && buffer_->tid != -1)
        take_thread(buffer_->tid);
    is_in_turn_ = true;
}

// With a period of its own, `instructions` is a sample apart. It is left for the next call.
unsigned SpeSamples::thin_out(unsigned events, unsigned& left) {
    sample_.period = events == Itrace::instructions ? trace_.itrace().period : 1;
    if (events == Itrace::instructions)
        return ++records_ % sample_.period == 0 ? events : 0;
    left = Itrace::instructions;
    return events & ~Itrace::instructions;
}

}  // namespace perfx
