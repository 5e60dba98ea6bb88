// SPDX-License-Identifier: GPL-2.0
#include "live/irq/interrupts.h"

#include <gmock/gmock.h>

#include "base/error.h"

namespace perfx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// CPU 1 is offline.
const Interrupts machine = Interrupts::parse(R"(
           CPU0       CPU2
  8:          1          0   IO-APIC    8-edge      rtc0
 16:         10         20   IO-APIC   16-fasteoi   ehci_hcd:usb1, PCIe PME
 34:          5          6  PCI-MSIX-0000:01:00.0    1-edge      nvme0q1
 35:          0 4294967295  PCI-MSIX-0000:01:00.0    2-edge      nvme0q2
 36:          0          0     GICv3  27 Level     1-0048
 37:          0          0     GICv3  28 Level     queue[0]
LOC:        100        200   Local timer interrupts
ERR:          0
)",
                                             "CPU0\n HI: 0\n TIMER: 7\n");

std::set<int> chosen(std::string_view text) {
    IrqSelection selection;
    select_irqs(text, false, machine, selection);
    return selection.numbers;
}

std::string refusal(std::string_view text, bool maybe_interval = false) {
    try {
        IrqSelection selection;
        select_irqs(text, maybe_interval, machine, selection);
    } catch (const UsageError& error) {
        return error.what() + (" / " + error.hint());
    }
    return "accepted";
}

TEST(Interrupts, ColumnsBelongToTheCpusInTheHeading) {
    EXPECT_EQ(machine.irqs.at(16).counts, (std::map<int, uint64_t>{{0, 10}, {2, 20}}));
    EXPECT_EQ(machine.irqs.at(35).counts.at(2), 4294967295U);
    EXPECT_THAT(machine.irqs.at(16).handlers, ElementsAre("ehci_hcd:usb1", "PCIe PME"));
    EXPECT_EQ(machine.irqs.size(), 6U);
}

TEST(Interrupts, SelectsByNumberRangeNameAndPattern) {
    EXPECT_THAT(chosen("8"), ElementsAre(8));
    EXPECT_THAT(chosen(" 16: , rtc0"), ElementsAre(8, 16));
    EXPECT_THAT(chosen("10-34"), ElementsAre(16, 34));
    EXPECT_THAT(chosen("nvme*"), ElementsAre(34, 35));
    EXPECT_THAT(chosen("pcie pme"), ElementsAre(16));
}

TEST(Interrupts, ANameThatLooksLikeARangeOrPatternIsAName) {
    EXPECT_THAT(chosen("1-0048"), ElementsAre(36));
    EXPECT_THAT(chosen("queue[0]"), ElementsAre(37));
}

TEST(Interrupts, AllIncludesThoseToCome) {
    IrqSelection selection;
    select_irqs("all", false, machine, selection);
    EXPECT_TRUE(selection.contains(999));
}

TEST(Interrupts, RefusalsGiveTheCause) {
    EXPECT_EQ(refusal("nvme"),
              "no IRQ is named \"nvme\" / did you mean nvme0q1 (34) or nvme0q2 (35)? "
              "Patterns work too: -I 'nvme*'");
    EXPECT_THAT(refusal("ERR"), HasSubstr("ERR has no IRQ number"));
    EXPECT_THAT(refusal("net_rx"), HasSubstr("write softirq:NET_RX"));
    EXPECT_THAT(refusal("softirq:net"), HasSubstr("choose HI or TIMER"));
    EXPECT_THAT(refusal("1000", true), HasSubstr("--interval-print 1000"));
    EXPECT_THAT(refusal("99999999999", true), HasSubstr("--interval-print"));
    EXPECT_THAT(refusal("1000"), Not(HasSubstr("--interval-print")));
    EXPECT_THAT(refusal("rtc0,eth*"), HasSubstr("matches \"eth*\""));
    EXPECT_THAT(refusal(" , "), HasSubstr("no IRQ is given"));
}

TEST(SelectIrqs, SoftirqsAndThreads) {
    const int timer = source_of(SourceKind::softirq, 1);
    for (const char* text : {"softirq:TIMER", "SoftIRQ: timer", "softirq:1", "softirq:t*"})
        EXPECT_EQ(chosen(text), std::set{timer}) << text;
    EXPECT_EQ(chosen("softirq:all").size(), 2U);
    const int rtc = *chosen("rtc0").begin();
    for (const std::string& text :
         {std::string("thread:rtc0"), "thread:irq/" + std::to_string(rtc) + "-rtc0"})
        EXPECT_EQ(chosen(text), std::set{source_of(SourceKind::thread, rtc)}) << text;
    // What a pattern meant before there were other sources, it still means.
    for (const int source : chosen("*"))
        EXPECT_EQ(kind_of(source), SourceKind::irq);
}

TEST(CallsBetween, TellsAWrapFromACountThatStartsAgain) {
    EXPECT_EQ(calls_between(5, 3'000'000'005), 3'000'000'000U);
    EXPECT_EQ(calls_between(4'294'967'290, 9), 15U);
    EXPECT_EQ(calls_between(3'000'000'000, 9), 9U);
    EXPECT_EQ(calls_between(5000, 9), 9U);
}

}  // namespace
}  // namespace perfx
