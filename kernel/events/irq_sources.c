// SPDX-License-Identifier: GPL-2.0
/*
 * The sources of IRQ-bound events beyond hard IRQs: softirqs, threaded handlers
 * and x86's vectors. Each can interrupt or contain the others, and has to be
 * left out of them, so their hooks are all on or all off.
 *
 * A threaded handler, and on PREEMPT_RT a softirq, can lose its CPU. Its call
 * is then parked under its task's address, and resumed wherever that runs next.
 * The probe on the context switch has to outlast every such call.
 *
 * An oops in a threaded handler kills only its task, and x86 then reuses the
 * stack. So a thread's call lives in a pool, and the task's exit ends it. A
 * softirq's can be on the stack: an oops there is a panic.
 */

#include <linux/delay.h>
#include <linux/hash.h>
#include <linux/interrupt.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/tracepoint.h>

#include <trace/events/sched.h>

#include "irq_internal.h"

#define PARKING_BITS	8
/* How many threaded handlers can be running or asleep at once, and be measured. */
#define POOL_SIZE	(512 + 4 * nr_cpu_ids)

DEFINE_STATIC_KEY_FALSE(perf_irq_sources_key);
static DEFINE_MUTEX(perf_irq_sources_mutex);
static unsigned int perf_irq_sources_users;

/**
 * struct perf_irq_task_call - a call that can lose its CPU
 * @call:	the call
 * @task:	whose it is; in the pool, NULL if it is free
 * @node:	while it is parked
 */
struct perf_irq_task_call {
	struct perf_irq_call	call;
	struct task_struct	*task;
	struct hlist_node	node;
};

/* It is set while the probes are in place. Unlike the key, it changes at one instant. */
static struct perf_irq_task_call __rcu *perf_irq_pool;

static struct perf_irq_parking {
	raw_spinlock_t		lock;
	struct hlist_head	calls;
} perf_irq_parking[1 << PARKING_BITS] = {
	[0 ... (1 << PARKING_BITS) - 1].lock = __RAW_SPIN_LOCK_UNLOCKED(perf_irq_parking.lock),
};

/* Takes a call from the pool for the current task, if there is a pool and it has one. */
static __always_inline struct perf_irq_task_call *perf_irq_take_call(void)
{
	unsigned int tries, i = reciprocal_scale(hash_ptr(current, 32), POOL_SIZE);
	struct perf_irq_task_call *pool;

	guard(rcu)();
	pool = rcu_dereference(perf_irq_pool);
	for (tries = pool ? POOL_SIZE : 0; tries; tries--) {
		if (!READ_ONCE(pool[i].task) && !cmpxchg_acquire(&pool[i].task, NULL, current))
			return &pool[i];
		i = i ? i - 1 : POOL_SIZE - 1;
	}
	return NULL;
}

static __always_inline void perf_irq_return_call(struct perf_irq_task_call *tc)
{
	/* Pairs with perf_irq_take_call() and perf_irq_free_pool(). */
	smp_store_release(&tc->task, NULL);
}

static void perf_irq_park(struct perf_irq_task_call *parked)
{
	struct perf_irq_parking *parking = &perf_irq_parking[hash_ptr(parked->task, PARKING_BITS)];

	raw_spin_lock(&parking->lock);
	hlist_add_head(&parked->node, &parking->calls);
	raw_spin_unlock(&parking->lock);
}

static struct perf_irq_task_call *perf_irq_unpark(struct task_struct *task)
{
	struct perf_irq_parking *parking = &perf_irq_parking[hash_ptr(task, PARKING_BITS)];
	struct perf_irq_task_call *parked;

	/* The scheduler orders a task's own parking before this. */
	if (likely(hlist_empty(&parking->calls)))
		return NULL;

	raw_spin_lock(&parking->lock);
	hlist_for_each_entry(parked, &parking->calls, node) {
		if (parked->task == task) {
			hlist_del(&parked->node);
			break;
		}
	}
	raw_spin_unlock(&parking->lock);

	return parked;
}

/* Ends the calls that the current task will never return from. They are all from the pool. */
void __perf_irq_exit_thread(void)
{
	struct perf_irq_call *call;
	struct perf_irq_cpu *pc;

	guard(irqsave)();
	pc = this_cpu_ptr(&perf_irq_cpu);
	while ((call = pc->call)) {
		perf_irq_stop(pc);
		perf_irq_leave(pc, call, IRQ_NONE);
		perf_irq_return_call(container_of(call, struct perf_irq_task_call, call));
	}
}

