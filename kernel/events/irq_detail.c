// SPDX-License-Identifier: GPL-2.0
/*
 * What an IRQ-bound event with PERF_IRQ_SELECT_DETAIL keeps of single calls:
 * their extremes, their histograms, and a record of each that reaches the
 * event's threshold. All of it runs in the hooks, with interrupts off.
 */

#include <linux/irq_work.h>
#include <linux/jhash.h>
#include <linux/perf_event.h>
#include <linux/timekeeping.h>

#include "internal.h"
#include "irq_internal.h"

/* Events on different CPUs are of one kind if they count the same thing. */
static u64 perf_irq_event_kind(const struct perf_irq_event *ie)
{
	const struct perf_event_attr *attr = &ie->event->attr;
	u32 excluded = attr->exclude_user | attr->exclude_kernel << 1 | attr->exclude_hv << 2 |
		       attr->exclude_idle << 3 | attr->exclude_host << 4 | attr->exclude_guest << 5;
	u64 rest = jhash_3words(attr->type, attr->bp_type, excluded,
				ie->flags & PERF_IRQ_SELECT_OWN);

	return attr->config ^ rol64(attr->config1, 24) ^ rol64(attr->config2, 48) ^ rest << 32;
}

static unsigned int perf_irq_find_part(const struct perf_irq_call *call, u64 kind)
{
	unsigned int i = 0;

	while (i < call->nr_parts && call->parts[i].kind != kind)
		i++;
	return i;
}

void perf_irq_open_detail(struct perf_irq_event *ie, struct perf_irq_call *call, bool resumed)
{
	unsigned int i;

	ie->call_start = local64_read(&ie->total);
	ie->call_whole = true;
	if (!resumed)
		return;

	i = perf_irq_find_part(call, perf_irq_event_kind(ie));
	if (i < call->nr_parts && call->restarts - ie->restart >= 0)
		ie->call_start -= call->parts[i].value;
	else
		ie->call_whole = false;
}

/* Lets what @ie has counted of @call travel with it while it is suspended. */
void perf_irq_keep_part(struct perf_irq_event *ie, struct perf_irq_call *call)
{
	u64 kind = perf_irq_event_kind(ie);
	unsigned int i = perf_irq_find_part(call, kind);

	if (i < call->nr_parts || i == PERF_IRQ_MAX_PARTS)
		return;

	call->parts[i].kind = kind;
	call->parts[i].value = local64_read(&ie->total) - ie->call_start;
	call->nr_parts++;
}

/* A reader on another CPU may zero @max at any moment, and must not get the old one again. */
static void perf_irq_raise_max(u64 *max, u64 value)
{
	if (value > READ_ONCE(*max))
		WRITE_ONCE(*max, value);
}

static void perf_irq_describe(struct perf_irq_event *ie, struct perf_irq_call_info *info)
{
	info->value = ie->call_value;
	info->end_ns = ktime_get_mono_fast_ns();
	info->pid = task_tgid_nr_ns(current, ie->event->ns);
	info->tid = task_pid_nr_ns(current, ie->event->ns);
	strscpy_pad(info->comm, current->comm);
}

/* The call that has just ended takes the place of the least of the largest. */
static noinline void perf_irq_keep_largest(struct perf_irq_event *ie,
					   struct perf_irq_tally_fine *fine)
{
	unsigned int i = 0;

	while (i < PERF_IRQ_LARGEST - 1 && fine->largest[i].value != fine->floor)
		i++;

	raw_write_seqcount_begin(&fine->changes);
	perf_irq_describe(ie, &fine->largest[i]);
	raw_write_seqcount_end(&fine->changes);

	fine->floor = U64_MAX;
	for (i = 0; i < PERF_IRQ_LARGEST; i++)
		fine->floor = min(fine->floor, fine->largest[i].value);
}

static void perf_irq_finish_fine(struct perf_irq_event *ie, struct perf_irq_tally_fine *fine)
{
	u64 value = ie->call_value;
	unsigned int shift = max(fls64(value) - 1 - PERF_IRQ_FINE_BITS, 0);
	unsigned int bucket = (shift << PERF_IRQ_FINE_BITS) + (value >> shift);

	perf_irq_add(&fine->buckets[min_t(unsigned int, bucket, PERF_IRQ_FINE_BUCKETS - 1)], 1);
	perf_irq_raise_max(&fine->inverted_min, ~value);
	if (unlikely(value > fine->floor))
		perf_irq_keep_largest(ie, fine);
}

static bool perf_irq_is_due_a_record(const struct perf_irq_event *ie)
{
	return ie->call_ended && ie->threshold && ie->call_value >= ie->threshold;
}

