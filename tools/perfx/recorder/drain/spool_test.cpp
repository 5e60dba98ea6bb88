// SPDX-License-Identifier: GPL-2.0
#include "recorder/drain/spool.h"

#include <gtest/gtest.h>
#include <thread>

#include "perfdata/record_maker.h"

namespace perfx {
namespace {

// The test plays the kernel's part.
class ModelRing {
public:
    RingView view() { return {&head_, &tail_, data_, 16}; }

    // Returns whether there was room.
    bool write(std::string_view bytes) {
        const __u64 head = std::atomic_ref(head_).load();
        if (head + bytes.size() - std::atomic_ref(tail_).load() > data_.size())
            return false;
        for (size_t i = 0; i < bytes.size(); i++)
            data_[(head + i) % data_.size()] = bytes[i];
        std::atomic_ref(head_).store(head + bytes.size());
        return true;
    }

private:
    __u64 head_ = 0, tail_ = 0;
    std::string data_ = std::string(256, '\0');
};

// It has 24 bytes, so that some wrap around the ring's end.
std::string numbered_record(uint64_t number) {
    return make_record(PERF_RECORD_SAMPLE, 0, ByteWriter().u64(number).u64(~number).bytes());
}

std::string all_of_spool(Spool& spool) {
    std::string records;
    for (const uint64_t until = spool.head(); spool.take(until, records);) {
    }
    return records;
}

TEST(Spool, HoldsManyRingsAndThenGivesTheRestOfTheRing) {
    ModelRing ring;
    Backlog backlog(1 << 20);
    Spool spool(ring.view(), backlog);
    std::string expected;
    for (uint64_t number = 0; number < 103; number++) {
        ASSERT_TRUE(ring.write(numbered_record(number)));
        expected += numbered_record(number);
        if (number % 5 == 4)
            spool.fill();
    }
    EXPECT_EQ(all_of_spool(spool), expected);
    EXPECT_FALSE(spool.has_been_full() || backlog.has_been_full);
}

TEST(Spool, LeavesTheRingToFillAtTheLimit) {
    ModelRing ring;
    Backlog backlog(2000);
    Spool spool(ring.view(), backlog);
    std::string expected;
    for (uint64_t number = 0; ring.write(numbered_record(number)); number++) {
        ASSERT_LT(number, 100U);
        expected += numbered_record(number);
        spool.fill();
    }
    EXPECT_TRUE(backlog.has_been_full);
    EXPECT_EQ(all_of_spool(spool), expected);
    EXPECT_TRUE(spool.has_been_full_again());
    EXPECT_FALSE(spool.has_been_full_again());
    EXPECT_LE(backlog.bytes, 1000U);
}

// One side is held up in the middle of its copy, while the other empties the ring and the kernel
// fills it anew.
TEST(Spool, ThrowsAwayTheCopyOfWhoeverWasOvertaken) {
    for (const bool drainer_is_slow : {true, false}) {
        ModelRing ring;
        Backlog backlog(1 << 20);
        std::function<void()> meanwhile;
        Spool spool(ring.view(), backlog, [&](Bytes record, bool, std::string& records) {
            if (meanwhile)
                std::exchange(meanwhile, nullptr)();
            records += text_of(record);
        });
        std::string expected, taken;
        uint64_t number = 0;
        const auto fill_the_ring = [&] {
            for (; ring.write(numbered_record(number)); number++)
                expected += numbered_record(number);
        };
        fill_the_ring();
        meanwhile = [&] {
            if (drainer_is_slow)
                taken += all_of_spool(spool);
            else
                spool.fill();
            fill_the_ring();
        };
        if (drainer_is_slow)
            spool.fill();
        else
            taken += all_of_spool(spool);
        taken += all_of_spool(spool);
        EXPECT_EQ(number, 20U);
        EXPECT_EQ(taken, expected);
    }
}

TEST(Spool, TellsOfARecordOfImpossibleSize) {
    ModelRing ring;
    Backlog backlog(1 << 20);
    Spool spool(ring.view(), backlog, [](Bytes, bool, std::string&) {});
    ring.write(std::string(16, '\0'));
    EXPECT_THROW(all_of_spool(spool), Error);
}

// The kernel's part waits for both, since TSan would take an overwritten copy for a race.
TEST(Spool, GivesEachRecordOnceWhileBothThreadsRace) {
    ModelRing ring;
    Backlog backlog(1 << 20);
    Spool spool(ring.view(), backlog);
    std::string expected, taken;
    for (uint64_t number = 0; number < 1000;) {
        for (; ring.write(numbered_record(number)); number++)
            expected += numbered_record(number);
        const std::jthread drainer([&] { spool.fill(); });
        if (number % 70 == 0)
            std::this_thread::yield();
        taken += all_of_spool(spool);
    }
    EXPECT_EQ(taken, expected);
}

TEST(Backlog, GrowsWithTheRingsAndStaysAPartOfTheMemory) {
    constexpr uint64_t mib = 1 << 20, gib = 1 << 30;
    EXPECT_EQ(backlog_limit(4 * mib, 16 * gib), 128 * mib);
    EXPECT_EQ(backlog_limit(gib, 1024 * gib), 4 * gib);
    EXPECT_EQ(backlog_limit(gib, 512 * mib), 32 * mib);
    EXPECT_EQ(backlog_limit(gib, 0), mib);
}

}  // namespace
}  // namespace perfx
