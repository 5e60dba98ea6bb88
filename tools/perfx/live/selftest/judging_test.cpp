// SPDX-License-Identifier: GPL-2.0
// Each judge gets what a sound machine would give, with its noise, and then one fault at a time.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "live/selftest/count_checks.h"
#include "live/selftest/handler_checks.h"
#include "live/selftest/identity.h"
#include "live/selftest/iommu_check.h"
#include "live/selftest/memory_checks.h"

namespace perfx {
namespace {

using namespace std::chrono_literals;

// The names of the figures that are out of their range.
std::string wrong_in(const CheckedFigures& figures) {
    std::vector<std::string> names;
    for (const CheckedFigure& figure : figures) {
        if (!figure.holds())
            names.push_back(figure.name);
    }
    return figures.empty() ? "no figures" : fmt::format("{}", fmt::join(names, "; "));
}

TEST(KnownAnswers, OnlyWhatTheMachineLacksIsSkipped) {
    using enum Check::Status;
    const auto status = [](const std::function<CheckedFigures()>& measure) {
        return attempt({"name", "title"}, measure).status();
    };
    EXPECT_EQ(status([] { return CheckedFigures{{"a", 5, 5, 5}, {"b", 9, 1}}; }), passed);
    EXPECT_EQ(status([] { return CheckedFigures{{"a", 5, 5, 5}, {"b", 9, 1, 8}}; }), failed);
    EXPECT_EQ(status([]() -> CheckedFigures { throw CannotCheck("no PMU"); }), skipped);
    EXPECT_EQ(status([]() -> CheckedFigures { throw CommandRefused("EINVAL"); }), failed);
}

std::string stat_lines(std::initializer_list<const char*> counts) {
    std::string lines = "{\"note\" : \"a remark\"}\n";
    for (const char* count : counts)
        lines += fmt::format("{{\"counter-value\" : \"{}\"}}\n", count);
    return lines;
}

TEST(KnownAnswers, ACountIsTheSumOverTheKindsOfCoreLessTheStart) {
    const auto holds = [](std::initializer_list<const char*> counts) {
        return judge_count("", stat_lines(counts), stat_lines({"3000000.0"}), 1e8, 0.002).holds();
    };
    EXPECT_TRUE(holds({"103004000.0"}));
    EXPECT_TRUE(holds({"<not counted>", "102996000.0"}));
    EXPECT_FALSE(holds({"103300000.0"}));
    EXPECT_FALSE(holds({"102700000.0"}));
    EXPECT_FALSE(holds({"103000000.0", "103000000.0"}));
    EXPECT_FALSE(holds({"<not counted>"}));
    EXPECT_THROW(holds({"<not supported>"}), CannotCheck);
}

TEST(KnownAnswers, CpuTimeLiesBetweenTheThreadsClockAndTheWallClock) {
    const auto holds = [](const char* milliseconds) {
        return judge_cpu_time({stat_lines({milliseconds}), "", R"({"cpu_ns": 40000000})", 70ms})
            .holds();
    };
    EXPECT_TRUE(holds("40.1"));
    EXPECT_TRUE(holds("69.0"));
    EXPECT_FALSE(holds("20.0"));
    EXPECT_FALSE(holds("80.0"));
}

std::string irq_row(int irq, int calls, std::string_view more = "") {
    return fmt::format(R"({{"kind": "irq", "irq": {}, "name": "eth0", "calls": {}{}}})", irq, calls,
                       more);
}

std::string wrong_in_handlers(const std::vector<std::string>& rows, int net_rx = 2010,
                              int lost = 0) {
    const int softirq = source_of(SourceKind::softirq, 3);
    const std::string json = fmt::format(
        R"({{"method": "bpf", "lost_records": {}, "sources": [{}{}
             {{"kind": "softirq", "name": "NET_RX", "calls": {}}}]}})",
        lost, fmt::join(rows, ","), rows.empty() ? "" : ",", net_rx);
    const SourceCalls inner = {{30, 1000}, {31, 60}, {softirq, 2000}};
    const SourceCalls outer = {{30, 1100}, {31, 70}, {32, 0}, {softirq, 2050}};
    return wrong_in(judge_handlers(json, calls_from_json(calls_as_json(inner)), outer));
}

