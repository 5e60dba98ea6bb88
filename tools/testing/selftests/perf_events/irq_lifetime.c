// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events stay right when something happens to the event, its CPU or
 * its IRQ, even from inside the handler that is being measured.
 */
#define _GNU_SOURCE

#include <dirent.h>
#include <sys/wait.h>

#include "irq_helpers.h"

#define DRIVER		"/sys/bus/pci/drivers/irqgen"
/* More than any PMU has counters. */
#define MANY		33

TEST_F(gen, reset_and_disable)
{
	int fd = open_bound(best_event(), self->gen.irq, 0, -1);
	__u64 elapsed;

	irqgen_raise(&self->gen, 50, LONG_LOOPS);
	control(fd, PERF_EVENT_IOC_RESET);
	EXPECT_EQ(0, read_value(fd));
	elapsed = irqgen_raise(&self->gen, 3, LONG_LOOPS);

	control(fd, PERF_EVENT_IOC_DISABLE);
	irqgen_raise(&self->gen, 50, LONG_LOOPS);
	EXPECT_TRUE(plausible(read_value(fd), 3, elapsed));

	control(fd, PERF_EVENT_IOC_ENABLE);
	elapsed += irqgen_raise(&self->gen, 4, LONG_LOOPS);
	EXPECT_TRUE(plausible(read_value(fd), 7, elapsed));
	EXPECT_EQ(7, read_row(fd, self->gen.irq).calls);
}

TEST_F(gen, multiplexing_tells_the_missed_calls)
{
	const __u64 calls = 1500;
	int fds[MANY], i;
	__u64 elapsed;

	if (!has_pmu())
		SKIP(return, "no PMU");

	for (i = 0; i < MANY; i++)
		fds[i] = open_bound(INSTRUCTIONS, self->gen.irq, 0, -1);
	elapsed = irqgen_raise(&self->gen, calls, LONG_LOOPS);

	for (i = 0; i < MANY; i++) {
		struct perf_irq_row row = read_row(fds[i], self->gen.irq);

		EXPECT_EQ(calls, row.calls);
		EXPECT_GT(row.missed, 0);
		EXPECT_LT(row.missed, calls);
		EXPECT_TRUE(plausible(row.value, calls - row.missed, elapsed));
	}
}

/* The timer's handler rotates the very events that measure it. */
TEST_F(gen, rotated_inside_the_handler)
{
	int timer = find_irq("arch_timer"), fds[MANY], i;
	__u64 least = -1, most = 0;

	if (!counts_exactly() || timer < 0)
		SKIP(return, "no exact counter, or the timer is no IRQ");

	for (i = 0; i < MANY; i++)
		fds[i] = open_bound(INSTRUCTIONS, timer, 0, -1);
	spin_ms(400);

	for (i = 0; i < MANY; i++) {
		struct perf_irq_row row = read_row(fds[i], timer);
		__u64 mean;

		ASSERT_GT(row.missed, 0);
		ASSERT_LT(row.missed, row.calls);
		mean = row.value / (row.calls - row.missed);
		least = mean < least ? mean : least;
		most = mean > most ? mean : most;
	}
	/* They agree, and none has the millions of instructions between two ticks. */
	EXPECT_GT(least, most / 3);
	EXPECT_LT(most, MSEC);
}

TEST_F(gen, an_nmi_nests)
{
	struct perf_event_attr sampling = event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	const __u64 calls = 2000, loops = 1000;
	__u64 quiet, value;
	int all, nmis;

	if (!counts_exactly() || nmi_irq() < 0 || !tracepoint("irq/irq_handler_entry").config)
		SKIP(return, "no exact counter, no NMIs or no tracefs");

	all = open_bound(INSTRUCTIONS, PERF_IRQ_ALL, 0, -1);
	/* The NMI flow has this tracepoint too, which tells how many did nest. */
	nmis = open_bound(tracepoint("irq/irq_handler_entry"), self->gen.irq, 0, -1);
	irqgen_raise(&self->gen, calls, loops);
	quiet = read_row(all, self->gen.irq).value;
	control(all, PERF_EVENT_IOC_RESET);

	/* A prime, so that they land all over the hooks. */
	sampling.sample_period = 50021;
	open_plain(sampling, 0, -1);
	irqgen_raise(&self->gen, calls, loops);

	value = read_row(all, self->gen.irq).value;
	EXPECT_GT(read_value(nmis), 0);
	EXPECT_EQ(calls, read_row(all, self->gen.irq).calls);
	EXPECT_EQ(0, read_row(all, nmi_irq()).calls);
	EXPECT_GE(value, quiet);
	/* KASAN stretches the hooks, where an NMI can be seen by one event and not the other. */
	if (!has_kasan())
		EXPECT_LE(value, quiet + read_value(nmis) * CALL_SLACK);
}

