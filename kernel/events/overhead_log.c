// SPDX-License-Identifier: GPL-2.0
/*
 * PERF_RECORD_OVERHEAD: an event's totals, written when it has stopped.
 */

#include <linux/cpu.h>
#include <linux/smp.h>

#include "overhead.h"

static void perf_overhead_log_row(struct perf_overhead *account, unsigned int index, u32 reason)
{
	struct perf_event *event = account->event;
	struct perf_output_handle handle;
	struct perf_sample_data sample;
	struct {
		struct perf_event_header	header;
		u64				id;
		u32				reason;
		u32				row_size;
		struct perf_overhead_row	row;
	} record = {
		.id		= event->id,
		.reason		= reason,
		.row_size	= sizeof(record.row),
		.row		= perf_overhead_row(account, index),
	};
	u64 progress = perf_overhead_progress(&record.row);

	if (progress == account->cpus[index].logged)
		return;

	perf_event_header__init(&record.header, &sample, PERF_RECORD_OVERHEAD, 0, sizeof(record),
				event);
	/* If there is no room, the next record has the same news. */
	if (perf_output_begin_optional(&handle, event, record.header.size))
		return;

	/* Whoever this interrupted is none of the reader's business. */
	sample.tid_entry.pid = -1;
	sample.tid_entry.tid = -1;
	sample.cpu_entry.cpu = record.row.cpu;
	perf_output_put(&handle, record);
	perf_event__output_id_sample(event, &handle, &sample);
	perf_output_end(&handle);
	account->cpus[index].logged = progress;
}

static bool perf_overhead_wants(struct perf_event *event, u32 reason)
{
	struct perf_overhead *account = READ_ONCE(event->overhead);

	return account && (READ_ONCE(account->flags) & reason);
}

static void perf_overhead_log_event(struct perf_event *event, u32 reason)
{
	unsigned int i;

	if (!perf_overhead_wants(event, reason))
		return;

	for (i = 0; i < perf_overhead_nr_rows(event->overhead); i++)
		perf_overhead_log_row(event->overhead, i, reason);
}

/* Disabling a leader stops its siblings too. They take each other path by themselves. */
static bool perf_overhead_stops_group(struct perf_event *event, u32 reason)
{
	return reason == PERF_OVERHEAD_LOG_DISABLE && event == event->group_leader;
}

/* Would perf_overhead_log() have anything to do? */
bool perf_overhead_logs(struct perf_event *event, u32 reason)
{
	struct perf_event *sibling;

	if (perf_overhead_stops_group(event, reason)) {
		for_each_sibling_event(sibling, event) {
			if (perf_overhead_wants(sibling, reason))
				return true;
		}
	}

	return perf_overhead_wants(event, reason);
}

/*
 * A ring buffer is written from one CPU at a time. So this has to run with
 * interrupts off on the event's CPU or, for an event that has none, where its
 * task runs or cannot start to.
 */
void perf_overhead_log_here(struct perf_event *event, u32 reason)
{
	struct perf_event *sibling;

	lockdep_assert_irqs_disabled();
	perf_overhead_log_event(event, reason);
	if (perf_overhead_stops_group(event, reason)) {
		for_each_sibling_event(sibling, event)
			perf_overhead_log_event(sibling, reason);
	}
}

struct perf_overhead_call {
	struct perf_event	*event;
	u32			reason;
};

static void __perf_overhead_log(void *info)
{
	struct perf_overhead_call *call = info;

	perf_overhead_log_here(call->event, call->reason);
}

/* Whoever holds it stands in for the offline CPUs as the writer of their rings. */
static DEFINE_RAW_SPINLOCK(perf_overhead_offline_lock);

/* @event has a CPU, or the caller is its task. */
void perf_overhead_log(struct perf_event *event, u32 reason)
{
	struct perf_overhead_call call = { .event = event, .reason = reason };
	int cpu = READ_ONCE(event->cpu);
	bool offline = false;

	if (cpu < 0) {
		guard(irqsave)();
		__perf_overhead_log(&call);
		return;
	}

	while (!offline && smp_call_function_single(cpu, __perf_overhead_log, &call, 1)) {
		raw_spin_lock_irq(&perf_overhead_offline_lock);
		offline = !cpu_online(cpu);
		if (offline)
			__perf_overhead_log(&call);
		raw_spin_unlock_irq(&perf_overhead_offline_lock);
	}
}

/* Once the CPU is marked online, and before it runs tasks: wait for its stand-in. */
void perf_overhead_init_cpu(void)
{
	raw_spin_lock_irq(&perf_overhead_offline_lock);
	raw_spin_unlock_irq(&perf_overhead_offline_lock);
}

/*
 * @event has left its task. The original can be the first or the last of its
 * family to do so, as the scheduler swaps like contexts.
 */
void perf_overhead_exit_event(struct perf_event *event)
{
	u32 reason = current->in_execve ? PERF_OVERHEAD_LOG_EXEC : PERF_OVERHEAD_LOG_EXIT;
	struct perf_event *parent = event->parent ?: event;

	lockdep_assert_held(&parent->child_mutex);

	if (perf_overhead_wants(parent, reason) &&
	    READ_ONCE(parent->state) == PERF_EVENT_STATE_EXIT && list_empty(&parent->child_list))
		perf_overhead_log(parent, reason);
}
