// SPDX-License-Identifier: GPL-2.0
/*
 * Overhead accounting: the time that the kernel spends on an event's behalf.
 *
 * Work for several events, such as a PMU's interrupt, is a scope. Each event
 * that it turns out to serve makes a claim, and the time is split among the
 * claims. Work for one known event is a span. Either leaves out what was
 * charged inside it, so nothing is counted twice.
 *
 * Anybody can turn the hooks on, so they must not slow or delay the events of
 * others. Those are never timed by themselves. They only claim their part of a
 * scope, or the events that asked would pay for them.
 *
 * Locking: scopes and spans run with interrupts off, which holds off RCU, and
 * an account is freed by RCU. Each CPU writes only its own totals, with
 * operations that an NMI can interrupt. Readers take no lock.
 */

#include <linux/security.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "overhead.h"
#include "user_args.h"

/* The structures as first published: the least that a caller can pass. */
#define SETUP_SIZE_VER0		offsetofend(struct perf_overhead_setup, flags)
#define READ_SIZE_VER0		offsetofend(struct perf_overhead_read, rows)
#define ROW_SIZE_VER0		offsetofend(struct perf_overhead_row, totals[2])

/* As many as a PMU has counters. Further claims take their share, for nobody. */
#define MAX_CLAIMS		64

/**
 * struct perf_overhead_scope - work for several events
 * @span:	its beginning; only perf_overhead_start() sets the time
 * @nr_claims:	can exceed MAX_CLAIMS
 * @last:	the event that claimed last; only compared
 * @claims:	NULL for an event that has no account
 *
 * Claims made outside a scope pile up here, until the next one drops them.
 */
struct perf_overhead_scope {
	struct perf_overhead_span span;
	unsigned long		nr_claims;
	struct perf_event	*last;
	struct perf_overhead	*claims[MAX_CLAIMS];
};

DEFINE_STATIC_KEY_FALSE(perf_overhead_key);
EXPORT_SYMBOL_GPL(perf_overhead_key);

DEFINE_PER_CPU(local_t, perf_overhead_charged);
static DEFINE_PER_CPU(struct perf_overhead_scope, perf_overhead_irq_scope);
static DEFINE_PER_CPU(struct perf_overhead_scope, perf_overhead_nmi_scope);

/* Outside the hotplug lock, which the key takes. */
static DEFINE_MUTEX(perf_overhead_key_mutex);
static atomic_t perf_overhead_users;

/* Inside it. */
static DEFINE_MUTEX(perf_overhead_list_mutex);
static LIST_HEAD(perf_overhead_list);

static __always_inline struct perf_overhead_scope *perf_overhead_scope(void)
{
	return this_cpu_ptr(in_nmi() ? &perf_overhead_nmi_scope : &perf_overhead_irq_scope);
}

static __always_inline struct perf_overhead_cpu *perf_overhead_here(struct perf_overhead *account)
{
	return likely(!account->roams) ? account->cpus : &account->cpus[smp_processor_id()];
}

/*
 * Books the part of @elapsed that nobody has been charged for since @mark.
 * The mark is older than the first reading of the clock, and this is later
 * than the second. So an NMI in those gaps makes the result too small, where
 * the other order would count it twice.
 */
static __always_inline unsigned long perf_overhead_own_time(unsigned long mark, u64 elapsed)
{
	local_t *charged = this_cpu_ptr(&perf_overhead_charged);
	long own = max(0L, (long)(elapsed - (local_read(charged) - mark)));

	local_add(own, charged);
	return own;
}

static __always_inline void perf_overhead_charge(struct perf_overhead *account, unsigned int kind,
						 unsigned long time, unsigned long shares)
{
	struct perf_overhead_sum *sum;

	if (!account)
		return;

	sum = &perf_overhead_here(account)->sums[kind];
	local64_add(time, &sum->time);
	local64_add(shares, &sum->shares);
	/* An interrupt can bring no sample, or hundreds. */
	if (kind != PERF_OVERHEAD_SAMPLE)
		local64_inc(&sum->count);
}

