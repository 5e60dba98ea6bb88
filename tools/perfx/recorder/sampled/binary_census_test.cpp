// SPDX-License-Identifier: GPL-2.0
#include "recorder/sampled/binary_census.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "perfdata/record_maker.h"

namespace perfx {
namespace {

using SamplesByPath = std::map<std::string, uint64_t>;

class Census : public testing::Test {
protected:
    static constexpr uint64_t kernel_text = 0xffff'ffff'8100'0000;

    void map(int pid, uint64_t time, uint64_t start, std::string_view path,
             uint32_t protection = PROT_EXEC) {
        MmapRecord mapping{};
        mapping.pid = mapping.tid = pid;
        mapping.start = start;
        mapping.size = 0x1000;
        mapping.protection = protection;
        mapping.path = path;
        census.take(make_mmap(mapping, pid < 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                              {fields, 0, 0, time}));
    }
    void fork(int pid, int parent, uint64_t time) {
        ByteWriter body;
        body.put(pid).put(parent).put(pid).put(parent).u64(time).put(pid).put(pid).u64(time);
        census.take(make_record(PERF_RECORD_FORK, 0, body.bytes()));
    }
    void exec(int pid, uint64_t time) {
        ByteWriter body;
        body.put(pid).put(pid).padded("new", 8).put(pid).put(pid).u64(time);
        census.take(make_record(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, body.bytes()));
    }
    void sample(int pid, uint64_t time, uint64_t ip, uint64_t data = 0,
                const std::vector<uint64_t>& chain = {}) {
        ByteWriter body;
        body.u64(ip).put(pid).put(pid).u64(time).u64(data).u64(chain.size());
        for (const uint64_t frame : chain)
            body.u64(frame);
        census.take(make_record(PERF_RECORD_SAMPLE,
                                ip >> 63 != 0 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
                                body.bytes()));
    }
    void end_round() { census.take(make_record(record_type::finished_round, 0, {})); }

    SamplesByPath counts() {
        census.finish();
        SamplesByPath all;
        for (const BinaryCensus::Binary* binary : census.binaries())
            all[binary->path] = binary->samples;
        return all;
    }

private:
    static constexpr uint64_t fields = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                       PERF_SAMPLE_ADDR | PERF_SAMPLE_CALLCHAIN;

    static RecordedEvent event() {
        RecordedEvent all{};
        all.attr.sample_type = fields;
        all.attr.sample_id_all = 1;
        return all;
    }
    // Each file has a page, and then 256 bytes of zeros.
    static Layout layout(const BinaryCensus::Binary&) {
        GElf_Phdr segment{};
        segment.p_filesz = 0x1000;
        segment.p_memsz = 0x1100;
        return Layout::of_segments({&segment, 1});
    }

public:
    BinaryCensus census{{event()}, {}, layout};
};

TEST_F(Census, ASampleMayComeARoundBeforeItsMapping) {
    map(1, 10, 0x1000, "/old");
    map(1, 10, 0x5000, "/idle");
    end_round();
    sample(1, 40, 0x1010);
    end_round();
    map(1, 30, 0x1000, "/new");
    sample(1, 20, 0x1020);
    sample(1, 21, 0x1020);
    EXPECT_EQ(counts(), (SamplesByPath{{"/new", 1}, {"/old", 2}}));
    EXPECT_EQ(census.binaries()[0]->addresses, std::unordered_set<uint64_t>{0x20});
}

TEST_F(Census, AChildHasWhatItsParentHadUntilItsExec) {
    map(-1, 0, kernel_text, "[kernel.kallsyms]_text");
    map(1, 10, 0x1000, "/shell");
    fork(2, 1, 20);
    map(1, 25, 0x1000, "//anon");
    exec(2, 40);
    sample(1, 30, 0x1000);
    sample(2, 30, 0x1000);
    sample(2, 50, 0x1000);
    // This one is still inside execve().
    sample(2, 41, kernel_text, 0, {PERF_CONTEXT_KERNEL, kernel_text, PERF_CONTEXT_USER, 0x1008});
    EXPECT_EQ(counts(), (SamplesByPath{{"/shell", 2}, {"[kernel.kallsyms]", 1}}));
    EXPECT_EQ(census.processes(), (std::unordered_set{1, 2}));
}

TEST_F(Census, CallersAndDataCountOnceForEachSample) {
    map(1, 1, 0x1000, "/leaf");
    map(1, 1, 0x3000, "/caller");
    map(1, 1, 0x5000, "/globals");
    map(1, 1, 0x7000, "/globals", PROT_WRITE);
    map(1, 2, 0x8000, "//anon", PROT_WRITE);
    map(1, 2, 0xa000, "/no-program", PROT_WRITE);
    sample(1, 5, 0x1000, 0x80f0, {PERF_CONTEXT_USER, 0x1000, 0x3010, 0x3020});
    // The data is past the zeros, and the caller ends with a call.
    sample(1, 6, 0x1000, 0x8100, {PERF_CONTEXT_USER, 0x1000, 0x4000});
    sample(1, 7, 0x1000, 0xa000);
    EXPECT_EQ(counts(), (SamplesByPath{{"/caller", 2}, {"/globals", 1}, {"/leaf", 3}}));
    EXPECT_EQ(census.binaries()[2]->addresses, std::unordered_set<uint64_t>{0x10f0});
}

TEST(FileMappings, ForgetsAProcessOnlyWithItsLastThread) {
    FileMappings mappings;
    mappings.map(1, {.first = 0x1000, .last = 0x1fff, .file = 7, .since = 1});
    mappings.start_thread(1, 2);
    mappings.exit(1, 1, 5);
    for (int pid = 100; pid < 200; pid++) {
        mappings.fork(pid, 1, 6);
        mappings.exit(pid, pid, 7);
    }
    mappings.forget_before(10);
    EXPECT_EQ(mappings.process_count(), 1U);
    mappings.enter(1, 11);
    EXPECT_NE(mappings.find(0x1000, false), nullptr);
    mappings.exit(1, 2, 12);
    mappings.forget_before(20);
    EXPECT_EQ(mappings.process_count(), 0U);
}

TEST(FileMappings, AnswersForThePast) {
    FileMappings mappings;
    mappings.map(1, {.first = 0x1000, .last = 0x3fff, .file = 7, .since = 10});
    mappings.map(1, {.first = 0x2000, .last = 0x2fff, .file = 8, .since = 20});
    const auto file_at = [&](uint64_t time, uint64_t address) {
        mappings.enter(1, time);
        const FileMappings::Region* region = mappings.find(address, false);
        return region != nullptr ? region->file : 0;
    };
    EXPECT_EQ(file_at(5, 0x2000), 0U);
    EXPECT_EQ(file_at(15, 0x2000), 7U);
    EXPECT_EQ(file_at(25, 0x2000), 8U);
    EXPECT_EQ(file_at(25, 0x3000), 7U);
}

}  // namespace
}  // namespace perfx