static void bound_device(char *name, size_t size)
{
	DIR *driver = opendir(DRIVER);
	struct dirent *entry;

	do {
		entry = readdir(driver);
		MUST(entry);
	} while (!strchr(entry->d_name, ':'));
	snprintf(name, size, "%s", entry->d_name);
	closedir(driver);
}

TEST_F(gen, the_irq_is_freed)
{
	__u32 irq = self->gen.irq;
	int fd = open_bound(best_event(), irq, 0, -1);
	__u64 elapsed = irqgen_raise(&self->gen, 5, LONG_LOOPS);
	char device[NAME_MAX + 1];

	bound_device(device, sizeof(device));
	write_text(DRIVER "/unbind", device);
	EXPECT_EQ(-1, find_irq("irqgen"));
	EXPECT_TRUE(plausible(read_value(fd), 5, elapsed));
	EXPECT_EQ(5, read_row(fd, irq).calls);

	/* The event is bound to the number, so it survives reloading a driver. */
	write_text(DRIVER "/bind", device);
	irqgen_setup(&self->gen, 0);
	ASSERT_EQ(irq, self->gen.irq);
	irqgen_move(&self->gen, 0);
	control(fd, PERF_EVENT_IOC_RESET);
	elapsed = irqgen_raise(&self->gen, 6, LONG_LOOPS);
	EXPECT_TRUE(plausible(read_value(fd), 6, elapsed));
}

/* The test runs on CPU 0, and the interrupt arrives on CPU 1. */
FIXTURE(smp) {
	struct irqgen gen;
};

FIXTURE_SETUP(smp)
{
	if (missing_irqgen() || !has_second_cpu())
		SKIP(return, "%s", missing_irqgen() ?: "one CPU");
	irqgen_open(&self->gen);
	irqgen_move(&self->gen, 1);
}

FIXTURE_TEARDOWN_PARENT(smp)
{
	write_text(CPU1_ONLINE, "1");
}

TEST_F(smp, the_irq_moves)
{
	int fds[2], cpu;
	__u64 before[2];

	for (cpu = 0; cpu < 2; cpu++) {
		fds[cpu] = open_bound(best_event(), self->gen.irq, cpu, -1);
		before[cpu] = irq_count(self->gen.irq, cpu);
	}
	irqgen_raise(&self->gen, 30, 1000);
	EXPECT_EQ(0, read_value(fds[0]));
	irqgen_move(&self->gen, 0);
	irqgen_raise(&self->gen, 50, 1000);

	for (cpu = 0; cpu < 2; cpu++) {
		struct perf_irq_row row = read_row(fds[cpu], self->gen.irq);

		EXPECT_GE(row.calls, 30);
		EXPECT_GT(row.value, 0);
		EXPECT_EQ(irq_count(self->gen.irq, cpu) - before[cpu], row.calls);
	}
}

TEST_F(smp, the_cpu_goes_offline)
{
	__u32 irq = self->gen.irq;
	int stays = open_bound(best_event(), irq, 0, -1);
	int goes = open_bound(best_event(), irq, 1, -1);
	__u64 elapsed = irqgen_raise(&self->gen, 5, LONG_LOOPS);

	write_text(CPU1_ONLINE, "0");
	EXPECT_EQ(ENODEV, open_error(CPU_CLOCK, irq, 1, PERF_FLAG_PID_IRQ));
	irqgen_raise(&self->gen, 6, 0);
	EXPECT_GE(read_row(stays, irq).calls, 6);
	EXPECT_EQ(5, read_row(goes, irq).calls);
	EXPECT_EQ(read_row(goes, irq).value, read_value(goes));
	control(goes, PERF_EVENT_IOC_RESET);
	EXPECT_EQ(0, read_value(goes));
	EXPECT_EQ(0, select_sources(goes, &irq, 1, 0));

	/* Like any CPU event, it does not come back. A new one works. */
	write_text(CPU1_ONLINE, "1");
	control(goes, PERF_EVENT_IOC_ENABLE);
	irqgen_move(&self->gen, 1);
	stays = open_bound(best_event(), irq, 1, -1);
	elapsed = irqgen_raise(&self->gen, 7, LONG_LOOPS);
	EXPECT_EQ(0, read_row(goes, irq).calls);
	EXPECT_TRUE(plausible(read_value(stays), 7, elapsed));
}