TEST(KnownAnswers, CallsLieBetweenTheInnerAndTheOuterReading) {
    EXPECT_EQ(wrong_in_handlers({irq_row(30, 1000)}), "");
    // A thread and a second handler are no further interrupts.
    EXPECT_EQ(wrong_in_handlers({irq_row(30, 1100), irq_row(30, 1100),
                                 R"({"kind": "thread", "irq": 30, "calls": 5000})"}),
              "");
    EXPECT_EQ(wrong_in_handlers({irq_row(30, 970)}), "calls of IRQ 30");
    EXPECT_EQ(wrong_in_handlers({irq_row(30, 1130)}), "calls of IRQ 30");
    EXPECT_EQ(wrong_in_handlers({}), "calls of IRQ 30");
    EXPECT_EQ(wrong_in_handlers({irq_row(32, 1050)}), "calls of IRQ 32");
    EXPECT_EQ(wrong_in_handlers({irq_row(30, 1050)}, 4020), "calls of NET_RX");
}

TEST(KnownAnswers, CallsThatCameFromProcProveNothing) {
    EXPECT_EQ(wrong_in_handlers({irq_row(30, 1050, R"(, "unmeasured_calls": 20)")}), "");
    EXPECT_EQ(wrong_in_handlers({irq_row(30, 1050, R"(, "unmeasured_calls": 1050)")}),
              "calls that the method saw");
    EXPECT_EQ(wrong_in_handlers({irq_row(30, 1050, R"(, "unmeasured_calls": 7)")}, 2010, 7), "");
    const std::string unseen = irq_row(30, 1050, R"(, "unmeasured_calls": 900)");
    EXPECT_EQ(wrong_in_handlers({unseen}, 2010, 7), "calls that the method saw");
    EXPECT_THROW(wrong_in_handlers({unseen}, 2010, 1800), CannotCheck);
}

TEST(KnownAnswers, AHandlersCounterNeitherStandsStillNorWraps) {
    const auto wrong = [](std::string_view instructions) {
        const std::string json = fmt::format(
            R"({{"sources": [{}]}})",
            irq_row(30, 100,
                    fmt::format(R"(, "events": {{"instructions": {{"raw_per_call": {}}}}})",
                                instructions)));
        return wrong_in(judge_handlers(json, {{30, 100}}, {{30, 100}}));
    };
    EXPECT_EQ(wrong("2106.5"), "");
    EXPECT_EQ(wrong("0"), "instructions in a call of IRQ 30");
    EXPECT_EQ(wrong("18446744069614592060"), "instructions in a call of IRQ 30");
}

constexpr uint64_t test_region = 0x7f0000000000, test_memory = 0x100000000;
constexpr uint64_t load_ip = 0x1010, store_ip = 0x2010;

// A thousand accesses by the instruction at `ip`, to nodes that are `step` apart.
PatternRecording sampled_pattern(uint64_t ip, uint64_t nodes, uint64_t step, const char* level,
                                 double latency) {
    PatternRecording recording{{test_region, 4096, {0x1000, 0x1040}, {0x2000, 0x2040}, {}}, {}};
    for (uint64_t node = 0; node < pattern_nodes; node++)
        recording.truth.physical.push_back(test_memory + node_offset(node));
    for (uint64_t i = 0; i < 1000; i++) {
        const uint64_t offset = node_offset(i * step % nodes) + (ip == store_ip ? 8 : 0);
        recording.accesses.push_back(
            {1, ip, test_region + offset, test_memory + offset, level, latency});
    }
    // Other code is sampled too, and IBS samples the loops' branches.
    recording.accesses.push_back({500, 0x9000, 0x5000, 0x6000, "L2 hit", 14});
    recording.accesses.push_back({500, ip});
    return recording;
}

struct HardwarePatterns {
    PatternRecording misses = sampled_pattern(load_ip, pattern_nodes, 4, "RAM hit", 300);
    PatternRecording hits = sampled_pattern(load_ip, cached_nodes, 1, "L1 hit", 5);