static __always_inline struct perf_overhead_scope *perf_overhead_new_scope(void)
{
	struct perf_overhead_scope *scope = perf_overhead_scope();

	scope->span.charged = perf_overhead_mark();
	scope->nr_claims = 0;
	scope->last = NULL;
	return scope;
}

void __perf_overhead_begin(void)
{
	perf_overhead_new_scope();
}
EXPORT_SYMBOL_GPL(__perf_overhead_begin);

void __perf_overhead_start(void)
{
	struct perf_overhead_scope *scope = perf_overhead_new_scope();

	scope->span.start = local_clock();
}
EXPORT_SYMBOL_GPL(__perf_overhead_start);

static noinline void perf_overhead_split(struct perf_overhead_scope *scope, unsigned int kind,
					 unsigned long time)
{
	unsigned long i, nr = scope->nr_claims;

	for (i = 0; i < min_t(unsigned long, nr, MAX_CLAIMS); i++)
		perf_overhead_charge(scope->claims[i], kind, time / nr, PERF_OVERHEAD_WHOLE / nr);
}

void __perf_overhead_end(enum perf_overhead_kind kind, u64 elapsed)
{
	struct perf_overhead_scope *scope = perf_overhead_scope();
	unsigned long time = perf_overhead_own_time(scope->span.charged, elapsed);

	if (likely(scope->nr_claims == 1 && kind == PERF_OVERHEAD_SAMPLE))
		perf_overhead_charge(scope->claims[0], kind, time, PERF_OVERHEAD_WHOLE);
	else
		perf_overhead_split(scope, kind, time);
}
EXPORT_SYMBOL_GPL(__perf_overhead_end);

void __perf_overhead_stop(enum perf_overhead_kind kind)
{
	u64 now = local_clock();

	__perf_overhead_end(kind, now - perf_overhead_scope()->span.start);
}
EXPORT_SYMBOL_GPL(__perf_overhead_stop);

/*
 * Outside a scope this can run preemptibly, and race with anything. That is
 * harmless: it then writes within the array, and while interrupts are off for
 * a scope, it does not run on that CPU at all.
 */
void perf_overhead_claim(struct perf_event *event)
{
	struct perf_overhead_scope *scope;
	unsigned long nr;

	guard(preempt_notrace)();
	scope = perf_overhead_scope();
	if (scope->last == event)
		return;

	scope->last = event;
	nr = READ_ONCE(scope->nr_claims);
	scope->nr_claims = nr + 1;
	if (likely(nr < MAX_CLAIMS))
		scope->claims[nr] = perf_overhead_of(event);
}

static void perf_overhead_claim_active(struct perf_event_pmu_context *epc)
{
	struct perf_event *event;

	if (!epc)
		return;

	list_for_each_entry(event, &epc->flexible_active, active_list)
		perf_overhead_claim(event);
}

/* Ends a rotation of these, either of which can be NULL. The groups that got the PMU pay. */
void perf_overhead_stop_rotation(struct perf_event_pmu_context *cpu_epc,
				 struct perf_event_pmu_context *task_epc)
{
	struct perf_overhead_scope *scope = perf_overhead_scope();

	/* Not those that wrote a record as they left it. */
	scope->nr_claims = 0;
	scope->last = NULL;
	perf_overhead_claim_active(cpu_epc);
	perf_overhead_claim_active(task_epc);
	__perf_overhead_stop(PERF_OVERHEAD_MUX);
}

static __always_inline void
__perf_overhead_close(struct perf_overhead *account, struct perf_overhead_span span,
		      unsigned int shares)
{
	unsigned long time = perf_overhead_own_time(span.charged, local_clock() - span.start);

	lockdep_assert_irqs_disabled();
	perf_overhead_charge(account, PERF_OVERHEAD_SAMPLE, time, shares);
}

