// SPDX-License-Identifier: GPL-2.0
// The BPF method's programs, which measure interrupt handlers on a kernel without the patches.
//
// A program on the raw tracepoint before a handler reads the clock and the counters. One on the
// tracepoint after it reads them again, and adds the differences to the handler's row. The rows
// are mapped into the tool, so nothing is copied out and nothing can be lost.
//
// Calls nest, and only the innermost is charged. For that, each call that ends adds its counts to
// the CPU's `inner`, and every reading is taken less that sum. So no hook needs to know of another
// that it has interrupted.
//
// Hooks run inside calls too: that of a raised softirq, those of a nested call, and those of
// another perfx on the same tracepoints. Each hook therefore adds its own price to a ledger that
// all of them share. What the ledger grew by during a call is taken out of it, along with the part
// of its own two hooks. bpf_calibration.h says how the prices are found.
//
// The programs use no BTF of the kernel's, and read only a few words of struct irqaction.
#include "bpf_calls.h"

char LICENSE[] SEC("license") = "GPL";

enum { IRQ_NONE = 0, IRQ_WAKE_THREAD = 2 };

#define COLD_AFTER_NS 10000

// Hard handlers and vectors run with interrupts off. One lies inside another only if it is
// demultiplexed, or is an NMI's.
static __always_inline void open_hard(struct hook* hook, __u32 source, __u64 key) {
    struct irq_cpu* cpu = hook->cpu;
    struct irq_frame* frame = &cpu->hard[0];
    __u64 depth = cpu->depth;

    if (__builtin_expect(depth > 0, 0)) {
        // An NMI that lands in a hook skips that program, and can leave a call open.
        if (depth >= IRQ_MAX_DEPTH || cpu->hard[(depth - 1) % IRQ_MAX_DEPTH].key == key)
            depth--;
        frame = &cpu->hard[depth % IRQ_MAX_DEPTH];
    }
    cpu->depth = depth + 1;
    frame->key = key;
    frame->record.source = source;
    frame->record.start_ns = read_lanes(hook, &frame->start, 1, 0);
}

// The call that began with `key`, if its entry was seen. `outer` is then the depth around it, which
// the caller stores last. An NMI may meanwhile open a call whose exit is skipped.
static __always_inline struct irq_frame* find_hard(struct irq_cpu* cpu, __u64 key, __u64* outer) {
    const __u64 depth = cpu->depth;
    *outer = depth - 1;
    if (__builtin_expect(depth == 1 && cpu->hard[0].key == key, 1))
        return &cpu->hard[0];
    struct irq_frame* frame = &cpu->hard[(depth - 1) % IRQ_MAX_DEPTH];
    if (depth < 2)
        return 0;
    if (frame->key == key)
        return frame;
    *outer = depth - 2;
    frame = &cpu->hard[(depth - 2) % IRQ_MAX_DEPTH];
    return frame->key == key ? frame : 0;
}

// The row of the handler that has just returned in `frame`.
static __always_inline struct irq_row* hard_row(struct irq_cpu* cpu, struct irq_frame* frame) {
    const __u64 action = frame->key & cpu->address_bits;
    const __u32 irq = frame->record.source;

    // Interrupts come in bursts.
    if (__builtin_expect(frame->last_action == action && frame->last_source == irq, 1)) {
        frame->last_place = 0;
        return bpf_map_lookup_elem(&rows, &frame->record.row);
    }
    // The handlers of a shared line are called one after another, along their list.
    const int follows =
        frame->last_source == irq && word_at(frame->last_action + ACTION_NEXT) == action;
    frame->last_place = follows ? frame->last_place + 1 : 0;
    frame->last_action = action;
    frame->last_source = irq;
    struct irq_row* row = handler_row(cpu, frame, action, frame->last_place);
    if (row && ONCE(frame->last_place))
        row->followers++;
    return row;
}

// From now on this handler's thread is known by the address of its task.
static __always_inline void learn_thread(__u32 irq, __u64 action, __u32 place) {
    const __u64 task = word_at(action + ACTION_THREAD);
    struct irq_frame* thread = bpf_map_lookup_elem(&threads, &task);
    if (!thread && task && !bpf_map_update_elem(&threads, &task, &blank_frame, BPF_NOEXIST))
        thread = bpf_map_lookup_elem(&threads, &task);
    if (thread) {
        thread->last_action = action;
        thread->last_place = place;
        thread->record.source = PERF_IRQ_SOURCE(PERF_IRQ_KIND_THREAD, irq);
    }
}