    std::string wrong_addresses(bool has_stores = false) const {
        return wrong_in(judge_data_addresses(misses, hits, has_stores));
    }
    std::string wrong_levels(bool has_system_cache = false) const {
        return wrong_in(judge_data_levels(misses, hits, has_system_cache));
    }
};

void spoil(PatternRecording& recording, size_t count,
           const std::function<void(SampledAccess&)>& change) {
    std::for_each_n(recording.accesses.begin(), count, change);
}

TEST(KnownAnswers, DataAddressesAreExact) {
    HardwarePatterns patterns;
    spoil(patterns.misses, 10, [](auto& access) { access.address = 0; });
    EXPECT_EQ(patterns.wrong_addresses(), "");
    EXPECT_EQ(patterns.wrong_addresses(true), "samples of stores; stores at the right address");
    for (const auto& store : sampled_pattern(store_ip, cached_nodes, 1, "N/A", 0).accesses)
        patterns.hits.accesses.push_back(store);
    EXPECT_EQ(patterns.wrong_addresses(true), "");

    spoil(patterns.misses, 50, [](auto& access) { access.address &= ~uint64_t{63}; });
    EXPECT_EQ(patterns.wrong_addresses(), "flushed loads at the right address");
    patterns.misses.accesses.clear();
    EXPECT_EQ(patterns.wrong_addresses(),
              "samples of flushed loads; flushed loads at the right address");
}

TEST(KnownAnswers, LevelsMayBeNoisyButNotWrong) {
    HardwarePatterns patterns;
    spoil(patterns.hits, 50, [](auto& access) { access.level = "L2 hit"; });
    spoil(patterns.misses, 200, [](auto& access) { access.level = "LFB/MAB hit"; });
    EXPECT_EQ(patterns.wrong_levels(), "");
    spoil(patterns.misses, 1000, [](auto& access) { access.level = "L3 miss"; });
    EXPECT_EQ(patterns.wrong_levels(), "");

    spoil(patterns.misses, 1000, [](auto& access) { access.level = "L3 hit"; });
    EXPECT_EQ(patterns.wrong_levels(), "flushed loads from memory (most are \"L3 hit\")");
    EXPECT_EQ(patterns.wrong_levels(true), "");
    spoil(patterns.misses, 600, [](auto& access) { access.latency = 1; });
    EXPECT_EQ(patterns.wrong_levels(true), "cycles of the median flushed load");

    patterns = {};
    spoil(patterns.hits, 1000, [](auto& access) { access.level = "L1 miss"; });
    EXPECT_EQ(patterns.wrong_levels(), "cached loads from L1 (most are \"L1 miss\")");
}

TEST(KnownAnswers, EverySmallPageFaultsUnlessItsSampleWasLost) {
    PatternRecording touches = sampled_pattern(store_ip, pattern_nodes, 1, "N/A", 0);
    // These are 1000 of the 2048.
    EXPECT_EQ(wrong_in(judge_fault_addresses(touches)), "small pages with a sample");
    touches.lost = 1048;
    EXPECT_EQ(wrong_in(judge_fault_addresses(touches)), "");
    spoil(touches, 1000, [](auto& access) { access.address &= ~uint64_t{4095}; });
    EXPECT_EQ(wrong_in(judge_fault_addresses(touches)), "first touches at the right address");
}

TEST(KnownAnswers, PhysicalAddressesAreJudgedInPagesThatStayed) {
    const auto wrong = [](size_t count, const std::function<void(SampledAccess&)>& change,
                          size_t moved_nodes = 0) {
        PatternRecording recording = HardwarePatterns().misses;
        spoil(recording, count, change);
        std::fill_n(recording.truth.physical.begin(), moved_nodes, 0);
        return wrong_in(judge_physical_addresses(recording));
    };
    const auto to_next_page = [](SampledAccess& access) { access.physical += 4096; };
    const auto to_none = [](SampledAccess& access) { access.physical = 0; };
    EXPECT_EQ(wrong(100, to_next_page), "right in small pages");
    EXPECT_EQ(wrong(100, to_next_page, 400), "");
    EXPECT_EQ(wrong(50, to_none), "");
    EXPECT_EQ(wrong(200, to_none), "with a physical address");
    // A walker that forgets the offset within a huge page is right in small ones.
    EXPECT_EQ(wrong(1000,
                    [](SampledAccess& access) {
                        if (access.address >= test_region + (8 << 20))
                            access.physical &= ~uint64_t{0x1ff000};
                    }),
              "right where huge pages were asked for");
}

