/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * IRQ-bound performance events: they count only inside interrupt handlers.
 * See Documentation/admin-guide/perf/irq-events.rst.
 */
#ifndef _UAPI_LINUX_PERF_IRQ_H
#define _UAPI_LINUX_PERF_IRQ_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* perf_event_open() flag: the pid argument names an interrupt source. */
#define PERF_FLAG_PID_IRQ		(1UL << 30)

/*
 * A source is a kind in the top byte and a number below it. Hard IRQs are
 * kind 0, so an IRQ's number is its source.
 */
#define PERF_IRQ_KIND_SHIFT		24
#define PERF_IRQ_KIND_HARD		0
#define PERF_IRQ_KIND_SOFTIRQ		1	/* by its place in /proc/softirqs */
#define PERF_IRQ_KIND_THREAD		2	/* by its IRQ's number */
#define PERF_IRQ_KIND_VECTOR		3	/* enum perf_irq_vector */

#define PERF_IRQ_SOURCE(kind, number)	((__u32)(kind) << PERF_IRQ_KIND_SHIFT | (number))
/* In a selection, as a number: every source of that kind, now or later. */
#define PERF_IRQ_ANY			0xffffffU

/* x86's interrupts that have no IRQ number, with their rows in /proc/interrupts. */
enum perf_irq_vector {
	PERF_IRQ_VECTOR_TIMER		= 0,	/* LOC */
	PERF_IRQ_VECTOR_RESCHEDULE	= 1,	/* RES */
	PERF_IRQ_VECTOR_CALL		= 2,	/* CAL, and so TLB */
	PERF_IRQ_VECTOR_WORK		= 3,	/* IWI */
	PERF_IRQ_VECTOR_PLATFORM	= 4,	/* PLT */
	PERF_IRQ_VECTOR_THERMAL		= 5,	/* TRM */
	PERF_IRQ_VECTOR_THRESHOLD	= 6,	/* THR */
	PERF_IRQ_VECTOR_DEFERRED_ERROR	= 7,	/* DFR */
	PERF_IRQ_VECTOR_SPURIOUS	= 8,	/* SPU */
	PERF_IRQ_VECTOR_ERROR		= 9,	/* ERR */
};

/* In a selection: every hard IRQ, now or later. As a pid it is -1. */
#define PERF_IRQ_ALL			0xffffffffU
/* In a row: all the selected sources that found the table full. */
#define PERF_IRQ_OTHER			0xfffffffeU

/*
 * In a sample, the word after PERF_SAMPLE_CPU's cpu, which is 0 for other
 * events: this bit, and the source whose handler the sample landed in. So a
 * kind is at most 127.
 */
#define PERF_IRQ_IN_HANDLER		(1U << 31)

/* The limit on both perf_irq_select::nr_sources and ::max_rows. */
#define PERF_IRQ_MAX_ROWS		16384

/* In perf_irq_select::flags: a row for each handler, as struct perf_irq_detail. */
#define PERF_IRQ_SELECT_DETAIL		(1U << 0)
/* Measure what the hooks add to each call, and take it out of the figures of single calls. */
#define PERF_IRQ_SELECT_OWN		(1U << 1)
/* With PERF_IRQ_SELECT_DETAIL: also the minimum, the largest calls and finer buckets. */
#define PERF_IRQ_SELECT_FINE		(1U << 2)

/**
 * struct perf_irq_select - the argument of PERF_EVENT_IOC_IRQ_SELECT
 * @size:	the size of this structure
 * @flags:	PERF_IRQ_SELECT_*
 * @nr_sources:	the length of @sources, at least 1
 * @max_rows:	how many sources get a row of their own, or 0 for the default
 * @sources:	the address of an array of __u32
 * @threshold:	with PERF_IRQ_SELECT_DETAIL, unless it is 0: each call that counts
 *		this much or more writes a PERF_RECORD_IRQ_CALL
 */
struct perf_irq_select {
	__u32		size;
	__u32		flags;
	__u32		nr_sources;
	__u32		max_rows;
	__aligned_u64	sources;
	__u64		threshold;
};

/**
 * struct perf_irq_row - one source's totals, for one event
 * @source:	the source, or PERF_IRQ_OTHER
 * @reserved:	0
 * @calls:	interrupts, or runs of a thread, that began while the event was enabled
 * @missed:	those of @calls that began while it was not on the PMU
 * @value:	what the event counted inside the source's handlers
 */
struct perf_irq_row {
	__u32		source;
	__u32		reserved;
	__u64		calls;
	__u64		missed;
	__u64		value;
};

/**
 * struct perf_irq_call_info - one call of a handler
 * @value:	what the event counted in it
 * @end_ns:	when it returned, on CLOCK_MONOTONIC
 * @pid:	the process that it interrupted, or that ran it
 * @tid:	the thread
 * @comm:	the thread's name
 */
struct perf_irq_call_info {
	__u64		value;
	__u64		end_ns;
	__u32		pid;
	__u32		tid;
	char		comm[16];
};

