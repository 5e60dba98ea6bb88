/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * /dev/irqgen, a source of interrupts of known cost. It is a test aid and
 * changes with the tests: this is no stable ABI.
 */
#ifndef _UAPI_LINUX_IRQGEN_H
#define _UAPI_LINUX_IRQGEN_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* A second handler on the line, "irqgen-shared", that never claims an interrupt. */
#define IRQGEN_SHARED		(1U << 0)
/* Another IRQ, "irqgen-nested", that the handler demultiplexes halfway through. */
#define IRQGEN_NESTED		(1U << 1)
/* Two IRQs that have no hard handler: one chained, one for a nested thread. */
#define IRQGEN_HANDLERLESS	(1U << 2)
/*
 * PMUs that count nothing, and stay for good: "irqgen_uncore", "irqgen_aux", and
 * "irqgen_core". That one does not say how it delivers overflows, as s390's does
 * not, and its config 1 is derived from its leader, as Intel's topdown metrics are.
 */
#define IRQGEN_PMUS		(1U << 3)
/* With IRQGEN_NESTED: that handler is forced into a thread, if the kernel does so. */
#define IRQGEN_FORCEABLE	(1U << 4)
/* With IRQGEN_HANDLERLESS: the threaded part calls the nested thread's "irqgen-inner". */
#define IRQGEN_INNER_THREAD	(1U << 5)

/* The parts that follow the hard handler: a tasklet, and the IRQ's thread. */
#define IRQGEN_SOFTIRQ		(1U << 0)
#define IRQGEN_THREAD		(1U << 1)
/* Halfway through each part: a further interrupt, whose handler runs @loops. */
#define IRQGEN_INTERRUPT	(1U << 2)
/* There too: the caller is woken, and runs @loops. Give it the higher priority. */
#define IRQGEN_PREEMPT		(1U << 3)
/* Halfway through the threaded part: it moves to another CPU. */
#define IRQGEN_MIGRATE		(1U << 4)

/**
 * struct irqgen_setup - choose the extras, which last until the file is closed
 * @flags:		in: IRQGEN_*
 * @irq:		out: the device's IRQ
 * @nested_irq:		out: with IRQGEN_NESTED
 * @chained_irq:	out: with IRQGEN_HANDLERLESS
 * @thread_irq:		out: with IRQGEN_HANDLERLESS
 */
struct irqgen_setup {
	__u32	flags;
	__u32	irq;
	__u32	nested_irq;
	__u32	chained_irq;
	__u32	thread_irq;
};

/**
 * struct irqgen_raise - raise interrupts, each after the last one was handled
 * @count:		in: how many
 * @loops:		in: turns of the handler's two-instruction loop
 * @shared_loops:	in: the same for the shared handler
 * @nested_loops:	in: the same for the nested handler, or the inner thread
 * @elapsed_ns:		out: the time that all of them took
 * @parts:		in: IRQGEN_SOFTIRQ and what follows it above
 * @softirq_loops:	in: for the tasklet
 * @thread_loops:	in: for the thread
 * @reserved:		0
 */
struct irqgen_raise {
	__u32	count;
	__u32	loops;
	__u32	shared_loops;
	__u32	nested_loops;
	__u64	elapsed_ns;
	__u32	parts;
	__u32	softirq_loops;
	__u32	thread_loops;
	__u32	reserved;
};

/* Keeps a handler well short of the lockup detectors. */
#define IRQGEN_MAX_LOOPS	100000000

/* Where IRQGEN_IOC_OOPS has a handler oops. The last two are called by a kernel thread. */
enum irqgen_oops_place {
	IRQGEN_OOPS_IN_THREAD,
	IRQGEN_OOPS_IN_NESTED_THREAD,
	IRQGEN_OOPS_IN_HARD_HANDLER,
};

/*
 * The argument is a place. It returns the number of a new IRQ, once that IRQ's
 * handler has killed its task. It needs irqgen.allow_oops=1.
 */
#define IRQGEN_IOC_OOPS		_IO('$', 0x7d)
#define IRQGEN_IOC_SETUP	_IOWR('$', 0x7e, struct irqgen_setup)
#define IRQGEN_IOC_RAISE	_IOWR('$', 0x7f, struct irqgen_raise)

#endif /* _UAPI_LINUX_IRQGEN_H */
