// SPDX-License-Identifier: GPL-2.0
#pragma once

#include "perfdata/events.h"

namespace perfx {

// 64-bit words in their writer's byte order.
class Words {
public:
    Words() = default;
    Words(const std::byte* first, size_t count, bool swapped)
        : first_(first), count_(static_cast<uint32_t>(count)), swapped_(swapped) {}

    size_t size() const { return count_; }
    uint64_t operator[](size_t i) const { return load<uint64_t>(first_ + 8 * i, swapped_); }
    bool swapped() const { return swapped_; }
    const std::byte* data() const { return first_; }

private:
    const std::byte* first_ = nullptr;
    uint32_t count_ = 0;
    bool swapped_ = false;
};

struct Registers {
    // PERF_SAMPLE_REGS_ABI_*; with none there are no values.
    uint64_t abi = 0;
    // One for each bit in the attr's mask.
    Words values;
};

struct Branch {
    uint64_t from;
    uint64_t to;
    bool mispredicted;
    bool predicted;
    bool in_transaction;
    bool aborted;
    unsigned cycles;
    // PERF_BR_*. Those of PERF_BR_NEW_* follow PERF_BR_EXTEND_ABI.
    unsigned type;
    unsigned speculation;
};

// One counter of PERF_SAMPLE_READ.
struct Total {
    uint64_t id;
    uint64_t value;
};

// A field that the event lacks keeps the value here. The views are into the record.
struct Sample {
    const RecordedEvent* event = nullptr;
    Moment moment;
    uint16_t misc = 0;
    int pid = -1;
    int tid = -1;
    int cpu = -1;
    // PERF_IRQ_IN_HANDLER and the IRQ, from `record -I`.
    uint32_t handler = 0;
    uint64_t ip = 0;
    uint64_t time = 0;
    uint64_t addr = 0;
    uint64_t period = 0;

    uint64_t weight = 0;
    // The second and third of PERF_SAMPLE_WEIGHT_STRUCT.
    uint16_t instruction_latency = 0;
    uint16_t stage_latency = 0;
    // Only from SPE. The source is the packet's number plus one, or 0 if there is none.
    uint16_t issue_latency = 0;
    uint16_t translation_latency = 0;
    uint32_t raw_source = 0;
    uint64_t data_src = unknown_data_src;
    uint64_t transaction = 0;
    uint64_t phys_addr = 0;
    uint64_t cgroup = 0;
    uint64_t data_page_size = 0;
    uint64_t code_page_size = 0;

    Words totals;
    Words callchain;
    // The user's part of the call chain, if the kernel sent that in a later record.
    Words deferred_callchain;
    Words branches;
    Bytes raw;
    Registers user_registers;
    Registers interrupt_registers;
    // From the stack pointer up, as far as the kernel could copy it.
    Bytes user_stack;

    unsigned cpu_mode() const { return misc & PERF_RECORD_MISC_CPUMODE_MASK; }
    void set_weights(uint64_t all_three) {
        weight = static_cast<uint32_t>(all_three);
        instruction_latency = static_cast<uint16_t>(all_three >> 32);
        stage_latency = static_cast<uint16_t>(all_three >> 48);
    }
    size_t branch_count() const { return branches.size() / 3; }
    Branch branch(size_t i) const;
    // Of an event that samples_totals().
    size_t total_count() const;
    Total total(size_t i) const;

    // "Not available" in each of its parts.
    static constexpr uint64_t unknown_data_src = 0x1e05080021;
};

inline constexpr uint64_t context_user_deferred = static_cast<uint64_t>(-640);

enum class SampleFit { exact, with_bytes_left, too_short };

SampleFit decode_any_fields(const Record& record, Sample& sample);

[[gnu::always_inline]] inline void decode_flat(const std::byte* bytes, const FlatLayout& at,
                                               const RecordedEvent& event, Sample& sample) {
    const auto read = [bytes]<typename T>(uint8_t offset, T& into) {
        if (offset != 0)
            into = load<T>(bytes + offset, false);
    };
    read(at.ip, sample.ip);
    if (at.tid != 0) {
        sample.pid = load<int32_t>(bytes + at.tid, false);
        sample.tid = load<int32_t>(bytes + at.tid + 4, false);
    }
    read(at.time, sample.time);
    read(at.addr, sample.addr);
    if (at.cpu != 0) {
        sample.cpu = load<int32_t>(bytes + at.cpu, false);
        sample.handler = load<uint32_t>(bytes + at.cpu + 4, false);
    }
    sample.period =
        at.period != 0 ? load<uint64_t>(bytes + at.period, false) : event.attr.sample_period;
    read(at.weight, sample.weight);
    if (at.weights != 0)
        sample.set_weights(load<uint64_t>(bytes + at.weights, false));
    read(at.data_src, sample.data_src);
    read(at.phys_addr, sample.phys_addr);
}

// Reads `record` as a sample of `event`. A `sample` that held one with the same fields is reused
// without being cleared.
inline SampleFit decode_sample(const Record& record, const RecordedEvent& event, Sample& sample) {
    if (sample.event == nullptr || sample.event->attr.sample_type != event.attr.sample_type)
        [[unlikely]]
        sample = {};
    sample.event = &event;
    sample.misc = record.misc;
    const FlatLayout& at = event.flat;
    if (record.bytes.size() != at.size || record.swapped)
        return decode_any_fields(record, sample);

    decode_flat(record.bytes.data(), at, event, sample);
    return SampleFit::exact;
}

}  // namespace perfx