#define PERF_IRQ_BUCKETS		32
#define PERF_IRQ_LARGEST		5
/* There are 1 << PERF_IRQ_FINE_BITS fine buckets for each power of two. */
#define PERF_IRQ_FINE_BITS		3
#define PERF_IRQ_FINE_BUCKETS		240

/**
 * struct perf_irq_detail - one handler's totals, for one event
 * @row:	its calls are the handler's own
 * @handler:	its place among those of its IRQ, from 0
 * @reserved:	0
 * @claimed:	the calls that did not return IRQ_NONE
 * @max:	the most that the event counted in one call
 * @waits:	of a softirq: the calls whose raise was seen
 * @wait_ns:	the time from those raises to those calls
 * @max_wait_ns: the longest such time
 * @name:	of an IRQ's handler, when it was first called; ends with a NUL
 * @buckets:	calls by their count: 0 is in the first, and n in the one at
 *		floor(log2(n)) + 1, or else in the last
 * @fixed:	with PERF_IRQ_SELECT_OWN: the hooks' part of the row's value
 * @fixed_error: by how much that is uncertain
 * @logged:	the calls that reached perf_irq_select::threshold
 * @min:	with PERF_IRQ_SELECT_FINE, like the rest: the least of one call,
 *		or all ones if there was none
 * @largest:	the calls that counted the most, in any order; a value of 0 is none
 * @fine:	calls by their count: n below 8 is at n, and any other at
 *		8 * s + (n >> s), where s is floor(log2(n)) - 3, or else in the last
 */
struct perf_irq_detail {
	struct perf_irq_row	row;
	__u32			handler;
	__u32			reserved;
	__u64			claimed;
	__u64			max;
	__u64			waits;
	__u64			wait_ns;
	__u64			max_wait_ns;
	char			name[48];
	__u64			buckets[PERF_IRQ_BUCKETS];
	__u64			fixed;
	__u64			fixed_error;
	__u64			logged;
	__u64			min;
	struct perf_irq_call_info largest[PERF_IRQ_LARGEST];
	__u64			fine[PERF_IRQ_FINE_BUCKETS];
};

/* In perf_irq_read::flags: once the rows are read, their maxima and minima start afresh. */
#define PERF_IRQ_READ_RESET_MAX		(1U << 0)

/**
 * struct perf_irq_read - the argument of PERF_EVENT_IOC_IRQ_READ
 * @size:	the size of this structure
 * @flags:	PERF_IRQ_READ_*
 * @nr_rows:	in: the room in @rows; out: the rows that the event has
 * @row_size:	the size of the caller's rows; what the kernel lacks is zeroed
 * @rows:	the address of an array of struct perf_irq_row or perf_irq_detail
 */
struct perf_irq_read {
	__u32		size;
	__u32		flags;
	__u32		nr_rows;
	__u32		row_size;
	__aligned_u64	rows;
};

/* In perf_irq_cost::flags: time nothing, and leave the event's CPU alone. */
#define PERF_IRQ_COST_COUNT_ONLY	(1U << 0)

/**
 * struct perf_irq_cost - the argument of PERF_EVENT_IOC_IRQ_COST
 * @size:	the size of this structure
 * @flags:	PERF_IRQ_COST_*
 * @calls:	out: how often an empty handler was called
 * @hook_ns:	out: what those calls took with no event
 * @event_ns:	out: what measuring them with this event added
 * @kind:	the PERF_IRQ_KIND_* of that handler
 * @reserved:	must be 0
 * @passed_ns:	out: what this event added when it had not selected them
 * @seen:	out: a running count of the calls of that kind, selected or not,
 *		that have gone through the hooks on the event's CPU
 * @switches:	out: the same for context switches
 */
struct perf_irq_cost {
	__u32		size;
	__u32		flags;
	__u64		calls;
	__u64		hook_ns;
	__u64		event_ns;
	__u32		kind;
	__u32		reserved;
	__u64		passed_ns;
	__u64		seen;
	__u64		switches;
};

/* The structures carry their size, so the numbers stay when they grow. */
#define PERF_EVENT_IOC_IRQ_SELECT	_IO('$', 0x40)
#define PERF_EVENT_IOC_IRQ_READ		_IO('$', 0x41)
#define PERF_EVENT_IOC_IRQ_COST		_IO('$', 0x42)

/*
 * struct {
 *	struct perf_event_header	header;
 *	u32				source;
 *	u32				handler;	its place on its line
 *	u64				start_ns;	on CLOCK_MONOTONIC, or 0
 *	struct perf_irq_call_info	call;
 *	u64				nr;
 *	{ u64 id, value; }		counts[nr];
 *	struct sample_id		sample_id;
 * };
 *
 * The counts are those of the events that write to the same buffer, have
 * PERF_IRQ_SELECT_DETAIL and saw all of the call; PERF_IRQ_MAX_COUNTS at most.
 */
#define PERF_RECORD_IRQ_CALL		49
#define PERF_IRQ_MAX_COUNTS		16

#endif /* _UAPI_LINUX_PERF_IRQ_H */