void perf_overhead_close(struct perf_overhead *account, struct perf_overhead_span span)
{
	__perf_overhead_close(account, span, PERF_OVERHEAD_WHOLE);
}

/* For work that rides on somebody else's entry into the kernel. */
void perf_overhead_close_quietly(struct perf_overhead *account, struct perf_overhead_span span)
{
	__perf_overhead_close(account, span, 0);
}

/* Ends what perf_overhead_start() began: the tick has steered @event's period. */
void perf_overhead_stop_tick(struct perf_event *event)
{
	perf_overhead_close_quietly(perf_overhead_of(event), perf_overhead_scope()->span);
}

/*
 * Offers a side-band record to @event. It claims the time if it writes one.
 * Interrupts are off for no longer than that one record takes.
 */
void perf_overhead_output_sideband(struct perf_event *event, void *data)
{
	struct perf_overhead_output *timed = data;

	if (!perf_overhead_of(event)) {
		timed->output(event, timed->data);
		return;
	}

	guard(irqsave)();
	__perf_overhead_start();
	timed->output(event, timed->data);
	__perf_overhead_stop(PERF_OVERHEAD_SIDEBAND);
}

void __perf_overhead_count_sample(struct perf_overhead *account, int err)
{
	struct perf_overhead_cpu *totals;

	guard(preempt_notrace)();
	totals = perf_overhead_here(account);
	local64_inc(&totals->sums[PERF_OVERHEAD_SAMPLE].count);
	if (unlikely(err))
		local64_inc(&totals->lost);
}

struct perf_overhead_row perf_overhead_row(struct perf_overhead *account, unsigned int index)
{
	struct perf_overhead_cpu *totals = &account->cpus[index];
	struct perf_overhead_row row = {
		.cpu	= account->roams ? index : READ_ONCE(account->event->cpu),
		.lost	= local64_read(&totals->lost),
	};
	unsigned int kind;

	for (kind = 0; kind < PERF_OVERHEAD_KINDS; kind++) {
		row.totals[kind].count = local64_read(&totals->sums[kind].count);
		row.totals[kind].time = local64_read(&totals->sums[kind].time);
		row.totals[kind].shares = local64_read(&totals->sums[kind].shares);
	}

	return row;
}

/* It grows whenever any of the totals does. */
u64 perf_overhead_progress(const struct perf_overhead_row *row)
{
	unsigned int kind;
	u64 sum = 0;

	for (kind = 0; kind < PERF_OVERHEAD_KINDS; kind++)
		sum += row->totals[kind].count + row->totals[kind].time + row->totals[kind].shares;

	return sum;
}

/* Tasks' events that are bound to @cpu are on no list of the CPU's. */
void perf_overhead_exit_cpu(unsigned int cpu)
{
	struct perf_overhead *account;

	guard(mutex)(&perf_overhead_list_mutex);
	list_for_each_entry(account, &perf_overhead_list, node) {
		if (READ_ONCE(account->event->cpu) == cpu)
			perf_overhead_log(account->event, PERF_OVERHEAD_LOG_OFFLINE);
	}
}

/*
 * While the key changes, a scope can end that never began, and split a made-up
 * time among old claims. There is no account then, so those only have to go.
 */
static void perf_overhead_disable(struct work_struct *work)
{
	int cpu;

	guard(mutex)(&perf_overhead_key_mutex);
	if (atomic_read(&perf_overhead_users))
		return;

	for_each_possible_cpu(cpu) {
		memset_startat(&per_cpu(perf_overhead_irq_scope, cpu), 0, claims);
		memset_startat(&per_cpu(perf_overhead_nmi_scope, cpu), 0, claims);
	}
	static_branch_disable(&perf_overhead_key);
}

static DECLARE_DELAYED_WORK(perf_overhead_work, perf_overhead_disable);