static void perf_irq_probe_switch(void *data, bool preempt, struct task_struct *prev,
				  struct task_struct *next, unsigned int prev_state)
{
	struct perf_irq_task_call *parked;
	struct perf_irq_call *call;

	/* Any task can call a nested handler, and only an IRQ's thread has a destructor. */
	if (unlikely(prev_state & TASK_DEAD))
		__perf_irq_exit_thread();

	call = perf_irq_switch_out();
	if (call)
		perf_irq_park(container_of(call, struct perf_irq_task_call, call));

	parked = perf_irq_unpark(next);
	if (parked)
		perf_irq_switch_in(&parked->call);
}

/*
 * The wrappers take a @scratch that stands in for the CPU's state while they
 * are being timed, and is NULL for a real call.
 */
static __always_inline struct perf_irq_cpu *perf_irq_state(struct perf_irq_cpu *scratch)
{
	return scratch ?: this_cpu_ptr(&perf_irq_cpu);
}

static __always_inline void perf_irq_begin(struct perf_irq_cpu *scratch, struct perf_irq_call *call)
{
	struct perf_irq_cpu *pc;

	guard(irqsave)();
	pc = perf_irq_state(scratch);
	perf_irq_enter(pc, call);
	perf_irq_start(pc);
}

static __always_inline void
perf_irq_end(struct perf_irq_cpu *scratch, struct perf_irq_call *call, irqreturn_t ret)
{
	struct perf_irq_cpu *pc;

	guard(irqsave)();
	pc = perf_irq_state(scratch);
	perf_irq_stop(pc);
	perf_irq_leave(pc, call, ret);
}

static __always_inline irqreturn_t
__perf_irq_call_thread(struct perf_irq_cpu *scratch, struct irqaction *action, unsigned int place)
{
	struct perf_irq_task_call *tc = perf_irq_take_call();
	irqreturn_t ret;

	if (unlikely(!tc))
		return action->thread_fn(action->irq, action->dev_id);

	tc->call.key = (u64)place << 32 | PERF_IRQ_SOURCE(PERF_IRQ_KIND_THREAD, action->irq);
	tc->call.name = action->name;

	perf_irq_begin(scratch, &tc->call);
	ret = action->thread_fn(action->irq, action->dev_id);
	perf_irq_end(scratch, &tc->call, ret);
	perf_irq_return_call(tc);

	return ret;
}

/**
 * perf_irq_call_thread - call a threaded handler, and measure it
 * @action:	the handler
 * @place:	its place among those of its IRQ
 *
 * Return: What the handler returns.
 */
irqreturn_t perf_irq_call_thread(struct irqaction *action, unsigned int place)
{
	return __perf_irq_call_thread(NULL, action, place);
}

/**
 * perf_irq_raise - note when a softirq was raised
 * @nr:		the softirq
 *
 * This is a part of whichever handler raises it. It takes the same path each
 * time, so that it can be taken out of that handler's count.
 *
 * Context: Interrupts are disabled.
 */
noinline void perf_irq_raise(unsigned int nr)
{
	struct perf_irq_cpu *pc = this_cpu_ptr(&perf_irq_cpu);
	u64 now = local_clock();

	pc->raises++;
	pc->raised[nr] = pc->raised[nr] ?: now;
}

static __always_inline void
__perf_irq_call_softirq(struct perf_irq_cpu *scratch, unsigned int nr, void (*action)(void))
{
	struct perf_irq_task_call tc __uninitialized;
	u64 raised = this_cpu_xchg(perf_irq_cpu.raised[nr], 0);

	tc.call.key = PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, nr);
	tc.call.name = NULL;
	tc.call.wait_ns = raised ? local_clock() - raised : -1;

	if (IS_ENABLED(CONFIG_PREEMPT_RT)) {
		/* It can be preempted, and a grace period keeps the probes for it. */
		tc.task = current;
		rcu_read_lock();
	}

	if (!IS_ENABLED(CONFIG_PREEMPT_RT) || rcu_dereference(perf_irq_pool)) {
		perf_irq_begin(scratch, &tc.call);
		action();
		perf_irq_end(scratch, &tc.call, IRQ_HANDLED);
	} else {
		action();
	}

	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		rcu_read_unlock();
}

