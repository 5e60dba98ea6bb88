// SPDX-License-Identifier: GPL-2.0
#include "recorder/allocations/process_objects.h"

#include <gtest/gtest.h>
#include <random>

namespace perfx {
namespace {

// Writes a log as the library does. A stack's only frame is its number.
class ModelThread {
public:
    ModelThread(LogBatchPool& pool, StackTable& stacks) : log(*slot_, 0, pool, stacks) {
        for (uint64_t number = 1; number <= 3; number++) {
            append(ALLOC_FRAME, number);
            append(ALLOC_STACK, number);
        }
    }

    void append(uint64_t head, uint64_t value) {
        slot_->entries[slot_->head++ % ALLOC_RING_ENTRIES] = {head, value};
    }
    void read(uint64_t ticks) {
        log.read(ticks, [&] { return ticks; });
    }

private:
    std::unique_ptr<alloc_slot> slot_ = std::make_unique<alloc_slot>();

public:
    ThreadLog log;
};

struct ModelObject {
    uint64_t size;
    uint64_t stack;
};
struct ModelSample {
    uint64_t ticks;
    uint64_t address;
    uint64_t start;
    ModelObject object;
};

// Threads allocate and free in a small heap, so that every order of their windows comes about.
// Returns the share of samples that got an answer.
double play_random_threads(unsigned seed, unsigned events_per_stamp) {
    std::mt19937 random(seed);
    LogBatchPool pool;
    StackTable stacks;
    std::deque<ModelThread> threads;
    ProcessObjects objects;
    for (unsigned i = 0; i <= seed % 4; i++)
        objects.add_log(threads.emplace_back(pool, stacks).log);

    std::map<uint64_t, ModelObject> heap;
    std::vector<ModelSample> samples;
    constexpr uint64_t last_tick = 20000;
    for (uint64_t ticks = 1; ticks < last_tick; ticks += 2) {
        ModelThread& thread = threads[random() % threads.size()];
        const uint64_t start = 0xf00 + random() % 16 * 32, size = 32 << random() % 2;
        const auto after = heap.lower_bound(start + size);
        const auto other = after != heap.begin() ? std::prev(after) : heap.end();
        if (random() % events_per_stamp == 0)
            thread.append(uint64_t{ALLOC_STAMP} | ALLOC_STAMP_IS_EXACT, ticks);
        if (other != heap.end() && other->first + other->second.size > start) {
            samples.push_back(
                {ticks - 1, other->first + other->second.size - 1, other->first, other->second});
            thread.append(other->first | ALLOC_FREE, 0);
            heap.erase(other);
        } else {
            heap[start] = {size, 1 + random() % 3};
            thread.append(start | ALLOC_NEW, size << ALLOC_STACK_BITS | heap[start].stack);
        }
        if (random() % 100 == 0 || ticks == last_tick - 1) {
            for (ModelThread& each : threads)
                each.read(ticks);
        }
    }

    size_t answered = 0;
    for (const ModelSample& sample : samples) {
        const AllocationSpan span =
            objects.find(sample.address, sample.ticks, sample.ticks).value_or(AllocationSpan());
        EXPECT_NE(span.kind, AllocationSpan::Kind::untracked) << seed << " " << sample.ticks;
        if (span.has_stack()) {
            EXPECT_EQ(stacks[span.stack].stack.frames[0], sample.object.stack)
                << seed << " " << sample.ticks;
            answered++;
        }
        if (span.is_object()) {
            EXPECT_EQ(std::pair(span.start, span.size),
                      std::pair(sample.start, sample.object.size));
        }
    }
    return static_cast<double>(answered) / static_cast<double>(samples.size());
}

TEST(ProcessObjects, AnswersEverySampleIfAllEventsHaveStamps) {
    for (unsigned seed = 0; seed < 4; seed++)
        EXPECT_EQ(play_random_threads(seed, 1), 1);
}

TEST(ProcessObjects, GivesNoWrongAnswerIfStampsAreSparse) {
    constexpr unsigned runs = 24;
    double answered = 0;
    for (unsigned seed = 0; seed < runs; seed++)
        answered += play_random_threads(seed, 2 + seed % 3 * 4) / runs;
    // No real heap is so crowded. This only shows that the answers are not all "uncertain".
    EXPECT_GT(answered, 0.1);
}

}  // namespace
}  // namespace perfx
