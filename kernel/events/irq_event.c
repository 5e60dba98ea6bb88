// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events, from their opening to their release.
 */

#include <linux/hash.h>
#include <linux/slab.h>

#include "irq_internal.h"

static DEFINE_MUTEX(perf_irq_mutex);

/*
 * A CPU drops its events under ctx->mutex before it goes offline, and the
 * hooks never open a row for them again. So if the CPU cannot be reached,
 * there is nobody to exclude.
 */
void perf_irq_on_cpu(struct perf_event *event, smp_call_func_t func, void *info)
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
	return perf_irq_is_clock(event->orig_type, event->attr.config) ||
	       (event->pmu->capabilities & PERF_PMU_CAP_OVERFLOW_IRQ);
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
	if (event->attr.type == PERF_TYPE_BREAKPOINT ||
	    (event->pmu->capabilities & PERF_PMU_CAP_OVERFLOW_NMI))
		return U8_MAX;

	/* Its samples may wait in a buffer, and would be judged by where that is drained. */
	return 0;
}

/*
 * Gets @ie ready to use @table. Not under perf_event_context::mutex, which lies
 * inside the hotplug lock.
 */
int perf_irq_prepare(struct perf_irq_event *ie, const struct perf_irq_table *table)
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

void perf_irq_use(struct perf_irq_event *ie, struct perf_irq_table *table, u64 threshold)
{
	ie->table = table;
	ie->threshold = threshold;
	ie->flags = table->flags | (threshold ? PERF_IRQ_LOGS : 0);
	ie->key_mask = table->flags & PERF_IRQ_SELECT_DETAIL ? U64_MAX : U32_MAX;
	ie->last_key = PERF_IRQ_NO_KEY;
	ie->call_ended = false;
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

/* Can @event join its group, if that puts the group on @pmu? */
bool perf_irq_can_group(struct perf_event *event, struct pmu *pmu)
{
	struct perf_event *sibling, *leader = event->group_leader;

	/* Intel's topdown metrics: a read of one, or of its leader, stops the whole PMU. */
	if ((event->event_caps & PERF_EV_CAP_SIBLING) && (event->irq || leader->irq))
		return false;

	/*
	 * An uncore PMU moves its groups to another CPU at hotplug, and the hooks
	 * rely on a bound event's staying on the one whose list it is on.
	 */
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
