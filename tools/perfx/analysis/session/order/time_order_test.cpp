// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/order/time_order.h"

#include <atomic>
#include <gtest/gtest.h>
#include <random>

#include "base/error.h"

namespace perfx {
namespace {

struct TwoWords {
    uint64_t first, second;
};

struct GivenRow {
    uint64_t time;
    TwoWords words;
    std::string tail;
    bool is_text;
};

std::string line_of(uint64_t time, TwoWords words, std::string_view tail) {
    return std::to_string(time) + ' ' + std::to_string(words.first) + ' ' +
           std::to_string(words.second) + ' ' + std::string(tail) + '\n';
}

using GivenChunks = std::vector<std::vector<GivenRow>>;

TimeOrderWork work_on(const GivenChunks& chunks) {
    TimeOrderWork work;
    for (const std::vector<GivenRow>& chunk : chunks)
        work.earliest.push_back(chunk.empty() ? 0
                                              : std::ranges::min(chunk, {}, &GivenRow::time).time);
    work.row_size = sizeof(TwoWords);
    work.read = [&chunks](size_t chunk, unsigned, TimedRows& rows) {
        for (const GivenRow& row : chunks[chunk]) {
            rows.tail << (row.is_text ? line_of(row.time, row.words, row.tail) : row.tail);
            if (row.is_text)
                rows.add_text(row.time);
            else
                rows.add(row.time, row.words, 40);
        }
    };
    work.format = [](const TimeSlice& slice, unsigned, LineBuffer& out) {
        slice.write<TwoWords>(out, [&](uint64_t time, TwoWords words, std::string_view tail) {
            out << line_of(time, words, tail);
        });
    };
    work.slice_size = 1000;
    return work;
}

// Each chunk has its own span of time, and its own number of bytes that vary in each word.
GivenChunks random_chunks(std::mt19937_64& random) {
    GivenChunks chunks(random() % 20);
    const uint64_t spread = uint64_t{1} << random() % 20,
                   base = random() % 2 == 0 ? 0 : -2 * spread;
    for (std::vector<GivenRow>& chunk : chunks) {
        const uint64_t start = base + random() % spread, span = 1 + random() % (spread + 1);
        const uint64_t common = random(), shift = random() % 64, tails = random() % 3;
        for (uint64_t left = random() % 4 == 0 ? random() % 2 : random() % 60; left > 0; left--)
            chunk.push_back(
                {start + random() % span,
                 {common ^ random() >> shift, common},
                 std::string(tails * (random() % 100), static_cast<char>('a' + left % 26)),
                 tails > 0 && random() % 3 == 0});
        if (random() % 2 == 0)
            std::ranges::stable_sort(chunk, {}, &GivenRow::time);
    }
    return chunks;
}

std::string merged_text(const TimeOrderWork& work, unsigned jobs) {
    std::string text;
    merge_by_time(work, jobs, [&](std::string_view part) { text += part; });
    return text;
}

TEST(TimeOrder, WritesWhatAStableSortWould) {
    for (unsigned seed = 0; seed < 150; seed++) {
        std::mt19937_64 random(seed);
        const GivenChunks chunks = random_chunks(random);
        std::vector<GivenRow> all;
        for (const std::vector<GivenRow>& chunk : chunks)
            all.insert(all.end(), chunk.begin(), chunk.end());
        std::ranges::stable_sort(all, {}, &GivenRow::time);
        std::string expected;
        for (const GivenRow& row : all)
            expected += line_of(row.time, row.words, row.tail);
        ASSERT_TRUE(merged_text(work_on(chunks), 1 + seed % 5) == expected) << seed;
    }
}

TEST(TimeOrder, PutsARowThatIsTooEarlyAtItsChunksStart) {
    const GivenChunks chunks = {{{10, {}, "a", false}, {30, {}, "b", false}},
                                {{25, {}, "c", false}, {7, {}, "d", false}, {5, {}, "e", false}}};
    TimeOrderWork work = work_on(chunks);
    work.earliest = {10, 20};
    EXPECT_EQ(merged_text(work, 2), "10 0 0 a\n5 0 0 e\n7 0 0 d\n25 0 0 c\n30 0 0 b\n");
}

// With one time for all, slices can be cut only between rows that tie.
TEST(TimeOrder, ReadsOnlyALittleAheadOfTheSinkAndStopsWhenItFails) {
    const GivenChunks chunks(500, std::vector<GivenRow>(100, {0, {}, "", false}));
    TimeOrderWork work = work_on(chunks);
    std::atomic<size_t> chunks_read = 0;
    work.read = [&, read = work.read](size_t chunk, unsigned thread, TimedRows& rows) {
        chunks_read++;
        read(chunk, thread, rows);
    };
    ptrdiff_t lines = 0;
    const Sink closing = [&](std::string_view text) {
        lines += std::ranges::count(text, '\n');
        if (lines >= 1000)
            throw Error("closed");
    };
    EXPECT_THROW(merge_by_time(work, 4, closing), Error);
    EXPECT_LT(lines, 1100);
    EXPECT_LT(chunks_read, 30U);
}

TEST(TimeOrder, StopsWhenAChunkCannotBeRead) {
    const GivenChunks chunks(50, std::vector<GivenRow>(100, {0, {}, "", false}));
    TimeOrderWork work = work_on(chunks);
    work.read = [read = work.read](size_t chunk, unsigned thread, TimedRows& rows) {
        if (chunk == 20)
            throw Error("changed");
        read(chunk, thread, rows);
    };
    EXPECT_THROW(merged_text(work, 4), Error);
}

}  // namespace
}  // namespace perfx