static void perf_overhead_get_key(void)
{
	guard(mutex)(&perf_overhead_key_mutex);
	atomic_inc(&perf_overhead_users);
	if (!static_key_enabled(&perf_overhead_key)) {
		static_branch_enable(&perf_overhead_key);
		/* For the scopes that began without it. */
		kick_all_cpus_sync();
	}
}

static void perf_overhead_free_rcu(struct rcu_head *head)
{
	kvfree(container_of(head, struct perf_overhead, rcu));

	/* Anyone may ask, so limit how often they can have the kernel's code patched. */
	if (atomic_dec_and_test(&perf_overhead_users))
		schedule_delayed_work(&perf_overhead_work, HZ);
}

void perf_overhead_free(struct perf_event *event)
{
	if (!event->overhead)
		return;

	scoped_guard(mutex, &perf_overhead_list_mutex)
		list_del(&event->overhead->node);
	call_rcu(&event->overhead->rcu, perf_overhead_free_rcu);
}

static int perf_overhead_alloc(struct perf_event *event)
{
	int cpu = READ_ONCE(event->cpu);
	struct perf_overhead *account;

	account = kvzalloc_node(struct_size(account, cpus, cpu < 0 ? nr_cpu_ids : 1),
				GFP_KERNEL_ACCOUNT, cpu < 0 ? NUMA_NO_NODE : cpu_to_node(cpu));
	if (!account)
		return -ENOMEM;

	account->roams = cpu < 0;
	account->event = event;
	perf_overhead_get_key();

	guard(mutex)(&perf_overhead_list_mutex);
	if (event->overhead) {
		call_rcu(&account->rcu, perf_overhead_free_rcu);
		return 0;
	}
	list_add(&account->node, &perf_overhead_list);
	/* The hooks depend on the address, in perf_overhead_of(). */
	smp_store_release(&event->overhead, account);

	return 0;
}

static int perf_overhead_setup(struct perf_event *event, void __user *uarg)
{
	struct perf_overhead_setup arg;
	int err;

	err = perf_copy_arg(&arg, sizeof(arg), SETUP_SIZE_VER0, uarg);
	if (err)
		return err;
	if (arg.flags & ~PERF_OVERHEAD_LOG_ALL)
		return -EINVAL;
	/* As for mmap(): the children would write one ring from many CPUs. */
	if (arg.flags && event->attr.inherit && event->cpu < 0)
		return -EINVAL;

	err = perf_overhead_of(event) ? 0 : perf_overhead_alloc(event);
	if (!err)
		WRITE_ONCE(event->overhead->flags, arg.flags);

	return err;
}

static int perf_overhead_read(struct perf_event *event, struct perf_overhead_read __user *uarg)
{
	struct perf_overhead *account = perf_overhead_of(event);
	struct perf_overhead_read arg;
	unsigned int i, nr = 0;
	int err;

	/* An ioctl has been checked only as a write. */
	err = security_perf_event_read(event) ?:
	      perf_copy_arg(&arg, sizeof(arg), READ_SIZE_VER0, uarg);
	if (err)
		return err;
	if (arg.flags || arg.row_size < ROW_SIZE_VER0 || arg.row_size > PAGE_SIZE)
		return -EINVAL;
	if (!account)
		return -ENODATA;

	for (i = 0; !err && i < perf_overhead_nr_rows(account); i++) {
		struct perf_overhead_row row = perf_overhead_row(account, i);

		if (perf_overhead_progress(&row) && nr++ < arg.nr_rows)
			err = perf_put_row(arg.rows, nr - 1, arg.row_size, &row, sizeof(row));
	}

	return err ?: put_user(nr, &uarg->nr_rows) ?: nr > arg.nr_rows ? -ENOSPC : 0;
}

/* Without perf_event_context::mutex, which lies inside the hotplug lock. */
long perf_overhead_ioctl(struct perf_event *event, unsigned int cmd, void __user *arg)
{
	if (cmd == PERF_EVENT_IOC_OVERHEAD_SETUP)
		return perf_overhead_setup(event, arg);

	return perf_overhead_read(event, arg);
}
