// SPDX-License-Identifier: GPL-2.0
#include <gtest/gtest.h>
#include <random>
#include <sys/mman.h>

#include "analysis/session/pass.h"
#include "base/byte_writer.h"
#include "base/pending_file.h"
#include "perfdata/compress.h"
#include "perfdata/record_maker.h"
#include "perfdata/writer.h"

namespace perfx {
namespace {

std::string random_words(std::mt19937_64& random, size_t count) {
    ByteWriter out;
    for (size_t i = 0; i < count; i++)
        out.u64(random());
    return out.take();
}

struct ChainsByTime {
    static constexpr Feed feed = Feed::samples;

    void take(const Sample& sample) {
        ByteWriter out;
        for (size_t i = 0; i < sample.callchain.size(); i++)
            out.u64(sample.callchain[i]);
        chains[sample.time] = out.take();
    }

    std::map<uint64_t, std::string> chains;
};

// The recorder unwinds most stacks, so no workload gives it many records as long as these.
TEST(Compressor, RecordsOfAnySizeAndTracesComeBackAsTheyWent) {
    RecordedEvent event;
    event.attr.size = sizeof(event.attr);
    event.attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN;
    const Fd file(memfd_create("perf.data", 0));
    const auto writer = file_writer(file.get());
    ASSERT_EQ(writer->begin({event}, {}), 0);
    Compressor compressor(1);
    compressor.set_events({event});

    constexpr uint64_t samples = 200;
    constexpr size_t longest_chain = (max_record_size - 24) / 8;
    std::mt19937_64 random(samples);
    std::map<uint64_t, std::string> written, read;
    size_t summaries = 0;
    for (uint64_t time = 1; time <= samples; time++) {
        const size_t count = time % 2 == 0 ? longest_chain : random() % longest_chain;
        written[time] = random_words(random, count);
        std::string records = make_record(
            PERF_RECORD_SAMPLE, 0, ByteWriter().u64(time).u64(count).raw(written[time]).take());
        if (time == samples / 2)
            records += make_record(record_type::auxtrace, 0,
                                   ByteWriter().u64(80).raw(std::string(32, '\0')).take()) +
                       random_words(random, 10);
        const std::string_view packed = compressor.pack(records);
        summaries += packed.ends_with("PERFXSUM") ? 1 : 0;
        ASSERT_EQ(writer->append(packed), 0);
    }
    ASSERT_EQ(writer->finish({}), 0);

    // About ten megabytes make as many frames, less the one with the trace and the last.
    EXPECT_GE(summaries, 7U);

    SessionOptions options;
    options.read.jobs = 3;
    const Session session(path_of_descriptor(file), options);
    Pass pass(session);
    const auto workers = pass.add<ChainsByTime>([] { return std::make_unique<ChainsByTime>(); });
    for (const auto& worker : workers())
        read.merge(worker->chains);
    EXPECT_TRUE(read == written);
    const Recording& recording = session.recording();
    EXPECT_EQ(recording.scan.traces.size(), 1U);
    EXPECT_EQ(recording.scan.record_counts.at(PERF_RECORD_SAMPLE), samples);
    EXPECT_EQ(recording.scan.last_sample_time, samples);
    EXPECT_EQ(recording.scan.losses.count(Loss::damaged_bytes), 0U);
}

TEST(Compressor, InHasteLaterFramesAreThoseOfLevelOne) {
    std::mt19937_64 random(1);
    std::string records;
    while (records.size() < 5 << 19)
        records += make_record(PERF_RECORD_SAMPLE, 0, ByteWriter().u64(random() % 999).take());
    const auto after_first_frame = [&](int level, bool is_in_haste) {
        Compressor compressor(level);
        compressor.set_haste(is_in_haste);
        const std::string packed(compressor.pack(records));
        return packed.substr(packed.find("PERFXSUM"));
    };
    const std::string quickest = after_first_frame(1, false);
    EXPECT_TRUE(after_first_frame(7, true) == quickest);
    EXPECT_FALSE(after_first_frame(7, false) == quickest);
}

}  // namespace
}  // namespace perfx
