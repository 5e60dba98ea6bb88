// SPDX-License-Identifier: GPL-2.0
// What is refused, and why. test_mem_events.py compares the events themselves with perf's.
#include "live/events/mem_events.h"

#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>

#include "base/error.h"

namespace perfx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class MadeUpSysfs : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_NE(mkdtemp(root_.data()), nullptr);
        setenv("SYSFS_PATH", root_.c_str(), 1);
    }
    void TearDown() override {
        unsetenv("SYSFS_PATH");
        std::filesystem::remove_all(root_);
    }

    void write(const std::string& name, const std::string& content = "") const {
        const std::filesystem::path path = root_ + '/' + name;
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << content << '\n';
    }

    void add(const std::string& pmu, const std::string& name, const std::string& content) const {
        write("bus/event_source/devices/" + pmu + "/type", "4");
        write("bus/event_source/devices/" + pmu + '/' + name, content);
    }

    static MemEvents chosen(const MemRequest& request) {
        return choose_mem_events(Pmus(), request).value_or(MemEvents());
    }

    static std::string refusal(const MemRequest& request) {
        try {
            chosen(request);
            return "none";
        } catch (const Error& error) {
            return error.what() + (" / " + error.hint());
        }
    }

    static std::string why() {
        return chosen({}).events.empty() ? why_no_mem_events(Pmus()) : "there are some";
    }

private:
    std::string root_ = testing::TempDir() + "perfx-XXXXXX";
};

TEST_F(MadeUpSysfs, ACoreWithoutStoresSaysSo) {
    add("cpu", "events/mem-loads", "event=0x0b,umask=0x10,ldlat=3");
    add("cpu", "format/ldlat", "config1:0-15");
    EXPECT_EQ(chosen({}).hardware, "Intel PEBS (loads only)");
    EXPECT_THAT(refusal({.loads = false, .least_latency = {}}), HasSubstr("no event for stores"));
    EXPECT_THAT(refusal({.loads = false, .least_latency = 9}), HasSubstr("only to loads"));
    EXPECT_EQ(refusal({.least_latency = 65535}), "none");
    EXPECT_THAT(refusal({.least_latency = 65536}), HasSubstr("up to 65535"));
    EXPECT_THAT(
        list_mem_events(Pmus()),
        testing::StartsWith("ldlat-loads  : available, as cpu/mem-loads,ldlat=30/P\ncpu-clock "));
}

TEST_F(MadeUpSysfs, IbsFiltersOnlyIfItCan) {
    add("ibs_op", "format/cnt_ctl", "config:19");
    EXPECT_THAT(refusal({.stores = false, .least_latency = {}}), HasSubstr("for loads alone"));
    EXPECT_THAT(refusal({.least_latency = 128}), HasSubstr("cannot filter by latency"));
    add("ibs_op", "format/ldlat", "config1:0-11");
    EXPECT_THAT(chosen({}).events, ElementsAre("ibs_op//"));
    EXPECT_THAT(chosen({.least_latency = 256}).events, ElementsAre("ibs_op/ldlat=256/"));
    for (const unsigned cycles : {30U, 2176U})
        EXPECT_THAT(refusal({.least_latency = cycles}), HasSubstr("multiple of 128 up to 2048"));
}

TEST_F(MadeUpSysfs, TheCauseOnX86) {
    EXPECT_THAT(why(), HasSubstr("no CPU PMU"));
    add("cpu", "format/umask", "config:8-15");
    EXPECT_THAT(why(), HasSubstr("cpu has no mem-loads"));
    add("cpu", "caps/max_precise", "0");
    EXPECT_THAT(why(), HasSubstr("no PEBS"));
    add("cpu", "format/event", "config:0-7,32-35");
    EXPECT_THAT(why(), HasSubstr("no ibs_op"));
}

TEST_F(MadeUpSysfs, TheCauseOnArm) {
    add("armv8_pmuv3_0", "cpus", "0");
    write("bus/platform/devices/aspeed-timer/uevent");
    EXPECT_THAT(why(), HasSubstr("lacks SPE"));
    write("bus/platform/devices/arm,spe-v1/uevent");
    EXPECT_THAT(why(), HasSubstr("modprobe arm_spe_pmu"));
    write("bus/platform/drivers/arm_spe_pmu/uevent");
    EXPECT_THAT(why(), HasSubstr("did not start"));
    write("devices/system/cpu/vulnerabilities/meltdown", "Mitigation: PTI");
    EXPECT_THAT(why(), HasSubstr("while KPTI is on"));
}

TEST(MemEventNames, AreThoseOfPerf) {
    const auto kinds = [](std::string_view name) -> std::string {
        const auto request = mem_event_named(name);
        return request ? std::string(request->loads ? "L" : "") + (request->stores ? "S" : "")
                       : "?";
    };
    EXPECT_EQ(kinds("ldlat-loads"), "L");
    EXPECT_EQ(kinds("spe-store"), "S");
    EXPECT_EQ(kinds("mem-ldst"), "LS");
    EXPECT_EQ(kinds("ldlat-loads,ldlat-stores"), "LS");
    for (const char* other : {"", ",", "cycles", "ldlat-loads,cycles"})
        EXPECT_EQ(kinds(other), "?");
}

}  // namespace
}  // namespace perfx
