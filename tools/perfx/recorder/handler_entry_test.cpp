// SPDX-License-Identifier: GPL-2.0
#include "recorder/handler_entry.h"

#include <algorithm>
#include <gtest/gtest.h>

#include "base/text.h"

namespace perfx {
namespace {

// The outermost function that is kept of `chain`, or "ours" or "whole".
std::string outermost(std::string_view chain, SourceKind kind, OwnProbes probes = OwnProbes::none,
                      bool is_hit = false) {
    const auto names = split(chain, " ");
    std::vector<FunctionRole> roles;
    std::ranges::transform(names, std::back_inserter(roles), role_of_function);
    const HandlerEntry entry = find_handler_entry(roles, kind, probes, is_hit);
    if (entry.place == HandlerEntry::Place::in_handler)
        return std::string(names.at(entry.frames - 1));
    return entry.place == HandlerEntry::Place::in_measuring ? "ours" : "whole";
}

TEST(HandlerEntry, IsBelowTheCallerOfEachKind) {
    for (const std::string caller :
         {"__handle_irq_event_percpu handle_irq_event", "handle_irq_event",
          "handle_percpu_devid_irq", "perf_irq_call measure_handlers handle_irq_event",
          "perf_irq_bracket.isra.0 perf_irq_call __handle_irq_event_percpu.cold"})
        EXPECT_EQ(outermost("poll nvme_irq " + caller + " handle_edge_irq read", SourceKind::irq),
                  "nvme_irq");
    for (const std::string caller :
         {"handle_softirqs run_ksoftirqd", "__do_softirq irq_exit_rcu sysvec_call_function",
          "perf_irq_call_softirq handle_softirqs __local_bh_enable_ip irq_forced_thread_fn"})
        EXPECT_EQ(outermost("rcu_core rcu_core_si " + caller, SourceKind::softirq), "rcu_core_si");
    for (const std::string caller : {"irq_thread_fn", "perf_irq_call_thread irq_forced_thread_fn"})
        EXPECT_EQ(outermost("work " + caller + " irq_thread kthread", SourceKind::thread), "work");
}

TEST(HandlerEntry, AVectorsFunctionIsItsHandler) {
    EXPECT_EQ(outermost("hrtimer_interrupt __sysvec_apic_timer_interrupt "
                        "sysvec_apic_timer_interrupt asm_sysvec_apic_timer_interrupt read",
                        SourceKind::vector),
              "__sysvec_apic_timer_interrupt");
    EXPECT_EQ(outermost("smp_reschedule_interrupt reschedule_interrupt", SourceKind::vector),
              "smp_reschedule_interrupt");
    EXPECT_EQ(outermost("perf_trace_x86_irq_vector __traceiter_local_timer_exit "
                        "__sysvec_apic_timer_interrupt",
                        SourceKind::vector, OwnProbes::perf),
              "ours");
}

TEST(HandlerEntry, DemultiplexingGivesTheInnermostHandler) {
    const std::string flow =
        " handle_irq_event handle_simple_irq outer __handle_irq_event_percpu handle_irq_event";
    EXPECT_EQ(outermost("inner __handle_irq_event_percpu" + flow, SourceKind::irq), "inner");
    EXPECT_EQ(outermost("note_interrupt" + flow, SourceKind::irq), "outer");
    EXPECT_EQ(outermost(flow.substr(1), SourceKind::irq), "outer");
    EXPECT_EQ(outermost("inner handle_nested_irq outer irq_thread_fn", SourceKind::thread),
              "inner");
}

TEST(HandlerEntry, TheWayIntoAnInterruptIsOfTheSoftirqThatItLandsIn) {
    const std::string rest =
        " handle_irq_event handle_fasteoi_irq el1h_64_irq net_rx_action handle_softirqs";
    EXPECT_EQ(outermost("unheard_of" + rest, SourceKind::softirq), "net_rx_action");
    EXPECT_EQ(outermost("perf_irq_call measure_handlers" + rest, SourceKind::softirq), "ours");
}

TEST(HandlerEntry, WhatTheHandlerInterruptedDoesNotMatter) {
    EXPECT_EQ(outermost("nvme_irq __handle_irq_event_percpu el1h_64_irq perf_irq_leave "
                        "perf_irq_call_softirq handle_softirqs",
                        SourceKind::irq),
              "nvme_irq");
}

TEST(HandlerEntry, IsNeverGuessed) {
    EXPECT_EQ(outermost("poll nvme_irq", SourceKind::irq), "whole");
    EXPECT_EQ(outermost("poll nvme_irq perf_irq_call", SourceKind::irq), "whole");
    EXPECT_EQ(outermost("net_rx_action handle_softirqs", SourceKind::irq), "whole");
    EXPECT_EQ(outermost("schedule irq_thread kthread", SourceKind::thread), "whole");
    EXPECT_EQ(outermost("irq_finalize_oneshot.part.0 irq_thread_fn", SourceKind::thread), "whole");
    EXPECT_EQ(outermost("irq_thread_fn irq_thread", SourceKind::thread), "whole");
    EXPECT_EQ(outermost("", SourceKind::irq), "whole");
}

TEST(HandlerEntry, TheHooksAndWhatTheyCallAreOurs) {
    const std::string hook = "perf_irq_bracket perf_irq_call_softirq handle_softirqs";
    for (const std::string inside :
         {"", "armv8pmu_peek ", "rdpmc x86_pmu_read perf_irq_read_pmu ", "sched_clock local_clock ",
          "strscpy perf_irq_table_row ", "perf_irq_new_one ", "__x86_indirect_thunk_rax "})
        EXPECT_EQ(outermost(inside + hook, SourceKind::softirq), "ours") << inside;
    EXPECT_EQ(outermost("sched_clock local_clock action " + hook, SourceKind::softirq), "action");
    EXPECT_EQ(outermost("local_clock perf_irq_probe_raise raise_softirq action " + hook,
                        SourceKind::softirq),
              "ours");
}

TEST(HandlerEntry, OnlyTheProbesOfOurMethodAreOurs) {
    const auto by_method = [](const std::string& probe) {
        std::string verdicts;
        for (const OwnProbes probes : {OwnProbes::none, OwnProbes::perf, OwnProbes::bpf})
            verdicts += outermost(probe + " handle_softirqs", SourceKind::softirq, probes) + " ";
        return verdicts;
    };
    EXPECT_EQ(by_method("memset perf_tp_event perf_trace_softirq"), "whole ours whole ");
    EXPECT_EQ(by_method("perf_trace_softirq __traceiter_softirq_exit"), "whole ours whole ");
    EXPECT_EQ(by_method("unnamed bpf_trace_run1 __bpf_trace_softirq"), "whole whole ours ");
    EXPECT_EQ(by_method("ktime_get bpf_prog_0123abcd_perfx_exit bpf_trace_run1"),
              "ours ours ours ");
    EXPECT_EQ(by_method("bpf_prog_0123abcd_softirq_exit bpf_trace_run1"), "whole whole whole ");
    EXPECT_EQ(by_method("trace_event_raw_event_softirq __traceiter_softirq_entry"),
              "whole whole whole ");
    EXPECT_EQ(by_method("perf_tp_event perf_trace_kfree_skb action"), "action action action ");
    EXPECT_EQ(by_method("perf_trace_softirq raise_softirq action"), "action action action ");
    EXPECT_EQ(by_method("bpf_prog_0123abcd_filter action"), "action action action ");
}

TEST(HandlerEntry, AHitAtTheEdgeIsWhatTheUserAskedFor) {
    for (const char* chain : {"handle_softirqs", "__traceiter_softirq_entry handle_softirqs"}) {
        EXPECT_EQ(outermost(chain, SourceKind::softirq, OwnProbes::perf, false), "ours");
        EXPECT_EQ(outermost(chain, SourceKind::softirq, OwnProbes::perf, true), "whole");
    }
}

TEST(KernelFunctions, AreFoundByAddress) {
    KernelFunctions functions(
        "ffff1000 T __do_softirq\nffff1000 T __softirqentry_text_start\nffff1100 t other\n"
        "ffff9000 t bpf_prog_01_perfx_entry\t[bpf]\nffff8000 t perf_irq_call\t[module]\n");
    EXPECT_EQ(functions.role_at(0xffff0fff), FunctionRole::ordinary);
    EXPECT_EQ(functions.role_at(0xffff10ff), FunctionRole::calls_softirqs);
    EXPECT_EQ(functions.role_at(0xffff1100), FunctionRole::ordinary);
    EXPECT_EQ(functions.role_at(0xffff8010), FunctionRole::hook);
    EXPECT_EQ(functions.role_at(0xffff9010), FunctionRole::own);
    // This is in something that was loaded later.
    EXPECT_EQ(functions.role_at(0xffffb000), FunctionRole::ordinary);
    EXPECT_EQ(KernelFunctions("0000000000000000 T __do_softirq\n").start_of(0x10), std::nullopt);
}

}  // namespace
}  // namespace perfx
