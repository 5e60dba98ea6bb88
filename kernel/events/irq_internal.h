/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the parts of IRQ-bound events share:
 *
 * irq.c	 the hooks, and how they work
 * irq_table.c	 the selected sources, and their rows
 * irq_event.c	 the life of an event
 * irq_ioctl.c	 its ioctls
 * irq_sources.c all sources but hard IRQs
 * irq_detail.c	 what is kept of single calls
 * irq_trial.c	 the measuring of the hooks themselves
 */
#ifndef _KERNEL_EVENTS_IRQ_INTERNAL_H
#define _KERNEL_EVENTS_IRQ_INTERNAL_H

#include <linux/rculist.h>
#include <linux/seqlock.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "irq.h"

#define PERF_IRQ_KIND(source)	((source) >> PERF_IRQ_KIND_SHIFT)
#define PERF_IRQ_NUMBER(source)	((source) & PERF_IRQ_ANY)
#define PERF_IRQ_KINDS		(PERF_IRQ_KIND_VECTOR + 1)

/* The kinds that an ordinary interrupt can land in. */
#define PERF_IRQ_INTERRUPTIBLE	(BIT(PERF_IRQ_KIND_SOFTIRQ) | BIT(PERF_IRQ_KIND_THREAD))

/* A row's key is its source, and above that its handler. No call has this one. */
#define PERF_IRQ_NO_KEY		U64_MAX

/*
 * The hooks' part of a count is kept in fixed point, as it can be well below
 * one. A trial moves it by a 17th of their difference, which must not round to 0.
 */
#define PERF_IRQ_FRACTION_BITS	8

/* What some code of the hooks adds to an event's count, and how far trials lie from that. */
struct perf_irq_estimate {
	u32			mean;
	u32			deviation;
};

/* The part of a row that PERF_IRQ_SELECT_DETAIL adds. */
struct perf_irq_tally_detail {
	u64			handler;
	char			name[sizeof_field(struct perf_irq_detail, name)];
	u64			claimed;
	u64			max;
	u64			waits;
	u64			wait_ns;
	u64			max_wait_ns;
	u64			logged;
	u64			buckets[PERF_IRQ_BUCKETS];
};

/**
 * struct perf_irq_tally_fine - the part of a row that PERF_IRQ_SELECT_FINE adds
 * @inverted_min: so that it starts afresh from 0, as a maximum does
 * @floor:	the least value in @largest
 * @buckets:	as perf_irq_detail::fine
 * @largest:	as perf_irq_detail::largest
 * @changes:	lets another CPU read whole entries of @largest
 */
struct perf_irq_tally_fine {
	u64			inverted_min;
	u64			floor;
	u64			buckets[PERF_IRQ_FINE_BUCKETS];
	struct perf_irq_call_info largest[PERF_IRQ_LARGEST];
	seqcount_t		changes;
};

/**
 * struct perf_irq_tally - a row as the kernel keeps it
 * @row:	the totals
 * @fixed:	the hooks' part of the value, in fixed point
 * @fixed_error: its uncertainty, likewise
 * @bracket:	what the reads on both sides of a handler add
 * @raise:	what the hook adds to a handler that raises a softirq
 * @setup:	the perf_irq_cpu::setup for which those two hold
 * @trials:	how many have gone into them, up to a limit
 * @countdown:	the calls until the next trial
 *
 * The parts that the selection has asked for follow it.
 */
struct perf_irq_tally {
	struct perf_irq_row	row;
	u64			fixed;
	u64			fixed_error;
	struct perf_irq_estimate bracket;
	struct perf_irq_estimate raise;
	u32			setup;
	u16			trials;
	u16			countdown;
};

static inline struct perf_irq_tally_detail *perf_irq_detail(struct perf_irq_tally *tally)
{
	return (void *)(tally + 1);
}

static inline struct perf_irq_tally_fine *perf_irq_fine(struct perf_irq_tally *tally)
{
	return (void *)(perf_irq_detail(tally) + 1);
}

static inline size_t perf_irq_tally_size(u32 flags)
{
	return sizeof(struct perf_irq_tally) +
	       (flags & PERF_IRQ_SELECT_DETAIL ? sizeof(struct perf_irq_tally_detail) : 0) +
	       (flags & PERF_IRQ_SELECT_FINE ? sizeof(struct perf_irq_tally_fine) : 0);
}

struct perf_irq_slot {
	u64			key;
	struct perf_irq_tally	*tally;
};

/**
 * struct perf_irq_table - a selection of sources, and their totals
 * @bits:	log2 of the number of @slots
 * @kinds:	a bit for each kind of which any source is selected
 * @whole_kinds: the same where every source is; the others have a slot
 * @flags:	PERF_IRQ_SELECT_*
 * @max_rows:	the rows that stand for one key; one more is PERF_IRQ_OTHER
 * @nr_rows:	the rows in use
 * @rows:	handed out as sources first fire; lies behind @slots
 * @slots:	an open-addressed hash, never more than half full
 */
