// SPDX-License-Identifier: GPL-2.0
// The maps of the BPF method, as both its programs and the tool see them. This is also C.
#pragma once

#include <linux/perf_irq.h>
#include <linux/types.h>

// NOLINTBEGIN(modernize-avoid-c-arrays)

// The programs whose price is known. A hook that has nothing to do on its CPU is an idle one.
enum irq_hook {
    HOOK_HARD_ENTRY,
    HOOK_HARD_EXIT,
    HOOK_SOFTIRQ_ENTRY,
    HOOK_SOFTIRQ_EXIT,
    HOOK_VECTOR_ENTRY,
    HOOK_VECTOR_EXIT,
    HOOK_RAISE,
    HOOK_SWITCH,
    HOOK_THREAD_ENTRY,
    HOOK_THREAD_EXIT,
    HOOK_IDLE,
    // What a raise costs beyond its price on a CPU that has just woken up.
    HOOK_COLD_RAISE,
    HOOK_COUNT,
};

enum {
    // A lane is one thing that is read on both sides of a handler. The first is the clock.
    IRQ_LANES = 32,
    IRQ_KINDS = PERF_IRQ_KIND_VECTOR + 1,
    // The hooks' part of a count is in fixed point, as it can be well below one.
    IRQ_FRACTION_BITS = 4,
    IRQ_RATE_BITS = 16,
    IRQ_MAX_DEPTH = 4,
    IRQ_SLOTS = 2048,
    // There is one before the first hook that is calibrated, and one on each side of each.
    IRQ_MARKS = HOOK_SWITCH + 3,

    // Each CPU's rows. Hard handlers and threads get theirs as they first run, and share the first
    // or the last of the fixed ones if there is none left.
    IRQ_ROW_OTHER = 0,
    IRQ_ROW_SOFTIRQS = 1,
    IRQ_ROW_VECTORS = 13,
    IRQ_ROW_UNWANTED = 22,
    IRQ_ROW_FREE = 23,
};

// What is settled before the programs are loaded, so that the verifier drops all that is unused.
struct irq_config {
    // With the clock, whether or not that is read.
    __u32 lanes;
    __u32 reads_clock;
    // This many lanes, from the first, have extremes and a histogram.
    __u32 histograms;
    // A bit for each kind of which every source is wanted. Other sources are in the map `wanted`.
    __u32 whole_kinds;
    // The counters have histograms, or go to the log.
    __u32 needs_own_counts;
    __u32 notes_raises;
    __u32 by_task;
    // A thread is measured for as long as it has the CPU, since its handler cannot be probed.
    __u32 whole_threads;
    // Where a probe finds a function's second argument and its result in struct pt_regs.
    __u32 argument_offset;
    __u32 result_offset;
    // The way from a task to KVM's count of stolen time, or zeroes.
    __u32 cfs_rq_offset;
    __u32 rq_offset;
    __s32 steal_offset;
    // In nanoseconds. 0 logs no calls.
    __u64 slower_than;
    // For each lane, one that stands still only while this one is off its PMU, or else 0.
    __u8 witness[IRQ_LANES];
};

// What calibration has found.
struct irq_prices {
    // Nanoseconds in the lower half, and instructions in the upper.
    __u64 hook[HOOK_COUNT];
    // The same for reaching a tracepoint at all, which is paid once however many programs it has.
    __u64 site;
    // What a call's own two hooks add to it, in fixed point.
    __u64 base[IRQ_KINDS][IRQ_LANES];
    // What to add to a call's count to get the part of it that an outer call must not have.
    __s64 nested[IRQ_KINDS][IRQ_LANES];
    // What each lane counts for one instruction of a hook, shifted by IRQ_RATE_BITS.
    __u64 rate[IRQ_LANES];
};

// One CPU's account of all the hooks that have run there. Every perfx on the machine shares it, so
// a change to it needs a new name for its map.
struct irq_ledger {
    __u64 spent;
    __u64 raises_paid;
};

struct irq_figure {
    __u64 raw;
    __u64 missed;
    __u64 max;
    // So that it starts afresh from 0, as the maximum does.
    __u64 inverted_min;
};

// One handler on one CPU. A figure for each lane follows it, and then the histograms.
struct irq_row {
    // Its struct irqaction.
    __u64 action;
    __u32 source;
    __u32 place;
    __u64 calls;
    // Those of them that came after another handler of the same interrupt.
    __u64 followers;
    __u64 claimed;
    __u64 is_wanted;
    // What other hooks have spent inside its calls.
    __u64 spent_ns;
    __u64 spent_instructions;
    __u64 waits;
    __u64 wait_ns;
    __u64 max_wait_ns;
    __u64 stolen_ns;
    __u64 logged;
    // The least of `slowest`.
    __u64 floor;
    struct perf_irq_call_info slowest[PERF_IRQ_LARGEST];
    char name[48];
};

// What the log has of a slow call, up to the last lane in use. Before a sample it has the source
// alone.
struct irq_call_record {
    __u32 source;
    __u32 row;
    __u64 start_ns;
    __u64 stolen_ns;
    struct perf_irq_call_info call;
    // All ones where the lane was off its PMU.
    __u64 counts[IRQ_LANES];
};

// The readings of the lanes, and of what is taken out of them.
struct irq_reading {
    __u64 spent;
    __u64 steal;
    __u64 lanes[IRQ_LANES];
};

// A call that has begun.
struct irq_frame {
    // Not 0 while the call is open.
    __u64 key;
    // The handler that last returned at this depth, and its place on its line. Its row is still in
    // the record.
    __u64 last_action;
    __u32 last_source;
    __u32 last_place;
    __u64 wait_ns;
    struct irq_reading start;
    struct irq_reading end;
    struct irq_call_record record;
};

struct irq_cpu {
    // The tool sets all up to `prices`, where the hooks need no further lookup to find them.
    __u32 is_on;
    __u32 first_event;
    __u32 first_row;
    __u32 row_count;
    // The entries of `tasks` that have another are the tool's to take.
    __u64 task_epoch;
    // None during calibration, when what stands in for a handler's address is never the same.
    __u64 address_bits;
    struct irq_prices prices;

    __u32 rows_added;
    __u32 depth;
    // Changes whenever a call has ended, so that a hook can tell that it was interrupted.
    __u64 ended;
    __u64 raises_seen;
    __u64 last_raise_at;
    // Only for the hooks that a row's calls do not count.
    __u64 hits[HOOK_COUNT];
    __u64 tasks_dropped;
    __u64 steal_address;
    __u64 steal;
    __u64 steal_read_at;
    // The IRQ thread that is running a call here, and the task that was preempted in a softirq.
    __u64 thread;
    __u64 softirq_owner;
    __u64 raised[IRQ_ROW_VECTORS - IRQ_ROW_SOFTIRQS];
    // The sum of all calls that have ended.
    struct irq_reading inner;
    struct irq_frame hard[IRQ_MAX_DEPTH];
    struct irq_frame softirq;
    // A hash table of the rows that were added.
    __u16 slots[IRQ_SLOTS];
} __attribute__((aligned(128)));

struct irq_task_key {
    __u32 row;
    __u32 tid;
    __u32 epoch;
};

struct irq_task_time {
    __u64 calls;
    __u64 time_ns;
    // The task's longest call.
    struct perf_irq_call_info longest;
};

// What each mark has read. After the lanes in use comes a count of instructions.
struct irq_marks {
    __u64 lanes[IRQ_MARKS][IRQ_LANES + 1];
};

// NOLINTEND(modernize-avoid-c-arrays)