/* Closing it would leave the sibling with a leader that has been freed. */
TEST_F(smp, a_leader_that_lost_its_cpu_takes_no_sibling)
{
	int leader = open_plain(CPU_CLOCK, 1, -1);

	write_text(CPU1_ONLINE, "0");
	write_text(CPU1_ONLINE, "1");
	EXPECT_EQ(-ENODEV, try_open(CPU_CLOCK, -1, 1, leader, 0));
	EXPECT_EQ(-ENODEV, try_open(CPU_CLOCK, self->gen.irq, 1, leader, PERF_FLAG_PID_IRQ));
}

TEST_F_TIMEOUT(smp, everything_at_once_in_a_storm, 300)
{
	static const unsigned long requests[] = {
		PERF_EVENT_IOC_RESET, PERF_EVENT_IOC_DISABLE, PERF_EVENT_IOC_ENABLE
	};
	struct perf_event_attr attr = tracepoint("irq/irq_handler_entry");
	struct { __u64 nr, first, second; } group;
	const __u64 calls = 3000;
	__u32 irq = self->gen.irq;
	int steady, victim, status;
	__u64 last = 0;

	if (!attr.config)
		SKIP(return, "tracefs is not mounted");

	/* Each call hits the tracepoint once, for the nested IRQ. */
	irqgen_setup(&self->gen, IRQGEN_NESTED | IRQGEN_SHARED);
	attr.read_format = PERF_FORMAT_GROUP;
	steady = open_bound(attr, irq, 1, -1);
	open_bound(attr, irq, 1, steady);
	victim = open_bound(best_event(), irq, 1, -1);

	if (!fork()) {
		run_on(1);
		irqgen_raise(&self->gen, calls, LONG_LOOPS);
		_exit(0);
	}
	srand(1);
	do {
		ASSERT_EQ(sizeof(group), read(steady, &group, sizeof(group)));
		ASSERT_EQ(group.first, group.second);
		ASSERT_GE(group.first, last);
		last = group.first;

		control(victim, requests[rand() % ARRAY_SIZE(requests)]);
		/* A difference taken across a reset would be negative. */
		ASSERT_LT(read_value(victim), 1ULL << 40);
		if (rand() % 4 == 0)
			ASSERT_EQ(0, select_sources(victim, &irq, 1, 0));
		if (rand() % 4 == 0) {
			close(victim);
			victim = open_bound(best_event(), rand() % 2 ? irq : PERF_IRQ_ALL, 1, -1);
		}
	} while (!waitpid(-1, &status, WNOHANG));

	EXPECT_EQ(0, status);
	EXPECT_EQ(calls, read_row(steady, irq).calls);
	EXPECT_EQ(calls, read_row(steady, irq).value);
}

/*
 * On arm64 the IPI by which perf reaches another CPU is an ordinary IRQ. So
 * whatever is done to an event on CPU 1 happens inside a handler, between the
 * two tracepoints that bracket each function that the IPI calls.
 */
FIXTURE(ipi) {
	__u32 irq;
	struct perf_event_attr before, after;
};

FIXTURE_SETUP(ipi)
{
	self->before = tracepoint("csd/csd_function_entry");
	self->after = tracepoint("csd/csd_function_exit");
	if (missing_feature())
		SKIP(return, "%s", missing_feature());
	if (!has_second_cpu() || find_irq("IPI") < 0 || !self->before.config)
		SKIP(return, "one CPU, IPIs that are no IRQs, or no tracefs");

	/* The first is for rescheduling. */
	self->irq = find_irq("IPI") + 1;
	run_on(0);
}

FIXTURE_TEARDOWN(ipi)
{
}

static int compare_u64(const void *a, const void *b)
{
	return (*(const __u64 *)a > *(const __u64 *)b) - (*(const __u64 *)a < *(const __u64 *)b);
}

