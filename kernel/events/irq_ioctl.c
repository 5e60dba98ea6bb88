// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctls of IRQ-bound events.
 */

#include <linux/nospec.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "irq_internal.h"
#include "user_args.h"

/* The structures as first published: the least that a caller can pass. */
#define SELECT_SIZE_VER0	offsetofend(struct perf_irq_select, sources)
#define READ_SIZE_VER0		offsetofend(struct perf_irq_read, rows)
#define COST_SIZE_VER0		offsetofend(struct perf_irq_cost, event_ns)
#define ROW_SIZE_VER0		offsetofend(struct perf_irq_row, value)

#define SELECT_FLAGS	(PERF_IRQ_SELECT_DETAIL | PERF_IRQ_SELECT_OWN | PERF_IRQ_SELECT_FINE)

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