struct perf_irq_table {
	unsigned int		bits;
	u8			kinds;
	u8			whole_kinds;
	u8			flags;
	unsigned int		max_rows;
	unsigned int		nr_rows;
	void			*rows;
	struct perf_irq_slot	slots[];
};

struct perf_irq_table *perf_irq_table_alloc(int cpu, const u32 *sources, unsigned int nr,
					    unsigned int max_rows, u32 flags);
bool perf_irq_table_has(struct perf_irq_table *table, u32 source);
struct perf_irq_tally *perf_irq_table_row(struct perf_irq_table *table, u64 key, const char *name);
void perf_irq_table_reset(struct perf_irq_table *table);
void perf_irq_table_copy(struct perf_irq_table *table, unsigned int nr, void *to, bool reset_max);
void perf_irq_tally_export(struct perf_irq_tally *tally, u32 flags, struct perf_irq_detail *to);

/* In perf_irq_event::flags, beside PERF_IRQ_SELECT_*: the event has a threshold. */
#define PERF_IRQ_LOGS		BIT(7)

/**
 * struct perf_irq_event - the IRQ-bound part of an event
 * @node:	on the list of the event's CPU
 * @event:	the event
 * @peek:	pmu::peek(), or its like for a PMU that has none
 * @table:	replaced on the event's CPU, under perf_event_context::mutex
 * @key_mask:	drops the handler from a key, unless the table has detail
 * @last_key:	the key that fired last, as they come in bursts
 * @last_row:	its row, or NULL
 * @open:	the row of the handler that is being measured, if any
 * @start:	the unfiltered count up to which @open has been charged
 * @end:	the unfiltered count when the handler returned, or was interrupted
 * @total:	the sum of the rows' values
 * @published:	@total at the last read, so that a group is read at one instant
 * @call_start:	with detail: @total less what the open call has counted
 * @threshold:	from struct perf_irq_select
 * @call_value:	with @call_ended: what that call counted
 * @restart:	the number of its last restart, among those of all events
 * @setup:	what it adds to perf_irq_cpu::setup when it reads its counter: a hash of its PMU
 * @flags:	those of @table, and PERF_IRQ_LOGS
 * @takes_fixed: it has PERF_IRQ_SELECT_OWN, and was on the PMU when @open was set
 * @call_ended:	with detail: the event saw all of the call that ended last on its CPU
 * @call_whole:	with detail: the open call has been counted from its beginning
 * @by_interrupt: its overflows come as ordinary interrupts
 * @possible_kinds: a bit for each kind of source that it can select
 * @has_sources: it holds a reference from perf_irq_sources_get()
 * @suspended:	a stack of bits: did that level of nesting have an open row?
 * @release:	drops the static keys, outside the locks of whoever frees the event
 * @rcu:	the hooks may still see the event after it has left the list
 */
struct perf_irq_event {
	struct hlist_node	node;
	struct perf_event	*event;
	u64			(*peek)(struct perf_event *event);
	struct perf_irq_table	*table;
	u64			key_mask;
	u64			last_key;
	struct perf_irq_tally	*last_row;
	struct perf_irq_tally	*open;
	u64			start;
	u64			end;
	local64_t		total;
	local64_t		published;
	u64			call_start;
	u64			threshold;
	u64			call_value;
	long			restart;
	u32			setup;
	u8			flags;
	bool			takes_fixed;
	bool			call_ended;
	bool			call_whole;
	bool			by_interrupt;
	u8			possible_kinds;
	int			has_sources;
	u64			suspended;
	struct work_struct	release;
	struct rcu_head		rcu;
};

#define PERF_IRQ_MAX_PARTS	8

/**
 * struct perf_irq_call - one call of a handler
 * @key:	the source, and above it the handler's place on its line
 * @name:	the handler's, or NULL
 * @outer:	the call that this one has interrupted, or was made from
 * @wait_ns:	of a softirq: since its raise, or a negative number
 * @start_ns:	when it began, if an event with a threshold saw that; else 0
 * @restarts:	while the call is suspended: how many had been before that
 * @wakeups:	with @start_ns: how many logs of the CPU had a wakeup pending then
 * @nr_parts:	set while the call is suspended
 * @parts:	what each kind of event with detail has counted so far. They
 *		travel with the call, which may resume on another CPU.
 */
struct perf_irq_call {
	u64			key;
	const char		*name;
	struct perf_irq_call	*outer;
	s64			wait_ns;
	u64			start_ns;
	long			restarts;
	unsigned int		wakeups;
	unsigned int		nr_parts;
	struct {
		u64		kind;
		u64		value;
	}			parts[PERF_IRQ_MAX_PARTS];
};

/**
 * struct perf_irq_cpu - the state of one CPU
 * @events:	its IRQ-bound events in any state; RCU, and perf_irq_mutex
 * @call:	the innermost call that is running
 * @counting:	the counters have been read for @call, or are just being read
 * @raises:	the softirqs that have been raised since then
 * @setup:	tells apart the sets of events that take different paths through the reads
 * @bound:	how many events have ever joined @events; written under perf_irq_mutex
 * @seen:	the calls of each kind, ever
 * @switches:	the context switches that the probe has seen
 * @raised:	when each softirq was first raised since it last ran, or 0. The last
 *		is for trials.
 */