/**
 * perf_irq_call_softirq - call a softirq's action, and measure it
 * @nr:		the softirq
 * @action:	its action
 */
void perf_irq_call_softirq(unsigned int nr, void (*action)(void))
{
	__perf_irq_call_softirq(NULL, nr, action);
}

static void perf_irq_empty_action(void)
{
}

/* Takes an empty handler of @kind through the hooks, and returns the source that it had. */
u32 perf_irq_sources_call_empty(struct perf_irq_cpu *scratch, unsigned int kind)
{
	static struct irqaction empty = { .thread_fn = perf_irq_empty_handler };

	switch (kind) {
	case PERF_IRQ_KIND_SOFTIRQ:
		perf_irq_raise(NR_SOFTIRQS);
		__perf_irq_call_softirq(scratch, NR_SOFTIRQS, perf_irq_empty_action);
		return PERF_IRQ_SOURCE(kind, NR_SOFTIRQS);
	case PERF_IRQ_KIND_THREAD:
		__perf_irq_call_thread(scratch, &empty, 0);
		return PERF_IRQ_SOURCE(kind, 0);
	default:
		/* A vector's probes do what the wrapper of a hard handler does. */
		perf_irq_call_empty(scratch);
		return 0;
	}
}

/* Vectors do not nest. */
static DEFINE_PER_CPU(struct perf_irq_call, perf_irq_vector_call);

static struct perf_irq_vector_probe {
	const char		*name;
	enum perf_irq_vector	number;
	struct tracepoint	*entry, *exit;
} perf_irq_vectors[] = {
	{ "local_timer",		PERF_IRQ_VECTOR_TIMER },
	{ "reschedule",			PERF_IRQ_VECTOR_RESCHEDULE },
	{ "call_function",		PERF_IRQ_VECTOR_CALL },
	{ "call_function_single",	PERF_IRQ_VECTOR_CALL },
	{ "irq_work",			PERF_IRQ_VECTOR_WORK },
	{ "x86_platform_ipi",		PERF_IRQ_VECTOR_PLATFORM },
	{ "thermal_apic",		PERF_IRQ_VECTOR_THERMAL },
	{ "threshold_apic",		PERF_IRQ_VECTOR_THRESHOLD },
	{ "deferred_error_apic",	PERF_IRQ_VECTOR_DEFERRED_ERROR },
	{ "spurious_apic",		PERF_IRQ_VECTOR_SPURIOUS },
	{ "error_apic",			PERF_IRQ_VECTOR_ERROR },
};

#define for_each_vector() \
	for (struct perf_irq_vector_probe *probe = perf_irq_vectors; \
	     probe < perf_irq_vectors + ARRAY_SIZE(perf_irq_vectors); probe++)

static void perf_irq_probe_vector_entry(void *data, int vector)
{
	struct perf_irq_call *call = this_cpu_ptr(&perf_irq_vector_call);
	struct perf_irq_cpu *pc = this_cpu_ptr(&perf_irq_cpu);
	const struct perf_irq_vector_probe *probe = data;

	call->key = PERF_IRQ_SOURCE(PERF_IRQ_KIND_VECTOR, probe->number);
	perf_irq_enter(pc, call);
	perf_irq_start(pc);
}

static void perf_irq_probe_vector_exit(void *data, int vector)
{
	struct perf_irq_call *call = this_cpu_ptr(&perf_irq_vector_call);
	struct perf_irq_cpu *pc = this_cpu_ptr(&perf_irq_cpu);

	/* This probe comes before the entry's, and goes after it. */
	if (pc->call == call) {
		perf_irq_stop(pc);
		perf_irq_leave(pc, call, IRQ_HANDLED);
	}
}

/* Which of them exist depends on the configuration. */
static void __init perf_irq_match_tracepoint(struct tracepoint *tp, void *data)
{
	for_each_vector() {
		size_t length = str_has_prefix(tp->name, probe->name);

		if (length && !strcmp(tp->name + length, "_entry"))
			probe->entry = tp;
		if (length && !strcmp(tp->name + length, "_exit"))
			probe->exit = tp;
	}
}

static int __init perf_irq_find_vectors(void)
{
	if (IS_ENABLED(CONFIG_X86))
		for_each_kernel_tracepoint(perf_irq_match_tracepoint, NULL);
	return 0;
}
core_initcall(perf_irq_find_vectors);

