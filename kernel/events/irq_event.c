// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events, from their opening to their release, and their ioctls.
 */

#include <linux/hash.h>
#include <linux/nospec.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/smp.h>

#ifdef CONFIG_ARM_PMU
#include <linux/perf/arm_pmu.h>
#endif

#include "irq_internal.h"
#include "user_args.h"

/* The structures as first published: the least that a caller can pass. */
#define SELECT_SIZE_VER0	offsetofend(struct perf_irq_select, sources)
#define READ_SIZE_VER0		offsetofend(struct perf_irq_read, rows)
#define COST_SIZE_VER0		offsetofend(struct perf_irq_cost, event_ns)
#define ROW_SIZE_VER0		offsetofend(struct perf_irq_row, value)

#define SELECT_FLAGS	(PERF_IRQ_SELECT_DETAIL | PERF_IRQ_SELECT_OWN | PERF_IRQ_SELECT_FINE)

static DEFINE_MUTEX(perf_irq_mutex);

/*
 * A CPU drops its events under ctx->mutex before it goes offline, and the
 * hooks never open a row for them again. So if the CPU cannot be reached,
 * there is nobody to exclude.
 */
static void perf_irq_on_cpu(struct perf_event *event, smp_call_func_t func, void *info)
{
	lockdep_assert_held(&event->ctx->mutex);

	if (smp_call_function_single(event->cpu, func, info, 1))
		func(info);
}

static void __perf_irq_reset(void *info)
{
	perf_irq_restart(info);
}

void perf_irq_reset(struct perf_event *event)
{
	perf_irq_on_cpu(event, __perf_irq_reset, event->irq);
}