struct perf_irq_cpu {
	struct hlist_head	events;
	struct perf_irq_call	*call;
	bool			counting;
	unsigned int		raises;
	u32			setup;
	u32			bound;
	unsigned long		seen[PERF_IRQ_KINDS];
	unsigned long		switches;
	u64			raised[NR_SOFTIRQS + 1];
};

DECLARE_PER_CPU(struct perf_irq_cpu, perf_irq_cpu);

void perf_irq_on_cpu(struct perf_event *event, smp_call_func_t func, void *info);
int perf_irq_prepare(struct perf_irq_event *ie, const struct perf_irq_table *table);
void perf_irq_use(struct perf_irq_event *ie, struct perf_irq_table *table, u64 threshold);

/* All that follows needs interrupts off. */

#define for_each_irq_event(ie, pc) \
	hlist_for_each_entry_rcu(ie, &(pc)->events, node, irqs_disabled())

/* Another CPU may be reading @total. */
static __always_inline void perf_irq_add(u64 *total, u64 more)
{
	WRITE_ONCE(*total, *total + more);
}

u64 perf_irq_read_pmu(struct perf_event *event);

/*
 * The unfiltered count. Not for use from event scheduling or from an NMI:
 * an event is marked active before its counter has been programmed.
 *
 * A CPU can read a counter hundreds of instructions early or late, which is
 * all of a short handler. Hence the fences.
 */
static __always_inline u64 perf_irq_now(struct perf_irq_event *ie)
{
	struct perf_event *event = ie->event;
	u64 count;

	if (unlikely(READ_ONCE(event->state) != PERF_EVENT_STATE_ACTIVE))
		return local64_read(&event->count);

	perf_arch_read_fence();
	count = ie->peek(event);
	if (unlikely(count == PERF_PEEK_FAILED))
		count = perf_irq_read_pmu(event);
	perf_arch_read_fence();
	return count;
}

/*
 * Nothing of the hooks but these two lies between an event's reads. They go in
 * the same order, so that each event sees as much of the others.
 */
static __always_inline void perf_irq_start(struct perf_irq_cpu *pc)
{
	struct perf_irq_event *ie;

	for_each_irq_event(ie, pc) {
		if (ie->open)
			ie->start = perf_irq_now(ie);
	}
}

static __always_inline void perf_irq_stop(struct perf_irq_cpu *pc)
{
	struct perf_irq_event *ie;

	for_each_irq_event(ie, pc) {
		if (ie->open)
			ie->end = perf_irq_now(ie);
	}
}

/* Calls a hard handler between the reads. */
static __always_inline irqreturn_t
perf_irq_bracket(struct perf_irq_cpu *pc, irq_handler_t handler, unsigned int irq, void *dev_id)
{
	irqreturn_t ret;

	perf_irq_start(pc);
	ret = handler(irq, dev_id);

	/* The IRQ core would do this too, but only after we have returned. */
	if (WARN_ONCE(!irqs_disabled(), "irq %u handler %pS enabled interrupts\n", irq, handler))
		local_irq_disable();

	perf_irq_stop(pc);
	return ret;
}

static inline bool perf_irq_is_interruptible(const struct perf_irq_call *call)
{
	return BIT(PERF_IRQ_KIND(lower_32_bits(call->key))) & PERF_IRQ_INTERRUPTIBLE;
}

void perf_irq_enter(struct perf_irq_cpu *pc, struct perf_irq_call *call);
void perf_irq_leave(struct perf_irq_cpu *pc, struct perf_irq_call *call, irqreturn_t ret);
struct perf_irq_call *perf_irq_switch_out(void);
void perf_irq_switch_in(struct perf_irq_call *call);
void perf_irq_restart(struct perf_irq_event *ie);
void perf_irq_call_empty(struct perf_irq_cpu *pc);

void perf_irq_open_detail(struct perf_irq_event *ie, struct perf_irq_call *call, bool resumed);
void perf_irq_keep_part(struct perf_irq_event *ie, struct perf_irq_call *call);
bool perf_irq_finish_detail(struct perf_irq_event *ie, struct perf_irq_tally *tally,
			    const struct perf_irq_call *call, irqreturn_t ret);
void perf_irq_prepare_log(struct perf_irq_cpu *pc, struct perf_irq_call *call);
void perf_irq_log(struct perf_irq_cpu *pc, const struct perf_irq_call *call);

irqreturn_t perf_irq_empty_handler(int irq, void *dev_id);
void perf_irq_make_trials(struct perf_irq_cpu *pc, const struct perf_irq_call *call, bool afresh);
void perf_irq_time_hooks(struct perf_event *event, struct perf_irq_tally *scratch,
			 struct perf_irq_cost *cost);

/* Only with CONFIG_PERF_IRQ_SOURCES. */
int perf_irq_sources_check(u32 source);
int perf_irq_sources_get(void);
void perf_irq_sources_put(void);
u32 perf_irq_sources_call_empty(struct perf_irq_cpu *scratch, unsigned int kind);

#endif /* _KERNEL_EVENTS_IRQ_INTERNAL_H */
