// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events: the counts match the loops that irqgen's handlers run.
 */
#define _GNU_SOURCE

#include "irq_helpers.h"

#define COUNT	100

/* What a run adds to the row of @source. */
static __s64 cost(struct irqgen *gen, int fd, __u32 source, struct irqgen_raise raise)
{
	raise.count = COUNT;
	/* The first call takes other paths, on a debug kernel. */
	irqgen_run(gen, raise);
	control(fd, PERF_EVENT_IOC_RESET);
	irqgen_run(gen, raise);
	return read_row(fd, source).value;
}

/* What @more costs beyond a thousand turns of each loop. */
static __s64 slope(struct irqgen *gen, int fd, __u32 source, struct irqgen_raise more)
{
	struct irqgen_raise base = { .loops = 1000, .shared_loops = 1000, .nested_loops = 1000 };

	more.loops += base.loops;
	more.shared_loops += base.shared_loops;
	more.nested_loops += base.nested_loops;
	return cost(gen, fd, source, more) - cost(gen, fd, source, base);
}

#define SLOPE(fd, source, ...) slope(&self->gen, fd, source, (struct irqgen_raise) { __VA_ARGS__ })

TEST_F(gen, nothing_counts_outside_the_handler)
{
	int best = open_bound(best_event(), self->gen.irq, 0, -1);
	int clock = open_bound(CPU_CLOCK, self->gen.irq, 0, -1);

	spin_ms(20);
	usleep(20000);
	EXPECT_EQ(0, read_value(best));
	EXPECT_EQ(0, read_value(clock));
	EXPECT_EQ(0, read_row(best, PERF_IRQ_ALL).calls);
}

TEST_F(gen, counts_the_handler)
{
	int fd = open_bound(best_event(), self->gen.irq, 0, -1);
	__u64 elapsed = irqgen_raise(&self->gen, COUNT, LONG_LOOPS);
	struct perf_irq_row row = read_row(fd, self->gen.irq);

	EXPECT_EQ(COUNT, row.calls);
	EXPECT_EQ(0, row.missed);
	EXPECT_TRUE(plausible(row.value, COUNT, elapsed));
	spin_ms(20);
	EXPECT_EQ(row.value, read_value(fd));
}

/* On a PMU with no interrupt, only a read brings a 32-bit counter's event up to date. */
TEST_F(gen, a_counter_that_wraps_inside_a_call)
{
	const __u32 loops = 10 * MSEC;
	__u64 wrap;
	int fd;

	if (!counts_exactly())
		SKIP(return, "no exact counter");

	/* There a cycle takes a nanosecond, also while the CPU is idle. */
	wrap = now_ns() + (1ULL << 32);
	fd = open_bound(event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES), self->gen.irq,
			0, -1);
	usleep((wrap - loops - now_ns()) / 1000);
	irqgen_raise(&self->gen, 1, loops);

	EXPECT_GT(now_ns(), wrap);
	EXPECT_GE(read_value(fd), 2 * loops);
	EXPECT_LT(read_value(fd), 2 * loops + CALL_SLACK);
}

TEST_F(gen, both_clocks_count)
{
	int config;

	for (config = PERF_COUNT_SW_CPU_CLOCK; config <= PERF_COUNT_SW_TASK_CLOCK; config++) {
		int fd = open_bound(event_attr(PERF_TYPE_SOFTWARE, config), self->gen.irq, 0, -1);
		__u64 elapsed = irqgen_raise(&self->gen, 10, LONG_LOOPS);

		spin_ms(20);
		EXPECT_GE(read_value(fd), 10 * LONG_LOOPS / 10);
		EXPECT_LE(read_value(fd), elapsed * 11 / 10);
		close(fd);
	}
}

TEST_F(gen, the_slope_is_exact)
{
	struct perf_event_attr attrs[] = {
		INSTRUCTIONS, INSTRUCTIONS, event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)
	};
	int i;

	if (!counts_exactly())
		SKIP(return, "no exact counter");

	/* On arm64 this asks for 64 bits, which are read the way that every PMU offers. */
	attrs[1].config1 = 1;
	for (i = 0; i < ARRAY_SIZE(attrs); i++) {
		int fd = open_bound(attrs[i], self->gen.irq, 0, -1);

		EXPECT_EQ(COUNT * 2 * 1000, SLOPE(fd, self->gen.irq, .loops = 1000));
		close(fd);
	}
}