/* @type is the one asked for: once a clock has its PMU, its attr has another. */
static bool perf_irq_is_clock(u32 type, u64 config)
{
	return type == PERF_TYPE_SOFTWARE &&
	       (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}

/* The others' overflows are NMIs, or are triggered by the code itself. */
static bool perf_irq_overflows_by_interrupt(struct perf_event *event)
{
	if (perf_irq_is_clock(event->orig_type, event->attr.config))
		return true;
	if (event->pmu->task_ctx_nr != perf_hw_context)
		return false;
#ifdef CONFIG_ARM_PMU
	if (!arm_pmu_irq_is_nmi())
		return true;
#endif
	return !IS_ENABLED(CONFIG_HAVE_PERF_EVENTS_NMI);
}

/* The kinds of source that @event can select, a bit for each. */
static u8 perf_irq_possible_kinds(struct perf_event *event)
{
	/* Some PMUs make any event a sampling one, so the attr did not tell. */
	if (!is_sampling_event(event))
		return U8_MAX;

	/* This also keeps out Intel's BTS, which writes samples without an overflow. */
	if (event->attr.exclude_kernel)
		return 0;

	/* Hard handlers and vectors run with interrupts off. */
	if (perf_irq_overflows_by_interrupt(event))
		return PERF_IRQ_INTERRUPTIBLE;

#ifdef CONFIG_EVENT_TRACING
	if (event->tp_event)
		return U8_MAX;
#endif
	if (event->attr.type == PERF_TYPE_BREAKPOINT || event->pmu->task_ctx_nr == perf_hw_context)
		return U8_MAX;

	return 0;
}

/*
 * Gets @ie ready to use @table. Not under perf_event_context::mutex, which lies
 * inside the hotplug lock.
 */
static int perf_irq_prepare(struct perf_irq_event *ie, const struct perf_irq_table *table)
{
	int err;

	if (table->kinds & ~ie->possible_kinds)
		return -EOPNOTSUPP;

	if (!IS_ENABLED(CONFIG_PERF_IRQ_SOURCES) || table->kinds == BIT(PERF_IRQ_KIND_HARD))
		return 0;

	err = perf_irq_sources_get();
	if (!err && xchg(&ie->has_sources, 1))
		perf_irq_sources_put();

	return err;
}

static void perf_irq_use(struct perf_irq_event *ie, struct perf_irq_table *table, u64 threshold)
{
	ie->table = table;
	ie->threshold = threshold;
	ie->flags = table->flags | (threshold ? PERF_IRQ_LOGS : 0);
	ie->key_mask = table->flags & PERF_IRQ_SELECT_DETAIL ? U64_MAX : U32_MAX;
	ie->last_key = PERF_IRQ_NO_KEY;
	ie->call_ended = false;
}

struct perf_irq_swap {
	struct perf_irq_event	*ie;
	struct perf_irq_table	*table;
	u64			threshold;
};

static void __perf_irq_select(void *info)
{
	struct perf_irq_swap *data = info;
	struct perf_irq_event *ie = data->ie;
	struct perf_irq_table *old = ie->table;

	perf_irq_use(ie, data->table, data->threshold);
	data->table = old;
	WRITE_ONCE(ie->open, NULL);
	ie->suspended = 0;
	perf_irq_restart(ie);
}

static int perf_irq_select(struct perf_event *event, void __user *uarg)
{
	struct perf_irq_swap data = { .ie = event->irq };
	struct perf_irq_select arg;
	u32 *sources;
	int err;

	err = perf_copy_arg(&arg, sizeof(arg), SELECT_SIZE_VER0, uarg);
	if (err)
		return err;
	if ((arg.flags & ~SELECT_FLAGS) || !arg.nr_sources)
		return -EINVAL;
	if (!(arg.flags & PERF_IRQ_SELECT_DETAIL) &&
	    ((arg.flags & PERF_IRQ_SELECT_FINE) || arg.threshold))
		return -EINVAL;
	if (arg.nr_sources > PERF_IRQ_MAX_ROWS || arg.max_rows > PERF_IRQ_MAX_ROWS)
		return -E2BIG;

	sources = vmemdup_array_user(u64_to_user_ptr(arg.sources), arg.nr_sources,
				     sizeof(*sources));
	if (IS_ERR(sources))
		return PTR_ERR(sources);

	data.table = perf_irq_table_alloc(event->cpu, sources, arg.nr_sources, arg.max_rows,
					  arg.flags);
	kvfree(sources);
	if (IS_ERR(data.table))
		return PTR_ERR(data.table);

	data.threshold = arg.threshold;
	err = perf_irq_prepare(data.ie, data.table);
	if (!err) {
		guard(mutex)(&event->ctx->mutex);
		perf_irq_on_cpu(event, __perf_irq_select, &data);
		perf_event_update_userpage(event);
	}
	kvfree(data.table);

	return err;
}

struct perf_irq_snapshot {
	struct perf_irq_table	*table;
	void			*rows;
	unsigned int		room;
	unsigned int		nr_rows;
	u32			flags;
};

static void __perf_irq_read_rows(void *info)
{
	struct perf_irq_snapshot *snap = info;

	/* Pairs with perf_irq_new_row(). */
	snap->nr_rows = smp_load_acquire(&snap->table->nr_rows);
	if (snap->nr_rows <= snap->room)
		perf_irq_table_copy(snap->table, snap->nr_rows, snap->rows,
				    snap->flags & PERF_IRQ_READ_RESET_MAX);
}

static int perf_irq_read_rows(struct perf_event *event, struct perf_irq_read __user *uarg)
{
	struct perf_irq_snapshot snap = { };
	struct perf_irq_detail *row;
	struct perf_irq_read arg;
	u32 table_flags;
	unsigned int i;
	size_t size;
	int err;

	/* An ioctl has been checked only as a write. */
	err = security_perf_event_read(event) ?:
	      perf_copy_arg(&arg, sizeof(arg), READ_SIZE_VER0, uarg);
	if (err)
		return err;
	if ((arg.flags & ~PERF_IRQ_READ_RESET_MAX) || arg.row_size < ROW_SIZE_VER0 ||
	    arg.row_size > PAGE_SIZE)
		return -EINVAL;

	row = kmalloc(sizeof(*row), GFP_KERNEL);
	if (!row)
		return -ENOMEM;

	mutex_lock(&event->ctx->mutex);
	snap.table = event->irq->table;
	snap.flags = arg.flags;
	snap.room = min(arg.nr_rows, snap.table->max_rows + 1);
	table_flags = snap.table->flags;
	size = perf_irq_tally_size(table_flags);
	snap.rows = kvmalloc_array(snap.room, size, GFP_KERNEL_ACCOUNT);
	/* Where a count takes two loads, the event's CPU must not change it between them. */
	if (snap.rows && BITS_PER_LONG < 64)
		perf_irq_on_cpu(event, __perf_irq_read_rows, &snap);
	else if (snap.rows)
		__perf_irq_read_rows(&snap);
	mutex_unlock(&event->ctx->mutex);

	if (!snap.rows)
		err = -ENOMEM;
	else if (put_user(snap.nr_rows, &uarg->nr_rows))
		err = -EFAULT;
	else if (snap.nr_rows > snap.room)
		err = -ENOSPC;

	for (i = 0; !err && i < snap.nr_rows; i++) {
		perf_irq_tally_export(snap.rows + i * size, table_flags, row);
		err = perf_put_row(arg.rows, i, arg.row_size, row, sizeof(*row));
	}

	kvfree(snap.rows);
	kfree(row);
	return err;
}

struct perf_irq_timing {
	struct perf_event	*event;
	struct perf_irq_tally	*scratch;
	struct perf_irq_cost	*cost;
};

static void __perf_irq_time(void *info)
{
	struct perf_irq_timing *timing = info;

	if (READ_ONCE(timing->event->state) == PERF_EVENT_STATE_ACTIVE)
		perf_irq_time_hooks(timing->event, timing->scratch, timing->cost);
}

static int perf_irq_time(struct perf_event *event, struct perf_irq_cost *cost)
{
	struct perf_irq_timing timing = { .event = event, .cost = cost };

	timing.scratch = kzalloc(perf_irq_tally_size(SELECT_FLAGS), GFP_KERNEL);
	if (!timing.scratch)
		return -ENOMEM;

	smp_call_function_single(event->cpu, __perf_irq_time, &timing, 1);
	kfree(timing.scratch);

	return cost->calls ? 0 : -EAGAIN;
}

static int perf_irq_cost(struct perf_event *event, void __user *uarg)
{
	struct perf_irq_cpu *pc = per_cpu_ptr(&perf_irq_cpu, event->cpu);
	struct perf_irq_cost arg, cost;
	int err;

	err = perf_copy_arg(&arg, sizeof(arg), COST_SIZE_VER0, uarg);
	if (err)
		return err;
	if ((arg.flags & ~PERF_IRQ_COST_COUNT_ONLY) || arg.reserved ||
	    arg.kind >= (IS_ENABLED(CONFIG_PERF_IRQ_SOURCES) ? PERF_IRQ_KINDS : 1))
		return -EINVAL;

	cost = (struct perf_irq_cost) {
		.size		= arg.size,
		.flags		= arg.flags,
		.kind		= arg.kind,
		.seen		= READ_ONCE(pc->seen[array_index_nospec(arg.kind, PERF_IRQ_KINDS)]),
		.switches	= READ_ONCE(pc->switches),
	};
	if (!(arg.flags & PERF_IRQ_COST_COUNT_ONLY))
		err = perf_irq_time(event, &cost);

	return err ?: perf_put_row((__force uintptr_t)uarg, 0, min_t(size_t, arg.size, PAGE_SIZE),
				   &cost, sizeof(cost));
}

/* Called without perf_event_context::mutex. See perf_irq_can_group() for why the context stays. */
long perf_irq_ioctl(struct perf_event *event, unsigned int cmd, void __user *arg)
{
	switch (cmd) {
	case PERF_EVENT_IOC_IRQ_SELECT:
		return perf_irq_select(event, arg);
	case PERF_EVENT_IOC_IRQ_READ:
		return perf_irq_read_rows(event, arg);
	case PERF_EVENT_IOC_IRQ_COST:
		return perf_irq_cost(event, arg);
	default:
		return -ENOTTY;
	}
}

/* What can be refused before a PMU is asked, so that no driver picks the errno. */
int perf_irq_check_open(const struct perf_event_attr *attr, int cpu, unsigned long flags)
{
	/* Whatever the exclude bits say: the rows tell when the kernel ran. */
	int err = perf_allow_cpu() ?: perf_allow_kernel();

	if (err)
		return err;

	/* A handler belongs to no task and no cgroup. */
	if (cpu < 0 || attr->inherit || (flags & PERF_FLAG_PID_CGROUP))
		return -EINVAL;

	/* Precise and AUX data is written by hardware, past any filter. */
	if (attr->precise_ip || attr->aux_output || attr->aux_sample_size)
		return -EOPNOTSUPP;

	/* Faults and switches happen to tasks. */
	if (attr->type == PERF_TYPE_SOFTWARE && !perf_irq_is_clock(attr->type, attr->config))
		return -EOPNOTSUPP;

	return 0;
}

/* @event has its PMU, and is not in a context yet. */
int perf_irq_bind(struct perf_event *event, u32 source)
{
	struct perf_irq_cpu *pc = per_cpu_ptr(&perf_irq_cpu, event->cpu);
	struct perf_irq_table *table;
	struct perf_irq_event *ie;
	int err = -ENOMEM;

	if (event->pmu->task_ctx_nr == perf_invalid_context || has_aux(event))
		return -EOPNOTSUPP;

	table = perf_irq_table_alloc(event->cpu, &source, 1, 0, 0);
	if (IS_ERR(table))
		return PTR_ERR(table);

	ie = kzalloc_node(sizeof(*ie), GFP_KERNEL_ACCOUNT, cpu_to_node(event->cpu));
	if (ie) {
		ie->event = event;
		ie->possible_kinds = perf_irq_possible_kinds(event);
		err = perf_irq_prepare(ie, table);
	}
	if (err) {
		kfree(ie);
		kvfree(table);
		return err;
	}

	perf_irq_use(ie, table, 0);
	ie->peek = event->pmu->peek ?: perf_irq_read_pmu;
	ie->setup = hash_ptr(event->pmu, 32);
	ie->by_interrupt = perf_irq_overflows_by_interrupt(event);
	event->irq = ie;

	/* The mmap page must not offer the bare counter. In other events, hw has no flags. */
	if (event->pmu->task_ctx_nr == perf_hw_context)
		event->hw.flags &= ~PERF_EVENT_FLAG_USER_READ_CNT;

	/* Held until the event is gone, which is_irq_event() relies on. */
	static_branch_inc(&perf_irq_key);
	guard(mutex)(&perf_irq_mutex);
	hlist_add_head_rcu(&ie->node, &pc->events);
	WRITE_ONCE(pc->bound, pc->bound + 1);

	return 0;
}

/*
 * Can @event join its group, if that puts the group on @pmu? An uncore PMU
 * moves its groups to another CPU at hotplug, and the hooks rely on a bound
 * event's staying on the one whose list it is on.
 */
bool perf_irq_can_group(struct perf_event *event, struct pmu *pmu)
{
	struct perf_event *sibling, *leader = event->group_leader;

	if (pmu->task_ctx_nr != perf_invalid_context)
		return true;

	for_each_sibling_event(sibling, leader) {
		if (sibling->irq)
			return false;
	}
	return !event->irq && !leader->irq;
}

static void perf_irq_free_rcu(struct rcu_head *head)
{
	struct perf_irq_event *ie = container_of(head, struct perf_irq_event, rcu);

	kvfree(ie->table);
	kfree(ie);
}

static void perf_irq_release(struct work_struct *work)
{
	struct perf_irq_event *ie = container_of(work, struct perf_irq_event, release);

	if (IS_ENABLED(CONFIG_PERF_IRQ_SOURCES) && ie->has_sources)
		perf_irq_sources_put();
	static_branch_dec(&perf_irq_key);
	call_rcu(&ie->rcu, perf_irq_free_rcu);
}

/* The caller frees @event after a grace period that starts later than this. */
void perf_irq_unbind(struct perf_event *event)
{
	scoped_guard(mutex, &perf_irq_mutex)
		hlist_del_rcu(&event->irq->node);

	/*
	 * The key takes the hotplug lock, and munmap() can get here with
	 * mmap_lock. The work also waits for threaded handlers.
	 */
	INIT_WORK(&event->irq->release, perf_irq_release);
	queue_work(system_long_wq, &event->irq->release);
}
