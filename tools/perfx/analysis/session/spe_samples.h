// SPDX-License-Identifier: GPL-2.0
// SPE records as samples, for one thread of pass 2.
#pragma once

#include "analysis/session/session.h"
#include "analysis/session/spe_chunks.h"
#include "perfdata/sample.h"

namespace perfx {

class SpeSamples {
public:
    // Without `with_accesses`, a sample says only who ran which code, and when.
    SpeSamples(const Session& session, const SpeTrace& trace, bool with_accesses);

    // Calls `visit(sample, events)` for each record, where bit N of `events` says that it is a
    // sample of the Nth event from SpeTrace::first_event() on. The sample's own is the first.
    template <typename Visit>
    void for_each(const Chunk& chunk, Losses& losses, const Visit& visit) {
        start(chunk);
        for (auto batch = decoder_.next(); !batch.empty(); batch = decoder_.next()) {
            for (const SpeRecord& record : batch) {
                fill(record);
                // With one call of `visit`, it can be inlined.
                for (unsigned left = record.events; left != 0;) {
                    unsigned events = std::exchange(left, 0);
                    if (is_thinned_) [[unlikely]]
                        events = thin_out(events, left);
                    if (events == 0) [[unlikely]]
                        continue;
                    events = chosen_among_[events];
                    sample_.event = first_event_ + std::countr_zero(events);
                    visit(sample_, events);
                }
            }
        }
        decoder_.add_losses(losses);
    }

private:
    struct Meaning {
        uint64_t key = UINT64_MAX;
        uint64_t data_src = 0;
    };
    struct Owner {
        int pid = -1;
        int tid = -1;
        Moment from = end_of_time;
        Moment until;
    };

    static uint64_t canonical(uint64_t address) {
        return static_cast<uint64_t>(static_cast<int64_t>(address << 8) >> 8);
    }

    void fill(const SpeRecord& record) {
        using enum SpeShape::Field;
        Sample& sample = sample_;
        const SpeShape& shape = *record.shape;
        const uint64_t code = record.read(pc);
        sample.ip = canonical(code);
        constexpr uint64_t privileged = uint64_t{3} << 61 | uint64_t{1} << 55;
        sample.misc = (code & privileged) != 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
        sample.time = record.timestamp != nullptr && has_clock_
                          ? clock_.time_of(spe::word_at(record.timestamp))
                          : buffer_->time;
        sample.moment = {sample.time, position_ + decoder_.offset_of(record)};
        if (with_accesses_)
            fill_access(record);
        if (shape.has(context) && uses_contexts_)
            take_thread(static_cast<int>(record.read(context)));
        else if (sample.time - turn_.from >= turn_.until - turn_.from || !is_in_turn_) [[unlikely]]
            take_turn();
    }

    void fill_access(const SpeRecord& record) {
        using enum SpeShape::Field;
        Sample& sample = sample_;
        const SpeShape& shape = *record.shape;
        // A record has one or the other.
        sample.addr = canonical(record.read(virtual_address) | record.read(target));
        sample.phys_addr = record.read(physical_address) & spe::address_bits;
        sample.weight = record.read(total_latency);
        sample.issue_latency = static_cast<uint16_t>(record.read(issue_latency));
        sample.translation_latency = static_cast<uint16_t>(record.read(translation_latency));
        sample.raw_source =
            static_cast<uint32_t>(record.read(source) & 0xffff) + (shape.has(source) ? 1 : 0);

        const uint64_t key = (record.read(events) & 0xffffff) << 32 | sample.raw_source << 10 |
                             shape.operation_class << 8 | record.read(operation);
        Meaning& meaning = meanings_[key * 0x9e3779b97f4a7c15 >> 54];
        if (meaning.key != key) [[unlikely]]
            meaning = {key, data_source_of(record)};
        sample.data_src = meaning.data_src;
    }

    void take_thread(int tid) {
        Owner& owner = owners_[static_cast<unsigned>(tid) % owners_.size()];
        if (owner.tid != tid || sample_.moment < owner.from || sample_.moment >= owner.until)
            [[unlikely]]
            owner = owner_of(tid);
        sample_.pid = owner.pid;
        sample_.tid = tid;
        is_in_turn_ = false;
    }

    void start(const Chunk& chunk);
    uint64_t data_source_of(const SpeRecord& record) const;
    Owner owner_of(int tid) const;
    void take_turn();
    unsigned thin_out(unsigned events, unsigned& left);

    const Session& session_;
    const SpeTrace& trace_;
    const bool with_accesses_;
    const bool uses_contexts_;
    const bool has_clock_;
    const CounterClock clock_;
    const bool is_thinned_;
    const RecordedEvent* const first_event_;
    // From a set of spe_events to one of those that were chosen.
    std::array<uint16_t, 1 << spe_events.size()> chosen_among_{};
    SpeChunkDecoder decoder_;

    const TraceBuffer* buffer_ = nullptr;
    uint64_t position_ = 0;
    uint64_t records_ = 0;
    SpeSources sources_;
    std::array<Meaning, 1024> meanings_;
    std::array<Owner, 256> owners_;
    ContextSwitches::Turn turn_;
    // The sample has the thread that `turn_` names.
    bool is_in_turn_ = false;
    Sample sample_;
};

}  // namespace perfx