TEST_F_TIMEOUT(gen, the_hardware_counter_may_wrap, 300)
{
	/* Just over 2^32 instructions. */
	const __u64 calls = 43, loops = 50000000;
	__u64 value;
	int fd;

	if (!counts_exactly())
		SKIP(return, "no exact counter");

	fd = open_bound(INSTRUCTIONS, self->gen.irq, 0, -1);
	irqgen_raise(&self->gen, calls, loops);
	value = read_value(fd);
	EXPECT_GE(value, calls * loops * 2);
	EXPECT_LE(value, calls * (loops * 2 + CALL_SLACK));
}

TEST_F(gen, a_group_is_read_together)
{
	struct perf_event_attr attr = best_event();
	struct { __u64 nr, leader, member, unbound; } group;
	int leader, member;
	__u64 elapsed;

	attr.read_format = PERF_FORMAT_GROUP;
	attr.disabled = 1;
	leader = open_bound(attr, self->gen.irq, 0, -1);
	member = open_bound(best_event(), self->gen.irq, 0, leader);
	open_plain(best_event(), 0, leader);

	/* The members wait for their leader. */
	irqgen_raise(&self->gen, 7, LONG_LOOPS);
	control(leader, PERF_EVENT_IOC_ENABLE);
	elapsed = irqgen_raise(&self->gen, COUNT, LONG_LOOPS);
	spin_ms(20);

	ASSERT_EQ(sizeof(group), read(leader, &group, sizeof(group)));
	EXPECT_TRUE(plausible(group.leader, COUNT, elapsed));
	EXPECT_TRUE(plausible(group.member, COUNT, elapsed));
	EXPECT_GT(group.unbound, group.leader + 10 * MSEC);
	EXPECT_EQ(COUNT, read_row(member, self->gen.irq).calls);
	EXPECT_EQ(group.member, read_row(member, self->gen.irq).value);
}

TEST_F(gen, a_set_has_a_row_for_each_irq)
{
	struct perf_event_attr attr = best_event();
	struct { __u64 value, enabled, running; } total;
	struct perf_irq_row rows[MAX_ROWS];
	__u32 set[3];
	int fd;

	irqgen_setup(&self->gen, IRQGEN_NESTED);
	set[0] = self->gen.irq;
	set[1] = self->gen.setup.nested_irq;
	set[2] = self->gen.irq;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	fd = open_bound(attr, PERF_IRQ_ALL, 0, -1);

	/* Selecting starts afresh, and the timer is no longer in. */
	irqgen_raise(&self->gen, 7, 0);
	ASSERT_EQ(0, select_sources(fd, set, ARRAY_SIZE(set), 0));
	irqgen_raise(&self->gen, COUNT, 1000);
	spin_ms(20);

	ASSERT_EQ(2, read_rows(fd, rows));
	EXPECT_EQ(set[0], rows[0].source);
	EXPECT_EQ(set[1], rows[1].source);
	EXPECT_EQ(COUNT, rows[0].calls);
	EXPECT_EQ(COUNT, rows[1].calls);
	ASSERT_EQ(sizeof(total), read(fd, &total, sizeof(total)));
	EXPECT_EQ(rows[0].value + rows[1].value, total.value);
	EXPECT_EQ(total.enabled, total.running);
}

TEST_F(gen, all_agrees_with_the_irq_core)
{
	struct perf_irq_row rows[MAX_ROWS];
	struct perf_event_attr attr = best_event();
	__u64 outer[256], inner[256];
	int fd, irq;

	attr.disabled = 1;
	fd = open_bound(attr, PERF_IRQ_ALL, 0, -1);
	/* This IRQ is younger than the event. */
	irqgen_setup(&self->gen, IRQGEN_NESTED);

	/* The timer does not wait for us, so bracket the run from both sides. */
	for (irq = 0; irq < ARRAY_SIZE(outer); irq++)
		outer[irq] = -irq_count(irq, 0);
	control(fd, PERF_EVENT_IOC_ENABLE);
	for (irq = 0; irq < ARRAY_SIZE(inner); irq++)
		inner[irq] = -irq_count(irq, 0);
	irqgen_raise(&self->gen, COUNT, LONG_LOOPS);
	for (irq = 0; irq < ARRAY_SIZE(inner); irq++)
		inner[irq] += irq_count(irq, 0);
	control(fd, PERF_EVENT_IOC_DISABLE);

	for (irq = 0; irq < ARRAY_SIZE(outer); irq++) {
		outer[irq] += irq_count(irq, 0);
		if (irq != nmi_irq())
			EXPECT_GE(read_row(fd, irq).calls, inner[irq]);
		EXPECT_LE(read_row(fd, irq).calls, outer[irq]);
	}
	EXPECT_GE(read_rows(fd, rows), 2);
	EXPECT_EQ(COUNT, read_row(fd, self->gen.setup.nested_irq).calls);
	EXPECT_EQ(read_row(fd, PERF_IRQ_ALL).value, read_value(fd));
}