int perf_irq_sources_check(u32 source)
{
	u32 number = PERF_IRQ_NUMBER(source);

	switch (PERF_IRQ_KIND(source)) {
	case PERF_IRQ_KIND_SOFTIRQ:
		return number == PERF_IRQ_ANY || number < NR_SOFTIRQS ? 0 : -ESRCH;
	case PERF_IRQ_KIND_THREAD:
		/* Its thread may be yet to come. */
		if (number != PERF_IRQ_ANY && irq_check_measurable(number) == -ESRCH)
			return -ESRCH;
		return 0;
	case PERF_IRQ_KIND_VECTOR:
		for_each_vector() {
			if (probe->entry && probe->number == number)
				return 0;
		}
		return number == PERF_IRQ_ANY ? 0 : -ESRCH;
	default:
		return -EINVAL;
	}
}

/* In the order of their registration. */
static struct perf_irq_probe {
	struct tracepoint	*tp;
	void			*func, *data;
} perf_irq_probes[1 + 2 * ARRAY_SIZE(perf_irq_vectors)];
static unsigned int perf_irq_nr_probes;

static int perf_irq_add_probe(struct tracepoint *tp, void *func, void *data)
{
	int err = tp ? tracepoint_probe_register(tp, func, data) : 0;

	if (tp && !err)
		perf_irq_probes[perf_irq_nr_probes++] = (struct perf_irq_probe) { tp, func, data };
	return err;
}

static void perf_irq_unregister_probes(void)
{
	void *last = NULL;

	while (perf_irq_nr_probes) {
		struct perf_irq_probe *probe = &perf_irq_probes[--perf_irq_nr_probes];

		/* A vector that has been entered must still find its exit. */
		if (last == perf_irq_probe_vector_entry && probe->func != last)
			synchronize_rcu();
		tracepoint_probe_unregister(probe->tp, probe->func, probe->data);
		last = probe->func;
	}
}

static int perf_irq_register_probes(void)
{
	int err;

	check_trace_callback_type_sched_switch(perf_irq_probe_switch);
	err = perf_irq_add_probe(&__tracepoint_sched_switch, perf_irq_probe_switch, NULL);
	for_each_vector()
		err = err ?: perf_irq_add_probe(probe->exit, perf_irq_probe_vector_exit, probe);
	for_each_vector()
		err = err ?: perf_irq_add_probe(probe->entry, perf_irq_probe_vector_entry, probe);

	if (err)
		perf_irq_unregister_probes();
	return err;
}

static int perf_irq_sources_enable(void)
{
	struct perf_irq_task_call *pool = kvcalloc(POOL_SIZE, sizeof(*pool), GFP_KERNEL);
	int cpu, err = pool ? perf_irq_register_probes() : -ENOMEM;

	if (err) {
		kvfree(pool);
		return err;
	}

	rcu_assign_pointer(perf_irq_pool, pool);
	static_branch_enable(&perf_irq_sources_key);
	/* Until now, a softirq that ran did not take its raise away. */
	for_each_possible_cpu(cpu)
		memset(per_cpu(perf_irq_cpu, cpu).raised, 0, sizeof(perf_irq_cpu.raised));

	return 0;
}

int perf_irq_sources_get(void)
{
	/* The last user may be waiting for a handler that takes its time. */
	int err = mutex_lock_killable(&perf_irq_sources_mutex);

	if (err)
		return err;

	if (!perf_irq_sources_users)
		err = perf_irq_sources_enable();
	if (!err)
		perf_irq_sources_users++;

	mutex_unlock(&perf_irq_sources_mutex);
	return err;
}

/* Waits until no call can lose its CPU any more. */
static void perf_irq_free_pool(void)
{
	struct perf_irq_task_call *pool, *tc;

	pool = rcu_replace_pointer(perf_irq_pool, NULL, lockdep_is_held(&perf_irq_sources_mutex));
	synchronize_rcu();
	for (tc = pool; tc < pool + POOL_SIZE; tc++) {
		/* Pairs with perf_irq_return_call(). */
		while (smp_load_acquire(&tc->task))
			msleep(20);
	}
	kvfree(pool);
}

void perf_irq_sources_put(void)
{
	guard(mutex)(&perf_irq_sources_mutex);
	if (--perf_irq_sources_users)
		return;

	static_branch_disable(&perf_irq_sources_key);
	perf_irq_free_pool();
	perf_irq_unregister_probes();
}
