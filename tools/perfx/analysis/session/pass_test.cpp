// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/pass.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "base/file.h"
#include "perfdata/writer.h"

namespace perfx {
namespace {

constexpr uint64_t shuffled_samples = 30011;

// Several chunks of samples whose times are a shuffle of 1 to 30,011. Each is at ten times its
// time.
Fd shuffled_recording() {
    RecordedEvent event;
    event.name = "cycles";
    event.attr.size = sizeof(event.attr);
    event.attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME;
    event.attr.sample_id_all = 1;
    Fd file(memfd_create("perf.data", 0));
    const auto writer = file_writer(file.get());
    EXPECT_EQ(writer->begin({event}, {}), 0);
    std::string records;
    for (uint64_t n = 0; n < shuffled_samples; n++) {
        const uint64_t time = n * 7919 % shuffled_samples + 1;
        const struct {
            perf_event_header header;
            uint64_t ip, time;
        } record = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 24}, 10 * time, time};
        records.append(reinterpret_cast<const char*>(&record), sizeof(record));
    }
    EXPECT_EQ(writer->append(records), 0);
    EXPECT_EQ(writer->finish({}), 0);
    return file;
}

struct EvenTimes {
    static std::optional<uint64_t> item_of(const Sample& sample) {
        return sample.time % 2 == 0 ? std::optional(sample.ip) : std::nullopt;
    }
};

TEST(Pass, GivesTypedSamplesInOrderOfTime) {
    const Fd file = shuffled_recording();
    SessionOptions options;
    options.read.jobs = 3;
    const Session session(fmt::format("/proc/self/fd/{}", file.get()), options);
    ASSERT_GT(session.recording().scan.chunks.size(), 3U);

    std::vector<uint64_t> seen, expected;
    Pass(session).for_each_in_time_order<uint64_t, EvenTimes>(
        [] { return std::make_unique<EvenTimes>(); }, [&](uint64_t ip) { seen.push_back(ip); });
    for (uint64_t time = 2; time <= shuffled_samples; time += 2)
        expected.push_back(10 * time);
    EXPECT_EQ(seen, expected);
}

}  // namespace
}  // namespace perfx
