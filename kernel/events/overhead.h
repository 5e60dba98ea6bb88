/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hooks that the perf core calls to account for its own overhead. All but
 * the ioctl lie behind perf_overhead_enabled(), so without CONFIG_PERF_OVERHEAD
 * the calls compile away.
 */
#ifndef _KERNEL_EVENTS_OVERHEAD_H
#define _KERNEL_EVENTS_OVERHEAD_H

#include <linux/perf_event.h>
#include <linux/perf_overhead.h>
#include <linux/sched/clock.h>

struct perf_overhead_sum {
	local64_t		count;
	local64_t		time;
	local64_t		shares;
};

/**
 * struct perf_overhead_cpu - what struct perf_overhead_row is read from
 * @sums:	by kind
 * @lost:	samples
 * @logged:	perf_overhead_progress() as of the last record
 */
struct perf_overhead_cpu {
	struct perf_overhead_sum sums[PERF_OVERHEAD_KINDS];
	local64_t		lost;
	u64			logged;
} ____cacheline_aligned;

/**
 * struct perf_overhead - the account of an event and its children
 * @roams:	the event is bound to no CPU, so @cpus has one for each
 * @flags:	PERF_OVERHEAD_LOG_*
 * @event:	the parent event
 * @node:	on perf_overhead_list
 * @rcu:	a scope may still hold a claim
 * @cpus:	the totals
 */
struct perf_overhead {
	bool			roams;
	u32			flags;
	struct perf_event	*event;
	struct list_head	node;
	struct rcu_head		rcu;
	struct perf_overhead_cpu cpus[];
};

static __always_inline struct perf_overhead *perf_overhead_of(struct perf_event *event)
{
#ifdef CONFIG_PERF_OVERHEAD
	return READ_ONCE((event->parent ?: event)->overhead);
#else
	return NULL;
#endif
}

/* The same behind the static branch, for the core's hot paths. */
static __always_inline struct perf_overhead *perf_overhead_asked(struct perf_event *event)
{
	return perf_overhead_enabled() ? perf_overhead_of(event) : NULL;
}

static inline unsigned int perf_overhead_nr_rows(struct perf_overhead *account)
{
	return account->roams ? nr_cpu_ids : 1;
}

struct perf_overhead_row perf_overhead_row(struct perf_overhead *account, unsigned int index);
u64 perf_overhead_progress(const struct perf_overhead_row *row);

/* The time that has been charged on this CPU, to anyone. It wraps. */
DECLARE_PER_CPU(local_t, perf_overhead_charged);

/* Work for a single event. Unlike a scope, it can lie inside any other. */
struct perf_overhead_span {
	unsigned long	charged;
	u64		start;
};

/* Before the clock is read: see perf_overhead_own_time(). */
static __always_inline unsigned long perf_overhead_mark(void)
{
	unsigned long charged = local_read(this_cpu_ptr(&perf_overhead_charged));

	barrier();
	return charged;
}

static __always_inline struct perf_overhead_span perf_overhead_open(void)
{
	struct perf_overhead_span span = { .charged = perf_overhead_mark() };

	span.start = local_clock();
	return span;
}

void perf_overhead_close(struct perf_overhead *account, struct perf_overhead_span span);
void perf_overhead_close_quietly(struct perf_overhead *account, struct perf_overhead_span span);

void perf_overhead_stop_tick(struct perf_event *event);
void perf_overhead_stop_rotation(struct perf_event_pmu_context *cpu_epc,
				 struct perf_event_pmu_context *task_epc);
void perf_overhead_claim(struct perf_event *event);
void __perf_overhead_count_sample(struct perf_overhead *account, int err);

/* @err is what the ring buffer said. */
static __always_inline void perf_overhead_count_sample(struct perf_event *event, int err)
{
	struct perf_overhead *account = perf_overhead_asked(event);

	if (account)
		__perf_overhead_count_sample(account, err);
}

/* What perf_iterate_sb() would have called. */
struct perf_overhead_output {
	void	(*output)(struct perf_event *event, void *data);
	void	*data;
};

void perf_overhead_output_sideband(struct perf_event *event, void *data);

int perf_output_begin_optional(struct perf_output_handle *handle,
			       struct perf_event *event, unsigned int size);

bool perf_overhead_logs(struct perf_event *event, u32 reason);
void perf_overhead_log_here(struct perf_event *event, u32 reason);
void perf_overhead_log(struct perf_event *event, u32 reason);
void perf_overhead_exit_event(struct perf_event *event);
void perf_overhead_init_cpu(void);
void perf_overhead_exit_cpu(unsigned int cpu);

static inline bool is_overhead_ioctl(unsigned int cmd)
{
	return IS_ENABLED(CONFIG_PERF_OVERHEAD) &&
	       (cmd == PERF_EVENT_IOC_OVERHEAD_SETUP || cmd == PERF_EVENT_IOC_OVERHEAD_READ);
}

long perf_overhead_ioctl(struct perf_event *event, unsigned int cmd, void __user *arg);
void perf_overhead_free(struct perf_event *event);

#endif /* _KERNEL_EVENTS_OVERHEAD_H */
