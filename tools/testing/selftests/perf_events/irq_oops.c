// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events go on working after a handler that they measure has oopsed.
 * This taints the kernel, so it runs only with irqgen.allow_oops=1.
 */
#include "irq_helpers.h"

#define PANIC_ON_OOPS	"/proc/sys/kernel/panic_on_oops"
#define THREAD(irq)	PERF_IRQ_SOURCE(PERF_IRQ_KIND_THREAD, irq)

/* Returns the IRQ whose handler has oopsed, or -1. */
static int oops(struct irqgen *gen, enum irqgen_oops_place place)
{
	char panic_on_oops[8];
	int irq;

	snprintf(panic_on_oops, sizeof(panic_on_oops), "%.7s", read_line(PANIC_ON_OOPS));
	write_text(PANIC_ON_OOPS, "0");
	irq = ioctl(gen->fd, IRQGEN_IOC_OOPS, place);
	write_text(PANIC_ON_OOPS, panic_on_oops);
	return irq;
}

/* Returns whether a new event can count a thread within ten seconds. */
static bool threads_can_be_counted(struct irqgen *gen)
{
	struct irqgen_raise raise = { .count = 3, .parts = IRQGEN_THREAD };
	int status, fd;

	if (!fork()) {
		alarm(10);
		fd = open_bound(CPU_CLOCK, THREAD(gen->irq), 0, -1);
		irqgen_run(gen, raise);
		_exit(read_row(fd, THREAD(gen->irq)).calls != raise.count);
	}
	MUST(wait(&status) > 0);
	return !status;
}

static void check_oops(struct __test_metadata *_metadata, struct irqgen *gen,
		       enum irqgen_oops_place place, __u32 kind)
{
	struct perf_irq_row row;
	int fd, irq;

	if (strcmp(read_line("/sys/module/irqgen/parameters/allow_oops"), "Y"))
		SKIP(return, "no irqgen.allow_oops=1");

	fd = open_bound(CPU_CLOCK, PERF_IRQ_SOURCE(kind, PERF_IRQ_ANY), 0, -1);
	irq = oops(gen, place);
	ASSERT_GT(irq, 0);
	row = read_row(fd, PERF_IRQ_SOURCE(kind, irq));
	EXPECT_EQ(1, row.calls);
	EXPECT_GT(row.value, 0);

	/* The call has ended, so what interrupts the CPU now adds nothing to it. */
	spin_ms(20);
	irqgen_raise(gen, 10, 0);
	EXPECT_EQ(row.value, read_row(fd, PERF_IRQ_SOURCE(kind, irq)).value);

	/* The last event's release waits for the open calls, and the next event for that. */
	close(fd);
	usleep(300000);
	EXPECT_TRUE(threads_can_be_counted(gen));
}

TEST_F(gen, an_oops_in_a_threaded_handler)
{
	check_oops(_metadata, &self->gen, IRQGEN_OOPS_IN_THREAD, PERF_IRQ_KIND_THREAD);
}

TEST_F(gen, an_oops_in_a_nested_handler_of_another_task)
{
	check_oops(_metadata, &self->gen, IRQGEN_OOPS_IN_NESTED_THREAD, PERF_IRQ_KIND_THREAD);
}

TEST_F(gen, an_oops_in_a_hard_handler_that_a_task_has_called)
{
	check_oops(_metadata, &self->gen, IRQGEN_OOPS_IN_HARD_HANDLER, PERF_IRQ_KIND_HARD);
}

TEST_HARNESS_MAIN