// The arguments are the IRQ and its struct irqaction, and at the exit the handler's result.
SEC("raw_tp")
int perfx_hard_in(struct bpf_raw_tracepoint_args* context) {
    struct hook hook;
    if (begin_hook(&hook, context)) {
        pay(&hook, HOOK_HARD_ENTRY);
        open_hard(&hook, context->args[0], context->args[1]);
    }
    return 0;
}

SEC("raw_tp")
int perfx_hard_out(struct bpf_raw_tracepoint_args* context) {
    struct hook hook;
    if (!begin_hook(&hook, context))
        return 0;

    __u64 outer;
    struct irq_frame* frame = find_hard(hook.cpu, context->args[1], &outer);
    if (frame) {
        const __u64 now = read_lanes(&hook, &frame->end, 0, 0);
        struct irq_row* row = hard_row(hook.cpu, frame);
        const __u64 result = context->args[2];
        if (row) {
            row->claimed += result != IRQ_NONE;
            finish_call(&hook, frame, row, PERF_IRQ_KIND_HARD, now);
        }
        if ((result & IRQ_WAKE_THREAD) && config.whole_threads)
            learn_thread(frame->last_source, frame->last_action, frame->last_place);
        hook.cpu->depth = outer;
    }
    pay(&hook, HOOK_HARD_EXIT);
    return 0;
}

// The argument is the CPU's own number for the vector, so each of ours has a program.
#define VECTOR_ENTRY(number)                                                                   \
    SEC("raw_tp")                                                                              \
    int perfx_vec##number##_in(struct bpf_raw_tracepoint_args* context) {                      \
        struct hook hook;                                                                      \
        if (begin_hook(&hook, context)) {                                                      \
            pay(&hook, HOOK_VECTOR_ENTRY);                                                     \
            open_hard(&hook, PERF_IRQ_SOURCE(PERF_IRQ_KIND_VECTOR, number), context->args[0]); \
        }                                                                                      \
        return 0;                                                                              \
    }
VECTOR_ENTRY(0)
VECTOR_ENTRY(1)
VECTOR_ENTRY(2)
VECTOR_ENTRY(3)
VECTOR_ENTRY(4)
VECTOR_ENTRY(5)
VECTOR_ENTRY(6)
VECTOR_ENTRY(7)
VECTOR_ENTRY(8)

SEC("raw_tp")
int perfx_vec_out(struct bpf_raw_tracepoint_args* context) {
    struct hook hook;
    if (!begin_hook(&hook, context))
        return 0;

    __u64 outer;
    struct irq_frame* frame = find_hard(hook.cpu, context->args[0], &outer);
    if (frame) {
        const __u64 now = read_lanes(&hook, &frame->end, 0, 0);
        struct irq_row* row =
            row_at(hook.cpu, frame, IRQ_ROW_VECTORS + (frame->record.source & PERF_IRQ_ANY));
        // The record no longer has the last handler's row.
        frame->last_source = frame->record.source;
        if (row)
            finish_call(&hook, frame, row, PERF_IRQ_KIND_VECTOR, now);
        hook.cpu->depth = outer;
    }
    pay(&hook, HOOK_VECTOR_EXIT);
    return 0;
}

SEC("raw_tp")
int perfx_raise(struct bpf_raw_tracepoint_args* context) {
    const __u64 number = context->args[0];
    struct hook hook;
    if (!begin_hook(&hook, context) || number >= IRQ_ROW_VECTORS - IRQ_ROW_SOFTIRQS)
        return 0;

    // The first program on the tracepoint pays for reaching it. That is the one that finds nothing
    // paid since it last ran.
    if (hook.ledger->raises_paid == hook.cpu->raises_seen) {
        hook.ledger->raises_paid++;
        hook.ledger->spent += hook.cpu->prices.site;
    }
    hook.cpu->raises_seen = hook.ledger->raises_paid;
    pay(&hook, HOOK_RAISE);

    // The clock is read each time, so that the price holds.
    const __u64 now = bpf_ktime_get_ns();
    if (!hook.cpu->raised[number])
        hook.cpu->raised[number] = now;

    // A hook inside another's call adds all its cache misses to that, and an idle CPU loses its
    // caches within microseconds, above all in a guest.
    if (now - hook.cpu->last_raise_at > COLD_AFTER_NS && !(__u32)bpf_get_current_pid_tgid())
        pay(&hook, HOOK_COLD_RAISE);
    hook.cpu->last_raise_at = now;
    return 0;
}