/*
 * What an event shows after it is enabled, gets @request unless that is 0, and
 * is disabled. Now and then somebody else's function adds to that, or a CPU
 * that leaves the idle loop calls ours before the IPI arrives. So take the
 * median of some tries.
 */
static __u64 count_around(struct perf_event_attr attr, __u32 irq, unsigned long request)
{
	__u64 values[11];
	int fd, i;

	attr.disabled = 1;
	fd = open_bound(attr, irq, 1, -1);
	for (i = 0; i < ARRAY_SIZE(values); i++) {
		control(fd, PERF_EVENT_IOC_RESET);
		usleep(1000);
		control(fd, PERF_EVENT_IOC_ENABLE);
		usleep(1000);
		if (request == PERF_EVENT_IOC_IRQ_SELECT)
			MUST(!select_sources(fd, &irq, 1, 0));
		else if (request)
			control(fd, request);
		usleep(1000);
		control(fd, PERF_EVENT_IOC_DISABLE);

		/* Nothing may trickle in when the handler returns. */
		values[i] = read_value(fd);
		usleep(1000);
		MUST(values[i] == read_value(fd) && values[i] == read_row(fd, irq).value);
	}
	close(fd);
	qsort(values, ARRAY_SIZE(values), sizeof(*values), compare_u64);
	return values[ARRAY_SIZE(values) / 2];
}

TEST_F(ipi, enabled_and_disabled_inside_the_handler)
{
	/* The call that enables is not counted. The call that disables is, up to there. */
	EXPECT_EQ(1, count_around(self->before, self->irq, 0));
	EXPECT_EQ(0, count_around(self->after, self->irq, 0));
}

TEST_F(ipi, reset_inside_the_handler)
{
	/* Of the call that resets, only the rest is counted. */
	EXPECT_EQ(1, count_around(self->before, self->irq, PERF_EVENT_IOC_RESET));
	EXPECT_EQ(1, count_around(self->after, self->irq, PERF_EVENT_IOC_RESET));
}

TEST_F(ipi, selected_inside_the_handler)
{
	EXPECT_EQ(1, count_around(self->before, self->irq, PERF_EVENT_IOC_IRQ_SELECT));
	EXPECT_EQ(0, count_around(self->after, self->irq, PERF_EVENT_IOC_IRQ_SELECT));
}

TEST_F(ipi, read_inside_the_handler)
{
	int fd = open_bound(best_event(), self->irq, 1, -1);
	int unbound = open_plain(CPU_CLOCK, 1, -1);
	__u64 value, last = read_value(fd);
	int i;

	for (i = 0; i < 20; i++) {
		usleep(10000);
		value = read_value(fd);
		EXPECT_GT(value, last);
		last = value;
	}
	EXPECT_LT(last, read_value(unbound) / 10);
	EXPECT_GE(read_row(fd, self->irq).calls, 20);
}

/*
 * The functions are no measure here: one IPI can call several, and the idle
 * loop calls some with no IPI. These two tracepoints fire once per interrupt
 * and before any function, the first inside the handler and the second outside.
 */
TEST_F(ipi, closed_inside_the_handler)
{
	struct perf_event_attr attr = tracepoint("ipi/ipi_entry");
	struct { __u64 nr, bound, unbound; } group;
	int leader, member, i;
	char filter[32];

	attr.disabled = 1;
	attr.read_format = PERF_FORMAT_GROUP;
	leader = open_bound(attr, self->irq, 1, -1);
	member = open_plain(tracepoint("irq/irq_handler_entry"), 1, leader);
	snprintf(filter, sizeof(filter), "irq == %u", self->irq);
	ASSERT_EQ(0, ioctl(member, PERF_EVENT_IOC_SET_FILTER, filter));
	control(leader, PERF_EVENT_IOC_ENABLE);
	for (i = 0; i < 100; i++) {
		int first = open_bound(best_event(), self->irq, 1, -1);
		int second = open_bound(best_event(), PERF_IRQ_ALL, 1, first);

		close(first);
		close(second);
	}
	control(leader, PERF_EVENT_IOC_DISABLE);

	/* Their neighbour on the CPU's list missed nothing. */
	ASSERT_EQ(sizeof(group), read(leader, &group, sizeof(group)));
	EXPECT_GE(group.bound, 200);
	EXPECT_EQ(group.unbound, group.bound);
	EXPECT_EQ(group.unbound, read_row(leader, self->irq).calls);
}

TEST_HARNESS_MAIN