/* Adds @call, which has ended, to the row that was open. Returns whether it is to be logged. */
bool perf_irq_finish_detail(struct perf_irq_event *ie, struct perf_irq_tally *tally,
			    const struct perf_irq_call *call, irqreturn_t ret)
{
	struct perf_irq_tally_detail *detail = perf_irq_detail(tally);

	perf_irq_add(&detail->claimed, ret != IRQ_NONE);
	if (PERF_IRQ_KIND(lower_32_bits(call->key)) == PERF_IRQ_KIND_SOFTIRQ &&
	    call->wait_ns >= 0) {
		perf_irq_add(&detail->waits, 1);
		perf_irq_add(&detail->wait_ns, call->wait_ns);
		perf_irq_raise_max(&detail->max_wait_ns, call->wait_ns);
	}
	if (!ie->call_whole)
		return false;

	/* The hooks' part is an estimate, and can be more than all of a short call. */
	ie->call_value = max_t(s64, local64_read(&ie->total) - ie->call_start, 0);
	ie->call_ended = true;
	perf_irq_raise_max(&detail->max, ie->call_value);
	perf_irq_add(&detail->buckets[min(fls64(ie->call_value), PERF_IRQ_BUCKETS - 1)], 1);
	if (ie->flags & PERF_IRQ_SELECT_FINE)
		perf_irq_finish_fine(ie, perf_irq_fine(tally));

	if (likely(!perf_irq_is_due_a_record(ie)))
		return false;
	perf_irq_add(&detail->logged, 1);
	return true;
}

static unsigned int perf_irq_pending_wakeups(struct perf_irq_cpu *pc)
{
	struct perf_irq_event *ie;
	unsigned int nr = 0;

	for_each_irq_event(ie, pc)
		nr += ie->threshold && irq_work_is_pending(&ie->event->pending_irq);
	return nr;
}

/* Notes what perf_irq_log() has to know of the beginning of @call. */
void perf_irq_prepare_log(struct perf_irq_cpu *pc, struct perf_irq_call *call)
{
	call->wakeups = perf_irq_pending_wakeups(pc);
	call->start_ns = ktime_get_mono_fast_ns();
}

/* Was @call, which has ended, the interrupt that woke the reader of a log? */
static bool perf_irq_was_wakeup(struct perf_irq_cpu *pc, const struct perf_irq_call *call)
{
	return call->start_ns && !perf_irq_is_interruptible(call) &&
	       perf_irq_pending_wakeups(pc) < call->wakeups;
}

static void perf_irq_write_record(struct perf_irq_cpu *pc, struct perf_irq_event *ie,
				  const struct perf_irq_call *call, bool was_wakeup)
{
	struct perf_buffer *rb = READ_ONCE(ie->event->rb);
	struct perf_output_handle handle;
	struct perf_sample_data sample;
	struct perf_irq_event *other;
	struct {
		struct perf_event_header	header;
		u32				source;
		u32				handler;
		u64				start_ns;
		struct perf_irq_call_info	call;
		u64				nr;
		struct {
			u64			id;
			u64			value;
		}				counts[PERF_IRQ_MAX_COUNTS];
	} record;
	unsigned int size;

	if (!rb)
		return;

	record.source = lower_32_bits(call->key);
	record.handler = upper_32_bits(call->key);
	record.start_ns = call->start_ns;
	perf_irq_describe(ie, &record.call);
	record.nr = 0;
	for_each_irq_event(other, pc) {
		if (other->call_ended && READ_ONCE(other->event->rb) == rb &&
		    record.nr < PERF_IRQ_MAX_COUNTS) {
			record.counts[record.nr].id = other->event->id;
			record.counts[record.nr++].value = other->call_value;
		}
	}
	size = offsetof(typeof(record), counts) + record.nr * sizeof(record.counts[0]);
	perf_event_header__init(&record.header, &sample, PERF_RECORD_IRQ_CALL, 0, size, ie->event);

	if (perf_output_begin(&handle, &sample, ie->event, record.header.size))
		return;
	perf_output_copy(&handle, &record, size);
	perf_event__output_id_sample(ie->event, &handle, &sample);

	/*
	 * A wakeup is an interrupt, and if its record brought the next one, the
	 * CPU would do nothing else. So leave the watermark for a later record.
	 */
	if (was_wakeup)
		local_set(&handle.rb->wakeup, handle.wakeup);
	perf_output_end(&handle);
}

/* Follows perf_irq_finish_detail() for all events, since a record has the counts of several. */
void perf_irq_log(struct perf_irq_cpu *pc, const struct perf_irq_call *call)
{
	bool was_wakeup = perf_irq_was_wakeup(pc, call);
	struct perf_irq_event *ie;

	guard(rcu)();
	for_each_irq_event(ie, pc) {
		if (perf_irq_is_due_a_record(ie))
			perf_irq_write_record(pc, ie, call, was_wakeup);
	}
}
