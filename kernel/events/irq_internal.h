/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the parts of IRQ-bound events share. irq.c has the hooks and explains
 * the locking, irq_table.c the rows, irq_event.c the life of an event and its
 * ioctls, and irq_sources.c all sources but hard IRQs.
 */
#ifndef _KERNEL_EVENTS_IRQ_INTERNAL_H
#define _KERNEL_EVENTS_IRQ_INTERNAL_H

#include <linux/workqueue.h>

#include "irq.h"

#define PERF_IRQ_KIND(source)	((source) >> PERF_IRQ_KIND_SHIFT)
#define PERF_IRQ_NUMBER(source)	((source) & PERF_IRQ_ANY)

/* The kinds that an ordinary interrupt can land in. */
#define PERF_IRQ_INTERRUPTIBLE	(BIT(PERF_IRQ_KIND_SOFTIRQ) | BIT(PERF_IRQ_KIND_THREAD))

/* A row's key is its source, and above that its handler. No call has this one. */
#define PERF_IRQ_NO_KEY		U64_MAX

struct perf_irq_slot {
	u64			key;
	struct perf_irq_row	*row;
};

/**
 * struct perf_irq_table - a selection of sources, and their totals
 * @bits:	log2 of the number of @slots
 * @kinds:	a bit for each kind of which any source is selected
 * @whole_kinds: the same where every source is; the others have a slot
 * @detail:	the rows are struct perf_irq_detail
 * @max_rows:	the rows that stand for one key; one more is PERF_IRQ_OTHER
 * @nr_rows:	the rows in use
 * @rows:	handed out as sources first fire; lies behind @slots
 * @slots:	an open-addressed hash, never more than half full
 */
struct perf_irq_table {
	unsigned int		bits;
	u8			kinds;
	u8			whole_kinds;
	bool			detail;
	unsigned int		max_rows;
	unsigned int		nr_rows;
	void			*rows;
	struct perf_irq_slot	slots[];
};

static inline size_t perf_irq_row_size(const struct perf_irq_table *table)
{
	return table->detail ? sizeof(struct perf_irq_detail) : sizeof(struct perf_irq_row);
}

static inline struct perf_irq_detail *perf_irq_detail(struct perf_irq_row *row)
{
	return container_of(row, struct perf_irq_detail, row);
}

struct perf_irq_table *perf_irq_table_alloc(int cpu, const u32 *sources, unsigned int nr,
					    unsigned int max_rows, u32 flags);
bool perf_irq_table_has(struct perf_irq_table *table, u32 source);
struct perf_irq_row *perf_irq_table_row(struct perf_irq_table *table, u64 key, const char *name);
void perf_irq_table_reset(struct perf_irq_table *table);
void perf_irq_table_reset_max(struct perf_irq_table *table);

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
 * @total:	the sum of the rows' values
 * @published:	@total at the last read, so that a group is read at one instant
 * @call_start:	with detail: @total less what the open call has counted
 * @restart:	the number of its last restart, among those of all events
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
	struct perf_irq_row	*last_row;
	struct perf_irq_row	*open;
	u64			start;
	local64_t		total;
	local64_t		published;
	u64			call_start;
	long			restart;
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
 * struct perf_irq_call - one call of a handler, usually on its caller's stack
 * @key:	the source, and above it the handler's place on its line
 * @name:	the handler's, or NULL
 * @outer:	the call that this one has interrupted, or was made from
 * @wait_ns:	of a softirq: since its raise, or a negative number
 * @restarts:	while the call is suspended: how many had been before that
 * @nr_parts:	set while the call is suspended
 * @parts:	what each kind of event with detail has counted so far. They
 *		travel with the call, which may resume on another CPU.
 */
struct perf_irq_call {
	u64			key;
	const char		*name;
	struct perf_irq_call	*outer;
	s64			wait_ns;
	long			restarts;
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
 */
struct perf_irq_cpu {
	struct hlist_head	events;
	struct perf_irq_call	*call;
};

DECLARE_PER_CPU(struct perf_irq_cpu, perf_irq_cpu);

/* All of these need interrupts off. */
u64 perf_irq_read_pmu(struct perf_event *event);
void perf_irq_enter(struct perf_irq_call *call);
void perf_irq_leave(struct perf_irq_call *call, irqreturn_t ret);
struct perf_irq_call *perf_irq_switch_out(void);
void perf_irq_switch_in(struct perf_irq_call *call);
void perf_irq_restart(struct perf_irq_event *ie);
void perf_irq_time_hooks(struct perf_event *event, struct perf_irq_cost *cost);

/* Only with CONFIG_PERF_IRQ_SOURCES. */
int perf_irq_sources_check(u32 source);
int perf_irq_sources_get(void);
void perf_irq_sources_put(void);

#endif /* _KERNEL_EVENTS_IRQ_INTERNAL_H */