TEST(KnownAnswers, EveryTableOfAReportIsRead) {
    const PatternRecording recording = PatternRecording::from_report({}, R"({"tables": [
        {"rows": [{"samples": 3, "addr": "0x1010", "symbol_daddr": "0x7f0000000018",
                   "phys_daddr": "0x5018", "mem": "RAM hit", "local_weight": 250}]},
        {"rows": [{"samples": 1, "addr": "0x2010", "symbol_daddr": "errno+0x0",
                   "phys_daddr": null, "mem": null}]}], "losses": {"lost_records": 4}})");
    EXPECT_THAT(
        recording.accesses,
        testing::ElementsAre(testing::FieldsAre(3, 0x1010, 0x7f0000000018, 0x5018, "RAM hit", 250),
                             testing::FieldsAre(1, 0x2010, 0, 0, "N/A", 0)));
    EXPECT_EQ(recording.lost, 4);
}

// The second IOMMU is idle.
std::string wrong_in_iommus(double total, std::initializer_list<double> rows) {
    std::string lines;
    for (const double sum : rows)
        lines += fmt::format(
            R"({{"interval": 1, "iommus": [)"
            R"({{"iommu": "ivhd0", "transactions_per_s": {}, "sum_of_devices_per_s": {}}}, )"
            R"({{"iommu": "ivhd1", "transactions_per_s": 40, "sum_of_devices_per_s": 0}}]}})"
            "\n",
            total, sum);
    return wrong_in(judge_iommus(lines));
}

TEST(KnownAnswers, AnIommusRowsAddUpWithinTheirScatter) {
    const std::string wrong = "transactions a second in ivhd0's rows";
    EXPECT_EQ(wrong_in_iommus(1e5, {95e3, 96e3, 94e3, 95e3, 95e3, 96e3}), "");
    EXPECT_EQ(wrong_in_iommus(1e5, {75e3, 95e3, 80e3, 100e3, 70e3, 90e3}), "");
    EXPECT_EQ(wrong_in_iommus(1e5, {85e3, 85e3, 85e3, 85e3, 85e3, 85e3}), wrong);
    EXPECT_EQ(wrong_in_iommus(1e5, {0, 0, 0, 0, 0, 0}), wrong);
    // A filter that takes in every device is found even in bursts.
    EXPECT_EQ(wrong_in_iommus(1e5, {7e5, 9e5, 5e5, 8e5, 6e5, 9e5}), wrong);
    EXPECT_THROW(wrong_in_iommus(1e5, {0, 0, 5e5, 0, 0, 1e5}), CannotCheck);
    EXPECT_THROW(wrong_in_iommus(200, {0, 0, 0, 0, 0, 0}), CannotCheck);
    EXPECT_THROW(wrong_in_iommus(1e5, {1e5, 1e5}), CannotCheck);
}

TEST(KnownAnswers, AReasonLosesItsNamesAndPaths) {
    const std::vector<std::string> names = {"db7.example.org", "db7", "ann"};
    EXPECT_EQ(anonymized("ann cannot read /home/ann/perfx: on db7.example.org (db7)", names),
              "NAME cannot read PATH: on NAME (NAME)");
    EXPECT_EQ(anonymized("at \"/process/x\", or dir=/opt", names), "at \"PATH\", or dir=PATH");
    const std::string harmless = "ibs_op// and cpu/mem-loads/P, /proc/kallsyms or /sys/kernel";
    EXPECT_EQ(anonymized(harmless, names), harmless);
}

}  // namespace
}  // namespace perfx
