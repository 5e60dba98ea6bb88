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

/**
 * struct perf_irq_select - the argument of PERF_EVENT_IOC_IRQ_SELECT
 * @size:	the size of this structure
 * @flags:	PERF_IRQ_SELECT_*
 * @nr_sources:	the length of @sources, at least 1
 * @max_rows:	how many sources get a row of their own, or 0 for the default
 * @sources:	the address of an array of __u32
 */
struct perf_irq_select {
	__u32		size;
	__u32		flags;
	__u32		nr_sources;
	__u32		max_rows;
	__aligned_u64	sources;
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

#define PERF_IRQ_BUCKETS		32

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
};

/* In perf_irq_read::flags: once the rows are read, their maxima start from 0. */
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

/**
 * struct perf_irq_cost - the argument of PERF_EVENT_IOC_IRQ_COST
 * @size:	the size of this structure
 * @flags:	must be 0
 * @calls:	out: how often an empty handler was called
 * @hook_ns:	out: what those calls took with no event
 * @event_ns:	out: what measuring them with this event added
 */
struct perf_irq_cost {
	__u32		size;
	__u32		flags;
	__u64		calls;
	__u64		hook_ns;
	__u64		event_ns;
};

/* The structures carry their size, so the numbers stay when they grow. */
#define PERF_EVENT_IOC_IRQ_SELECT	_IO('$', 0x40)
#define PERF_EVENT_IOC_IRQ_READ		_IO('$', 0x41)
#define PERF_EVENT_IOC_IRQ_COST		_IO('$', 0x42)

#endif /* _UAPI_LINUX_PERF_IRQ_H */
