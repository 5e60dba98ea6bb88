// SPDX-License-Identifier: GPL-2.0
#include "analysis/session/pass.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include "analysis/session/held_sample.h"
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
    explicit EvenTimes(const Session&) {}

    static void print(const Sample& sample, LineBuffer& out) {
        if (sample.time % 2 == 0)
            out.decimal(sample.ip) << '\n';
    }
};

TEST(Pass, WritesSamplesInOrderOfTime) {
    const Fd file = shuffled_recording();
    SessionOptions options;
    options.read.jobs = 3;
    const Session session(fmt::format("/proc/self/fd/{}", file.get()), options);
    ASSERT_GT(session.recording().scan.chunks.size(), 3U);

    std::string seen, expected = "addresses\n";
    using Lister = SampleLister<EvenTimes>;
    Pass(session).write_in_time_order<Lister>([&] { return std::make_unique<Lister>(session); },
                                              "addresses\n",
                                              [&](std::string_view text) { seen += text; });
    for (uint64_t time = 2; time <= shuffled_samples; time += 2)
        expected += std::to_string(10 * time) + '\n';
    EXPECT_TRUE(seen == expected);
}

}  // namespace
}  // namespace perfx