SEC("raw_tp")
int perfx_soft_in(struct bpf_raw_tracepoint_args* context) {
    const __u64 number = context->args[0];
    struct hook hook;
    if (!begin_hook(&hook, context) || number >= IRQ_ROW_VECTORS - IRQ_ROW_SOFTIRQS)
        return 0;

    struct irq_frame* frame = &hook.cpu->softirq;
    pay(&hook, HOOK_SOFTIRQ_ENTRY);
    hook.cpu->softirq_owner = 0;
    // Until the exit, this holds the time of the raise.
    if (config.notes_raises) {
        frame->wait_ns = hook.cpu->raised[number];
        hook.cpu->raised[number] = 0;
    }
    frame->record.source = PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, number);
    frame->key = number + 1;
    frame->record.start_ns = read_lanes(&hook, &frame->start, 1, 1);
    return 0;
}

SEC("raw_tp")
int perfx_soft_out(struct bpf_raw_tracepoint_args* context) {
    const __u64 number = context->args[0];
    struct hook hook;
    if (!begin_hook(&hook, context))
        return 0;

    struct irq_frame* frame = &hook.cpu->softirq;
    if (frame->key == number + 1) {
        const __u64 now = read_lanes(&hook, &frame->end, 0, 1);
        struct irq_row* row = row_at(hook.cpu, frame, IRQ_ROW_SOFTIRQS + number);
        frame->key = 0;
        if (row && config.notes_raises && frame->wait_ns) {
            const __u64 wait = not_below_zero(frame->record.start_ns - frame->wait_ns);
            row->waits++;
            row->wait_ns += wait;
            raise_max(&row->max_wait_ns, wait);
        }
        if (row)
            finish_call(&hook, frame, row, PERF_IRQ_KIND_SOFTIRQ, now);
    }
    pay(&hook, HOOK_SOFTIRQ_EXIT);
    return 0;
}

static __always_inline void finish_thread(struct hook* hook, struct irq_frame* thread,
                                          int is_claimed, __u64 now) {
    struct irq_row* row = handler_row(hook->cpu, thread, thread->last_action, thread->last_place);
    thread->key = 0;
    hook->cpu->thread = 0;
    if (row) {
        row->claimed += is_claimed;
        finish_call(hook, thread, row, PERF_IRQ_KIND_THREAD, now);
    }
}

// A thread's memory may have gone to another task since it was learnt.
static __always_inline int is_irq_thread(void) {
    __u32 name[4];
    bpf_get_current_comm(name, sizeof(name));
    return name[0] == ('i' | 'r' << 8 | 'q' << 16 | '/' << 24);
}

// The arguments are whether this is a preemption, the task that leaves and the one that comes.
SEC("raw_tp")
int perfx_switch(struct bpf_raw_tracepoint_args* context) {
    const __u64 previous = context->args[1], next = context->args[2];
    struct hook hook;
    if (!begin_hook(&hook, context))
        return 0;

    struct irq_cpu* cpu = hook.cpu;
    pay(&hook, HOOK_SWITCH);
    // Only a real-time kernel preempts a softirq, and that never moves to another CPU.
    if (cpu->softirq.key && !cpu->softirq_owner) {
        cpu->softirq_owner = previous;
        suspend(&hook, &cpu->softirq);
    }

    struct irq_frame* thread = cpu->thread ? bpf_map_lookup_elem(&threads, &previous) : 0;
    cpu->thread = 0;
    if (thread && !config.whole_threads) {
        suspend(&hook, thread);
    } else if (thread) {
        const __u64 now = read_lanes(&hook, &thread->end, 0, 0);
        if (is_irq_thread())
            finish_thread(&hook, thread, 0, now);
        else
            bpf_map_delete_elem(&threads, &previous);
    }

    thread = bpf_map_lookup_elem(&threads, &next);
    if (thread && config.whole_threads) {
        cpu->thread = next;
        thread->record.start_ns = read_lanes(&hook, &thread->start, 1, 0);
    } else if (thread && thread->key) {
        cpu->thread = next;
        resume(&hook, thread);
    }

    if (cpu->softirq.key && cpu->softirq_owner == next) {
        cpu->softirq_owner = 0;
        resume(&hook, &cpu->softirq);
    }
    return 0;
}

