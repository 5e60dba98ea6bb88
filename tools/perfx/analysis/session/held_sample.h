// SPDX-License-Identifier: GPL-2.0
// Samples as rows of a pass in order of time. They wait as numbers, and become text only in their
// slice, as their text is several times as large and would have to be copied.
#pragma once

#include "analysis/session/order/timed_rows.h"
#include "analysis/session/sample_reader.h"

namespace perfx {

// The fields of a Sample that any list of samples prints. Its call chain is the row's tail.
struct HeldSample {
    // The set of SpeSamples::for_each() or else 1, then `misc`, and then the event's index.
    uint64_t kind;
    uint64_t thread, cpu_and_handler, position, ip, addr, period, weight, latencies, data_src,
        phys_addr, cgroup, data_page_size, code_page_size;
};

// For one thread. In both methods, `print(sample, out)` appends a sample's text.
class HeldSamples {
public:
    explicit HeldSamples(const Recording& recording) : events_(recording.events.all().data()) {}

    // Adds a row for each of the chunk's samples that `is_wanted(sample)`. An SPE record is asked
    // about once, for all its events.
    template <typename IsWanted, typename Print>
    static void hold_chunk(const Chunk& chunk, SampleReader& reader, TimedRows& rows,
                           const IsWanted& is_wanted, const Print& print) {
        if (!chunk.is_trace())
            return reader.records().for_each_sample(chunk, [&](const Sample& sample) {
                if (is_wanted(sample))
                    hold(sample, rows, print);
            });
        reader.for_each_traced(chunk, [&](const Sample& sample, unsigned events) {
            if (is_wanted(sample))
                add_row(sample, events, rows, 0);
        });
    }

    // For a recorded sample. One with more than a row can hold is printed at once: its text is
    // mostly smaller than its stack, its registers or its branches.
    template <typename Print>
    static void hold(const Sample& sample, TimedRows& rows, const Print& print) {
        const size_t bulk = sample.raw.size() | sample.branches.size() | sample.user_stack.size() |
                            sample.user_registers.abi | sample.interrupt_registers.abi |
                            sample.deferred_callchain.size();
        if (bulk != 0 || sample.callchain.swapped() || sample.time != sample.moment.time) {
            print(sample, rows.tail);
            return rows.add_text(std::max(sample.time, sample.moment.time));
        }
        const size_t frames = sample.callchain.size();
        if (frames > 0)
            rows.tail << text_of({sample.callchain.data(), frames * sizeof(uint64_t)});
        add_row(sample, 1, rows, frames);
    }

    template <typename Print>
    void write(const TimeSlice& slice, LineBuffer& out, const Print& print) {
        slice.write<HeldSample>(
            out, [&](uint64_t time, const HeldSample& held, std::string_view chain) {
                restore(time, held, chain);
                SampleReader::for_each_event(sample_, held.kind % (1U << misc_shift),
                                             [&](const Sample& sample) { print(sample, out); });
            });
    }

private:
    static constexpr unsigned misc_shift = spe_events.size(), event_shift = misc_shift + 16;

    static uint64_t pair_of(uint32_t low, uint32_t high) { return low | uint64_t{high} << 32; }

    static void add_row(const Sample& sample, unsigned events, TimedRows& rows, size_t frames) {
        constexpr size_t usual_line = 200, usual_frame = 100;
        size_t output_size = frames * usual_frame;
        for (unsigned left = events; left != 0; left &= left - 1)
            output_size += usual_line;
        rows.add(
            sample.time,
            HeldSample{
                events | uint64_t{sample.misc} << misc_shift |
                    uint64_t{sample.event->index} << event_shift,
                pair_of(static_cast<uint32_t>(sample.tid), static_cast<uint32_t>(sample.pid)),
                pair_of(static_cast<uint32_t>(sample.cpu), sample.handler), sample.moment.position,
                sample.ip, sample.addr, sample.period, sample.weight,
                sample.instruction_latency | uint64_t{sample.stage_latency} << 16, sample.data_src,
                sample.phys_addr, sample.cgroup, sample.data_page_size, sample.code_page_size},
            output_size);
    }

    void restore(uint64_t time, const HeldSample& held, std::string_view chain) {
        Sample& sample = sample_;
        sample.event = events_ + (held.kind >> event_shift);
        sample.misc = static_cast<uint16_t>(held.kind >> misc_shift);
        // The resolver reads the moment with one load, which would have to wait for two stores.
        using MomentWords = uint64_t __attribute__((vector_size(sizeof(Moment))));
        const MomentWords moment = {time, held.position};
        std::memcpy(static_cast<void*>(&sample.moment), &moment, sizeof(moment));
        sample.time = time;
        sample.tid = static_cast<int>(held.thread);
        sample.pid = static_cast<int>(held.thread >> 32);
        sample.cpu = static_cast<int>(held.cpu_and_handler);
        sample.handler = static_cast<uint32_t>(held.cpu_and_handler >> 32);
        sample.ip = held.ip;
        sample.addr = held.addr;
        sample.period = held.period;
        sample.weight = held.weight;
        sample.instruction_latency = static_cast<uint16_t>(held.latencies);
        sample.stage_latency = static_cast<uint16_t>(held.latencies >> 16);
        sample.data_src = held.data_src;
        sample.phys_addr = held.phys_addr;
        sample.cgroup = held.cgroup;
        sample.data_page_size = held.data_page_size;
        sample.code_page_size = held.code_page_size;
        sample.callchain = {bytes_of(chain).data(), chain.size() / sizeof(uint64_t), false};
    }

    const RecordedEvent* const events_;
    Sample sample_;
};

// A worker for Pass::write_in_time_order() that gives every sample to Printer::print(sample, out).
template <typename Printer>
class SampleLister {
public:
    using Row = HeldSample;

    // The arguments are the printer's.
    template <typename... Arguments>
    explicit SampleLister(const Session& session, const Arguments&... arguments)
        : printer(session, arguments...), held_(session.recording()) {}

    void read(const Chunk& chunk, SampleReader& reader, TimedRows& rows) {
        HeldSamples::hold_chunk(
            chunk, reader, rows, [](const Sample&) { return true; }, print());
    }
    void write(const TimeSlice& slice, LineBuffer& out) { held_.write(slice, out, print()); }

    Printer printer;

private:
    auto print() {
        return [this](const Sample& sample, LineBuffer& out) { printer.print(sample, out); };
    }

    HeldSamples held_;
};

}  // namespace perfx