TEST_F(gen, a_full_table_loses_no_count)
{
	int fd = open_bound(best_event(), self->gen.irq, 0, -1);
	struct irqgen_raise raise = { .count = COUNT, .nested_loops = LONG_LOOPS };
	__u32 set[2];
	__u64 elapsed;

	irqgen_setup(&self->gen, IRQGEN_NESTED);
	set[0] = self->gen.irq;
	set[1] = self->gen.setup.nested_irq;
	ASSERT_EQ(0, select_sources(fd, set, 2, 1));
	elapsed = irqgen_run(&self->gen, raise);

	EXPECT_EQ(COUNT, read_row(fd, set[0]).calls);
	EXPECT_EQ(0, read_row(fd, set[1]).calls);
	EXPECT_EQ(COUNT, read_row(fd, PERF_IRQ_OTHER).calls);
	EXPECT_TRUE(plausible(read_row(fd, PERF_IRQ_OTHER).value, COUNT, elapsed));
	EXPECT_EQ(read_row(fd, PERF_IRQ_ALL).value, read_value(fd));
}

TEST_F(gen, a_shared_line_counts_every_handler_and_one_call)
{
	int fd = open_bound(best_event(), self->gen.irq, 0, -1);
	struct irqgen_raise raise = { .count = COUNT, .shared_loops = LONG_LOOPS };
	__u64 elapsed;

	irqgen_setup(&self->gen, IRQGEN_SHARED);
	elapsed = irqgen_run(&self->gen, raise);
	EXPECT_EQ(COUNT, read_row(fd, self->gen.irq).calls);
	EXPECT_TRUE(plausible(read_value(fd), COUNT, elapsed));
	if (counts_exactly())
		EXPECT_EQ(COUNT * 2 * 3, SLOPE(fd, self->gen.irq, .loops = 1, .shared_loops = 2));
}

TEST_F(gen, a_nested_handler_is_charged_to_itself_alone)
{
	/* The outer handler includes the inner IRQ's flow, whose entropy pool varies a little. */
	const __s64 own = COUNT * 2 * 1000, noise = own / 20;
	__u32 outer = self->gen.irq, inner;
	int one, all;

	if (!counts_exactly())
		SKIP(return, "no exact counter");

	irqgen_setup(&self->gen, IRQGEN_NESTED);
	inner = self->gen.setup.nested_irq;
	one = open_bound(INSTRUCTIONS, outer, 0, -1);
	EXPECT_LT(llabs(SLOPE(one, outer, .loops = 1000, .nested_loops = 5000) - own), noise);
	close(one);

	all = open_bound(INSTRUCTIONS, PERF_IRQ_ALL, 0, -1);
	EXPECT_LT(llabs(SLOPE(all, outer, .loops = 1000, .nested_loops = 5000) - own), noise);
	EXPECT_EQ(COUNT * 2 * 5000, SLOPE(all, inner, .loops = 1000, .nested_loops = 5000));
	EXPECT_EQ(COUNT, read_row(all, outer).calls);
}

TEST_F(gen, a_tracepoint_counts_its_hits_in_the_handler)
{
	int fd;

	if (!tracepoint("irq/irq_handler_entry").config)
		SKIP(return, "tracefs is not mounted");

	/* The handler's own entry comes before it; the nested one's lies inside. */
	fd = open_bound(tracepoint("irq/irq_handler_entry"), self->gen.irq, 0, -1);
	irqgen_raise(&self->gen, 7, 0);
	irqgen_setup(&self->gen, IRQGEN_NESTED);
	irqgen_raise(&self->gen, COUNT, 0);
	EXPECT_EQ(COUNT, read_value(fd));
}

TEST_HARNESS_MAIN