// These two are on the functions that call a threaded handler. Where one of those calls the
// other, the inner is measured.
SEC("kprobe")
int perfx_thread_in(void* registers) {
    const __u64 task = bpf_get_current_task();
    struct hook hook;
    if (!begin_hook(&hook, registers))
        return 0;

    pay(&hook, HOOK_THREAD_ENTRY);
    struct irq_frame* thread = bpf_map_lookup_elem(&threads, &task);
    if (!thread && !bpf_map_update_elem(&threads, &task, &blank_frame, BPF_NOEXIST))
        thread = bpf_map_lookup_elem(&threads, &task);
    if (!thread)
        return 0;

    const __u64 action = word_at((__u64)registers + config.argument_offset);
    thread->last_action = action & hook.cpu->address_bits;
    thread->record.source = PERF_IRQ_SOURCE(
        PERF_IRQ_KIND_THREAD, word_at(thread->last_action + ACTION_IRQ) & PERF_IRQ_ANY);
    thread->key = 1;
    hook.cpu->thread = task;
    thread->record.start_ns = read_lanes(&hook, &thread->start, 1, 1);
    return 0;
}

SEC("kretprobe")
int perfx_thread_out(void* registers) {
    const __u64 task = bpf_get_current_task();
    struct hook hook;
    if (!begin_hook(&hook, registers))
        return 0;

    struct irq_frame* thread = bpf_map_lookup_elem(&threads, &task);
    if (thread && thread->key && hook.cpu->thread == task) {
        const __u64 now = read_lanes(&hook, &thread->end, 0, 1);
        const __u32 result = word_at((__u64)registers + config.result_offset);
        finish_thread(&hook, thread, result != IRQ_NONE, now);
    } else if (thread) {
        thread->key = 0;
    }
    pay(&hook, HOOK_THREAD_EXIT);
    return 0;
}

// Lets a sample through only inside a wanted handler, and writes that one's source before it. The
// innermost `skipped` hard handlers are those of the interrupt that takes the sample.
static __always_inline int filter_sample(void* context, __u32 skipped) {
    struct irq_cpu* cpu = this_cpu();
    if (!cpu || !cpu->is_on)
        return 0;

    const __u64 task = cpu->thread, depth = cpu->depth;
    struct irq_frame* frame = 0;
    if (depth > skipped)
        frame = &cpu->hard[(depth - skipped - 1) % IRQ_MAX_DEPTH];
    else if (cpu->softirq.key && !cpu->softirq_owner)
        frame = &cpu->softirq;
    else if (task)
        frame = bpf_map_lookup_elem(&threads, &task);

    const __u32 source = frame ? frame->record.source : 0;
    return frame && is_wanted(source) &&
           !bpf_perf_event_output(context, &call_log, BPF_F_CURRENT_CPU, (void*)&source,
                                  sizeof(source));
}

// For x86's NMIs, and for breakpoints.
SEC("perf_event")
int perfx_by_trap(void* context) {
    return filter_sample(context, 0);
}

// For arm64's NMIs, whose handler has the tracepoints of any other.
SEC("perf_event")
int perfx_by_nmi(void* context) {
    return filter_sample(context, 1);
}

// An ordinary interrupt cannot land in a hard handler.
SEC("perf_event")
int perfx_by_irq(void* context) {
    return filter_sample(context, IRQ_MAX_DEPTH);
}

// Calibration puts a mark on each side of each hook. Older kernels let a program be on a
// tracepoint only once, so each mark is a program.
static __always_inline void mark(int index) {
    const __u32 only = 0;
    struct irq_cpu* cpu = this_cpu();
    struct irq_marks* readings = bpf_map_lookup_elem(&marks, &only);
    if (!cpu || !readings || !cpu->row_count)
        return;
    readings->lanes[index][0] = bpf_ktime_get_ns();
    for (__u64 i = 1; i <= config.lanes; i++)
        readings->lanes[index][i] = bpf_perf_event_read(&events, cpu->first_event + i);
}

#define MARK(index)                        \
    SEC("raw_tp")                          \
    int perfx_mark##index(void* context) { \
        (void)context;                     \
        mark(index);                       \
        return 0;                          \
    }
MARK(0)
MARK(1)
MARK(2)
MARK(3)
MARK(4)
MARK(5)
MARK(6)
MARK(7)
MARK(8)
MARK(9)
