// SPDX-License-Identifier: GPL-2.0
#include "recorder/handler_refiner.h"

#include <gtest/gtest.h>

#include "base/byte_writer.h"

namespace perfx {
namespace {

using Frames = std::vector<uint64_t>;

// The word after the CPU, as perfx-recordings(7) gives it for softirq 3.
constexpr uint32_t in_net_rx = 0x81000003;
constexpr uint64_t in_clock = 0x1010, in_action = 0x2010, in_hook = 0x3010, in_caller = 0x4010,
                   in_task = 0x5010;

// A clock that samples a softirq, with a field on each side of the registers.
struct Refining {
    explicit Refining(uint64_t fields, uint16_t depth = 0) {
        list.events.emplace_back();
        Attr& attr = list.events[0].attr;
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
        attr.sample_period = 100'000;
        attr.sample_max_stack = depth;
        attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_CPU | PERF_SAMPLE_DATA_SRC |
                           PERF_SAMPLE_PHYS_ADDR | fields;
        refiner.emplace(list, OwnProbes::none);
        refiner->set_symbols(
            "1000 T local_clock\n2000 t action\n3000 T perf_irq_call_softirq\n"
            "4000 t handle_softirqs\n5000 T read\n");
        recorded.attr = attr;
        refiner->describe(0, recorded.attr);
    }

    // The frames that a reader finds, or nothing if the sample is dropped.
    std::optional<Frames> refine(const Frames& frames) {
        ByteWriter body;
        body.u64(frames[0]).u32(1).u32(in_net_rx);
        body.u64(frames.size() + 1).u64(PERF_CONTEXT_KERNEL);
        for (const uint64_t frame : frames)
            body.u64(frame);
        body.u64(77);
        if ((list.events[0].attr.sample_type & PERF_SAMPLE_REGS_INTR) != 0)
            body.u64(PERF_SAMPLE_REGS_ABI_64).u64(frames[0]);
        const std::string fields = body.u64(88).take();
        ByteWriter whole;
        whole.put(perf_event_header{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
                                    static_cast<uint16_t>(8 + fields.size())});
        std::string bytes = whole.raw(fields).take();

        bytes.resize(refiner->refine(0, bytes));
        if (bytes.empty())
            return std::nullopt;
        const Record record = record_at(bytes_of(bytes), false);
        Sample sample;
        EXPECT_EQ(record.size, bytes.size());
        EXPECT_EQ(decode_sample(record, recorded, sample), SampleFit::exact);
        EXPECT_EQ(Frames({sample.ip, sample.data_src, sample.phys_addr}),
                  Frames({frames[0], 77, 88}));
        Frames kept;
        for (size_t i = 0; i < sample.callchain.size(); i++)
            kept.push_back(sample.callchain[i]);
        return kept;
    }

    EventList list;
    std::optional<HandlerRefiner> refiner;
    RecordedEvent recorded;
};

TEST(HandlerRefiner, CutsChainsAndCountsWhatItCannotCut) {
    Refining with_chains(PERF_SAMPLE_CALLCHAIN);
    EXPECT_TRUE(with_chains.list.events[0].attr.exclude_callchain_user);
    EXPECT_EQ(with_chains.refine({in_clock, in_action, in_hook, in_caller, in_task}),
              Frames({PERF_CONTEXT_KERNEL, in_clock, in_action}));
    EXPECT_EQ(with_chains.refine({in_action, in_task}),
              Frames({PERF_CONTEXT_KERNEL, in_action, in_task}));
    EXPECT_EQ(with_chains.refine({in_clock, in_hook, in_caller}), std::nullopt);
    EXPECT_EQ(with_chains.refiner->uncut_chains(), 1);
    EXPECT_EQ(with_chains.refiner->own_samples(), 1);
}

TEST(HandlerRefiner, AReturnAddressIsOfTheFunctionBeforeIt) {
    EXPECT_EQ(Refining(PERF_SAMPLE_CALLCHAIN).refine({in_action, 0x5000, in_task}),
              Frames({PERF_CONTEXT_KERNEL, in_action}));
}

TEST(HandlerRefiner, RemovesTheChainThatOnlyItAskedFor) {
    Refining without(0);
    EXPECT_NE(without.list.events[0].attr.sample_type & PERF_SAMPLE_CALLCHAIN, 0);
    EXPECT_FALSE(without.recorded.has(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_INTR));
    EXPECT_EQ(without.refine({in_clock, in_action, in_hook, in_caller}), Frames());
    EXPECT_EQ(without.refine({in_clock, in_hook, in_caller}), std::nullopt);
    EXPECT_EQ(without.refine({in_action, in_task}), Frames());
    EXPECT_EQ(without.refiner->uncut_chains(), 0);
}

TEST(HandlerRefiner, JudgesByMoreFramesThanTheUserKeeps) {
    Refining shallow(PERF_SAMPLE_CALLCHAIN, 1);
    EXPECT_GT(shallow.list.events[0].attr.sample_max_stack, 1);
    EXPECT_EQ(shallow.recorded.attr.sample_max_stack, 1);
    EXPECT_EQ(shallow.refine({in_clock, in_action, in_hook, in_caller}),
              Frames({PERF_CONTEXT_KERNEL, in_clock}));
    EXPECT_EQ(shallow.refine({in_clock, in_hook, in_caller}), std::nullopt);
}

}  // namespace
}  // namespace perfx
