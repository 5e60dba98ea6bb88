// SPDX-License-Identifier: GPL-2.0
// For irq_hooks.bpf.c alone: its maps, and how a call is opened, closed and added to its row.
#pragma once

#include <linux/bpf.h>
// This one needs the types of that one.
#include <bpf/bpf_helpers.h>

#include "bpf_layout.h"

#define ONCE(x) (*(volatile typeof(x)*)&(x))

// The offsets in struct irqaction on a 64-bit kernel, which are the same from Linux 4.3 to 7.3.
enum { ACTION_NEXT = 24, ACTION_THREAD = 40, ACTION_IRQ = 56, ACTION_NAME = 80 };

// A hypervisor's stall is noticed if it is longer than this.
#define STEAL_PERIOD_NS 50000

// Clang must take it for a variable, and the kernel finds it frozen.
struct irq_config config SEC(".rodata") = {};
// New entries of `threads` are copied from this one, as it is too large for the stack.
struct irq_frame blank_frame SEC(".data") = {};

#define MAP(name, kind, key_type, value_type, count) \
    struct {                                         \
        __uint(type, BPF_MAP_TYPE_##kind);           \
        __uint(key_size, sizeof(key_type));          \
        __uint(value_size, sizeof(value_type));      \
        __uint(max_entries, count);                  \
    } name SEC(".maps")

// The tool sets the sizes that depend on the machine.
MAP(cpus, ARRAY, __u32, struct irq_cpu, 1);
MAP(perfx_ledger_1, PERCPU_ARRAY, __u32, struct irq_ledger, 1);
MAP(rows, ARRAY, __u32, struct irq_row, 1);
MAP(events, PERF_EVENT_ARRAY, __u32, __u32, 1);
MAP(call_log, PERF_EVENT_ARRAY, __u32, __u32, 1);
MAP(wanted, HASH, __u32, __u32, 1);
// By the address of their task_struct.
MAP(threads, HASH, __u64, struct irq_frame, 1);
MAP(tasks, HASH, struct irq_task_key, struct irq_task_time, 1);
MAP(marks, ARRAY, __u32, struct irq_marks, 1);

// What every hook needs.
struct hook {
    void* context;
    struct irq_cpu* cpu;
    struct irq_ledger* ledger;
};

static __always_inline void pay(struct hook* hook, enum irq_hook which) {
    hook->ledger->spent += hook->cpu->prices.hook[which];
    if (which == HOOK_RAISE || which == HOOK_SWITCH || which >= HOOK_IDLE)
        hook->cpu->hits[which]++;
}

static __always_inline struct irq_cpu* this_cpu(void) {
    const __u32 number = bpf_get_smp_processor_id();
    return bpf_map_lookup_elem(&cpus, &number);
}

// Returns whether there is anything to do on this CPU.
static __always_inline int begin_hook(struct hook* hook, void* context) {
    const __u32 only = 0;
    hook->context = context;
    hook->cpu = this_cpu();
    hook->ledger = bpf_map_lookup_elem(&perfx_ledger_1, &only);
    if (!hook->cpu || !hook->ledger)
        return 0;
    if (__builtin_expect(hook->cpu->is_on, 1))
        return 1;
    pay(hook, HOOK_IDLE);
    return 0;
}

// 0 if the kernel has nothing at that address.
static __always_inline __u64 word_at(__u64 address) {
    __u64 word;
    bpf_probe_read_kernel(&word, sizeof(word), (void*)address);
    return word;
}

// Returns whether the count of stolen time was due to be read.
static __always_inline int update_steal(struct irq_cpu* cpu, __u64 now) {
    if (!config.rq_offset || now - cpu->steal_read_at < STEAL_PERIOD_NS)
        return 0;
    // The count lies at a fixed distance from the CPU's run queue, as both are per-CPU variables.
    if (!cpu->steal_address) {
        const __u64 cfs_rq = word_at(bpf_get_current_task() + config.cfs_rq_offset);
        cpu->steal_address = word_at(cfs_rq + config.rq_offset) + config.steal_offset;
    }
    cpu->steal = word_at(cpu->steal_address);
    cpu->steal_read_at = now;
    return 1;
}

// Runs `body` for each lane but the clock. The first has no loop around it, as most runs have one.
#define FOR_EACH_COUNTER(lane, body)                            \
    if (config.lanes > 1) {                                     \
        {                                                       \
            const __u64 lane = 1;                               \
            body;                                               \
        }                                                       \
        for (__u64 lane = 2; (lane) < config.lanes; (lane)++) { \
            body;                                               \
        }                                                       \
    }

static __always_inline __u64 read_clock(struct irq_cpu* cpu, struct irq_reading* to, int is_entry) {
    __u64 now = bpf_ktime_get_ns();
    if (update_steal(cpu, now) && is_entry)
        now = bpf_ktime_get_ns();
    to->lanes[0] = now - cpu->inner.lanes[0];
    to->steal = cpu->steal - cpu->inner.steal;
    return now;
}

// The readings leave out all the calls that have ended, so their differences are exclusive. The
// clock is read nearest to the handler, since reading a counter can be an exit to the hypervisor.
static __always_inline __u64 read_once(struct hook* hook, struct irq_reading* to, int is_entry) {
    struct irq_cpu* cpu = hook->cpu;
    __u64 now = 0;

    if (!is_entry && config.reads_clock)
        now = read_clock(cpu, to, 0);
    to->spent = hook->ledger->spent - cpu->inner.spent;
    FOR_EACH_COUNTER(lane, to->lanes[lane] = bpf_perf_event_read(&events, cpu->first_event + lane) -
                                             cpu->inner.lanes[lane])
    if (is_entry && config.reads_clock)
        now = read_clock(cpu, to, 1);
    return now;
}

// Returns the time. Where interrupts are on, one may come between a reading and the sum that is
// taken from it, and then all is read again.
static __always_inline __u64 read_lanes(struct hook* hook, struct irq_reading* to, int is_entry,
                                        int is_interruptible) {
    const __u64 ended = is_interruptible ? ONCE(hook->cpu->ended) : 0;
    const __u64 now = read_once(hook, to, is_entry);
    if (is_interruptible && ONCE(hook->cpu->ended) != ended)
        return read_once(hook, to, is_entry);
    return now;
}

// Adds `from` to `to`, or with a `sign` of -1 takes it away.
static __always_inline void add_reading(struct irq_reading* to, struct irq_reading* from,
                                        int sign) {
    to->spent += sign * from->spent;
    to->steal += sign * from->steal;
    for (__u64 i = 0; i < config.lanes; i++)
        to->lanes[i] += sign * from->lanes[i];
}

// While a call has lost its CPU, its `end` holds what it has counted so far. That also counts as
// ended, in case the call around it ends first.
static __always_inline void suspend(struct hook* hook, struct irq_frame* frame) {
    read_once(hook, &frame->end, 0);
    add_reading(&frame->end, &frame->start, -1);
    add_reading(&hook->cpu->inner, &frame->end, 1);
}

static __always_inline void resume(struct hook* hook, struct irq_frame* frame) {
    add_reading(&hook->cpu->inner, &frame->end, -1);
    read_once(hook, &frame->start, 1);
    add_reading(&frame->start, &frame->end, -1);
}

static __always_inline int is_wanted(__u32 source) {
    return (config.whole_kinds >> (source >> PERF_IRQ_KIND_SHIFT) & 1) ||
           bpf_map_lookup_elem(&wanted, &source);
}

static __always_inline struct irq_row* row_at(struct irq_cpu* cpu, struct irq_frame* frame,
                                              __u32 index) {
    frame->record.row = cpu->first_row + index;
    return bpf_map_lookup_elem(&rows, &frame->record.row);
}

// The row of a hard handler or of its thread. `place` matters only for a new one.
static __always_inline struct irq_row* handler_row(struct irq_cpu* cpu, struct irq_frame* frame,
                                                   __u64 action, __u32 place) {
    enum { most_probes = 6 };
    const __u32 source = frame->record.source;
    const __u64 hash = (action + source) * 0x9e3779b97f4a7c15ULL >> 40;

#pragma nounroll
    for (__u64 probe = 0; probe < most_probes; probe++) {
        __u16* slot = &cpu->slots[(hash + probe) % IRQ_SLOTS];
        const __u32 index = *slot ?: IRQ_ROW_FREE + cpu->rows_added;
        struct irq_row* row = row_at(cpu, frame, index);
        if (!row || (!*slot && index >= cpu->row_count))
            break;
        if (*slot && row->action == action && row->source == source)
            return row;
        if (*slot)
            continue;
        // The last half of the rows is kept for the sources that are wanted.
        const int is_chosen = is_wanted(source);
        if (!is_chosen && 2 * cpu->rows_added + IRQ_ROW_FREE >= cpu->row_count)
            break;

        cpu->rows_added++;
        *slot = index;
        row->action = action;
        row->source = source;
        row->place = place;
        row->is_wanted = is_chosen;
        // Should the structure ever change, the tool takes the name from sysfs.
        if ((__u32)word_at(action + ACTION_IRQ) == (source & PERF_IRQ_ANY))
            bpf_probe_read_kernel_str(row->name, sizeof(row->name),
                                      (void*)word_at(action + ACTION_NAME));
        return row;
    }
    return row_at(cpu, frame, is_wanted(source) ? IRQ_ROW_OTHER : IRQ_ROW_UNWANTED);
}

// These two have no branches, each of which would double the paths that the verifier walks.
static __always_inline __u64 not_below_zero(__u64 value) {
    __s64 sign = (__s64)value >> 63;
    barrier_var(sign);
    return value & ~sign;
}

// As for perf_irq_detail::fine.
static __always_inline __u64 bucket_of(__u64 value) {
    __u64 shift = 0;
    value -= not_below_zero(value - 0xffffffff);
#pragma unroll
    for (int step = 16; step > 0; step /= 2) {
        __s64 is_larger = (__s64)(((1ULL << (step + PERF_IRQ_FINE_BITS)) - 1) - value) >> 63;
        barrier_var(is_larger);
        value >>= is_larger & step;
        shift += is_larger & step;
    }
    return (shift << PERF_IRQ_FINE_BITS) + value;
}

// The tool may zero a maximum at any moment, and must not get the old one again.
static __always_inline void raise_max(__u64* max, __u64 value) {
    if (value > ONCE(*max))
        ONCE(*max) = value;
}

static __always_inline void describe(struct perf_irq_call_info* call, __u64 value, __u64 now) {
    const __u64 ids = bpf_get_current_pid_tgid();
    call->value = value;
    call->end_ns = now;
    call->pid = ids >> 32;
    call->tid = ids;
    bpf_get_current_comm(call->comm, sizeof(call->comm));
}

// The call takes the place of the least of the slowest.
static __always_inline void keep_slowest(struct irq_row* row, __u64 time, __u64 now) {
    struct perf_irq_call_info* least = &row->slowest[0];
#pragma unroll
    for (int i = 1; i < PERF_IRQ_LARGEST; i++) {
        if (ONCE(row->slowest[i].value) == ONCE(row->floor))
            least = &row->slowest[i];
    }
    describe(least, time, now);
#pragma unroll
    for (int i = 0; i < PERF_IRQ_LARGEST; i++)
        time -= not_below_zero(time - ONCE(row->slowest[i].value));
    row->floor = time;
}

static __always_inline void charge_task(struct hook* hook, __u32 row, __u64 time, __u64 now) {
    const struct irq_task_key key = {row, bpf_get_current_pid_tgid(), hook->cpu->task_epoch};
    struct irq_task_time* task = bpf_map_lookup_elem(&tasks, &key);
    if (task) {
        task->calls++;
        task->time_ns += time;
        if (time > task->longest.value)
            describe(&task->longest, time, now);
        return;
    }
    struct irq_task_time first = {.calls = 1, .time_ns = time};
    describe(&first.longest, time, now);
    if (bpf_map_update_elem(&tasks, &key, &first, BPF_ANY))
        hook->cpu->tasks_dropped++;
}

static __always_inline struct irq_figure* figure_of(struct irq_row* row, __u64 lane) {
    return (struct irq_figure*)(row + 1) + lane;
}

static __always_inline void add_to_histogram(struct irq_row* row, __u64 lane, __u64 own) {
    __u64* buckets = (__u64*)figure_of(row, config.lanes) + lane * PERF_IRQ_FINE_BUCKETS;
    __u64 bucket = bucket_of(own);
    barrier_var(bucket);
    if (bucket < PERF_IRQ_FINE_BUCKETS)
        buckets[bucket]++;
    raise_max(&figure_of(row, lane)->max, own);
    raise_max(&figure_of(row, lane)->inverted_min, ~own);
}

static __always_inline __u64 difference(struct irq_frame* frame, __u64 lane) {
    return frame->end.lanes[lane] - frame->start.lanes[lane];
}

// The totals stay raw, and the tool takes the hooks' part out of them. Here that is done only for
// what is kept of single calls.
static __always_inline void finish_counter(struct irq_cpu* cpu, struct irq_frame* frame,
                                           struct irq_row* row, int kind, __u64 lane, __u64 spent) {
    const __u64 witness = config.witness[lane], raw = difference(frame, lane);
    if (witness && (__s64)(witness == lane ? raw : difference(frame, witness)) <= 0) {
        figure_of(row, lane)->missed++;
        frame->record.counts[lane] = -1;
        return;
    }
    figure_of(row, lane)->raw += raw;
    cpu->inner.lanes[lane] += raw + cpu->prices.nested[kind][lane];
    if (!config.needs_own_counts)
        return;

    const __u64 fixed = cpu->prices.base[kind][lane] + ((spent >> 32) * cpu->prices.rate[lane] >>
                                                        (IRQ_RATE_BITS - IRQ_FRACTION_BITS));
    const __u64 own = not_below_zero(raw - (fixed >> IRQ_FRACTION_BITS));
    frame->record.counts[lane] = own;
    if (lane < config.histograms)
        add_to_histogram(row, lane, own);
}

static __always_inline void finish_clock(struct hook* hook, struct irq_frame* frame,
                                         struct irq_row* row, int kind, __u64 spent, __u64 now) {
    struct irq_cpu* cpu = hook->cpu;
    struct irq_call_record* record = &frame->record;
    const __u64 raw = difference(frame, 0);
    const __u64 elapsed =
        not_below_zero(raw - (cpu->prices.base[kind][0] >> IRQ_FRACTION_BITS) - (__u32)spent);
    __u64 stolen = 0;

    figure_of(row, 0)->raw += raw;
    cpu->inner.lanes[0] += raw + cpu->prices.nested[kind][0];
    if (config.rq_offset && elapsed > STEAL_PERIOD_NS) {
        stolen = not_below_zero(frame->end.steal - frame->start.steal);
        stolen -= not_below_zero(stolen - elapsed);
        cpu->inner.steal += stolen;
        row->stolen_ns += stolen;
    }
    const __u64 time = elapsed - stolen;
    if (config.histograms) {
        add_to_histogram(row, 0, time);
        if (time > row->floor)
            keep_slowest(row, time, now);
    }
    if (config.by_task && row->is_wanted)
        charge_task(hook, record->row, time, now);
    if (config.slower_than && elapsed >= config.slower_than && row->is_wanted) {
        row->logged++;
        record->stolen_ns = stolen;
        describe(&record->call, elapsed, now);
        bpf_perf_event_output(
            hook->context, &call_log, BPF_F_CURRENT_CPU, record,
            offsetof(struct irq_call_record, counts) + sizeof(__u64) * config.lanes);
    }
}

// The ledger can fall behind the calls that have ended. A softirq's hook that is interrupted while
// it pays overwrites what the interrupt's hooks paid, and the kernel can skip a program. Nothing is
// then taken out of this call, as either half would wrap to four billion.
static __always_inline __u64 spent_during(struct irq_frame* frame) {
    const __u64 spent = frame->end.spent - frame->start.spent;
    __s64 is_behind = (__s64)(spent | spent << 32) >> 63;
    barrier_var(is_behind);
    return spent & ~is_behind;
}

// Adds to `row` a call whose `end` was read at `now`.
static __always_inline void finish_call(struct hook* hook, struct irq_frame* frame,
                                        struct irq_row* row, int kind, __u64 now) {
    struct irq_cpu* cpu = hook->cpu;
    const __u64 spent = spent_during(frame);

    // A branch here would make the hook dearer than its price just when another perfx needs that.
    cpu->inner.spent += spent;
    row->spent_ns += (__u32)spent;
    row->spent_instructions += spent >> 32;
    FOR_EACH_COUNTER(lane, finish_counter(cpu, frame, row, kind, lane, spent))
    row->calls++;
    cpu->ended++;
    if (config.reads_clock)
        finish_clock(hook, frame, row, kind, spent, now);
}
