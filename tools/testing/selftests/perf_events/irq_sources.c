// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events: softirqs, threaded handlers, vectors, and each handler's detail.
 */
#include "irq_helpers.h"

#define TASKLET		PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, 6)
#define THREAD(irq)	PERF_IRQ_SOURCE(PERF_IRQ_KIND_THREAD, irq)
#define VECTOR(name)	PERF_IRQ_SOURCE(PERF_IRQ_KIND_VECTOR, PERF_IRQ_VECTOR_##name)
#define BOTH		(IRQGEN_SOFTIRQ | IRQGEN_THREAD)
#define CALLS		10

static bool has_threadirqs(void)
{
	return strstr(read_line("/proc/cmdline"), "threadirqs");
}

/* For every kind of source. */
static int open_detail(struct perf_event_attr attr, int cpu, __u32 max_rows)
{
	__u32 kind, sources[PERF_IRQ_KIND_VECTOR + 1];
	struct perf_irq_select select = {
		.size		= sizeof(select),
		.flags		= PERF_IRQ_SELECT_DETAIL,
		.nr_sources	= ARRAY_SIZE(sources),
		.max_rows	= max_rows,
		.sources	= (uintptr_t)sources,
	};
	int fd = open_bound(attr, PERF_IRQ_ALL, cpu, -1);

	for (kind = 0; kind < ARRAY_SIZE(sources); kind++)
		sources[kind] = PERF_IRQ_SOURCE(kind, PERF_IRQ_ANY);
	MUST(!ioctl(fd, PERF_EVENT_IOC_IRQ_SELECT, &select));
	return fd;
}

/* Zeroes if that handler has no row. */
static struct perf_irq_detail read_detail(int fd, __u32 source, __u32 handler, __u32 flags)
{
	static struct perf_irq_detail rows[MAX_ROWS];
	struct perf_irq_read request = {
		.size		= sizeof(request),
		.flags		= flags,
		.nr_rows	= MAX_ROWS,
		.row_size	= sizeof(*rows),
		.rows		= (uintptr_t)rows,
	};
	__u32 i;

	MUST(!ioctl(fd, PERF_EVENT_IOC_IRQ_READ, &request));
	for (i = 0; i < request.nr_rows; i++) {
		if (rows[i].row.source == source && rows[i].handler == handler)
			return rows[i];
	}
	return (struct perf_irq_detail) { };
}

static __u64 histogram_calls(struct perf_irq_detail detail)
{
	__u64 sum = 0;
	int i;

	for (i = 0; i < PERF_IRQ_BUCKETS; i++)
		sum += detail.buckets[i];
	return sum;
}

static int bucket_of(__u64 value)
{
	return 64 - __builtin_clzll(value);
}

/* The counts of single runs. Some are longer by the way into the timer's interrupt. */
struct counts {
	__u64 of[25];
};

static struct counts count(struct irqgen *gen, __u32 source, struct irqgen_raise raise)
{
	int fd = open_bound(INSTRUCTIONS, source, 0, -1);
	struct counts counts;
	size_t run;

	raise.count = 1;
	for (run = 0; run < ARRAY_SIZE(counts.of); run++) {
		control(fd, PERF_EVENT_IOC_RESET);
		irqgen_run(gen, raise);
		MUST(read_row(fd, source).calls >= 1);
		counts.of[run] = read_value(fd);
	}
	close(fd);
	return counts;
}

/* Do two of the runs differ by @more, give or take @slack? */
static bool differ_by(struct counts before, struct counts after, __u64 more, int slack)
{
	size_t i, j;

	for (i = 0; i < ARRAY_SIZE(before.of); i++) {
		for (j = 0; j < ARRAY_SIZE(after.of); j++) {
			if (llabs((long long)(after.of[j] - before.of[i] - more)) <= slack)
				return true;
		}
	}
	return false;
}

static void outrank_irq_threads(void)
{
	MUST(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param) { .sched_priority = 90 }));
}

/* What a part is charged for beside its loop, and what is not always as long. */
static int slack_for(__u32 parts)
{
	/* It asks for that through the scheduler. */
	if (parts & IRQGEN_PREEMPT)
		return 10000;
	/* The way into an interrupt. With threadirqs, irqgen polls for its softirq on a timer. */
	if ((parts & IRQGEN_INTERRUPT) || has_threadirqs())
		return 1000;
	return 0;
}

/* Each part counts its own loop exactly, and nothing of the others'. */
static void check_slopes(struct __test_metadata *_metadata, struct irqgen *gen, __u32 parts)
{
	struct irqgen_raise base = { .loops = 2000, .softirq_loops = 2000, .thread_loops = 2000 };
	__u32 part, sources[] = { TASKLET, THREAD(gen->irq) };
	int slack = slack_for(parts);

	for (part = 0; part < 2; part++) {
		struct irqgen_raise own, others;
		struct counts before;

		base.parts = parts | (part ? IRQGEN_THREAD : IRQGEN_SOFTIRQ);
		own = base;
		*(part ? &own.thread_loops : &own.softirq_loops) += 30000;
		others = base;
		others.loops += 50000;

		before = count(gen, sources[part], base);
		EXPECT_GT(before.of[0], 2 * 2000);
		EXPECT_TRUE(differ_by(before, count(gen, sources[part], own), 2 * 30000, slack));
		EXPECT_TRUE(differ_by(before, count(gen, sources[part], others), 0, slack));
	}
}

TEST_F(gen, each_part_has_an_exact_slope)
{
	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");
	check_slopes(_metadata, &self->gen, 0);
}

TEST_F(gen, an_interrupt_inside_a_part_is_left_out)
{
	struct irqgen_raise raise = { .parts = IRQGEN_SOFTIRQ | IRQGEN_INTERRUPT, .loops = 2000 };
	struct counts before;

	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");
	check_slopes(_metadata, &self->gen, IRQGEN_INTERRUPT);

	/* The IRQ has both of its calls. */
	before = count(&self->gen, self->gen.irq, raise);
	raise.loops += 1000;
	EXPECT_TRUE(differ_by(before, count(&self->gen, self->gen.irq, raise), 2 * 2 * 1000, 0));
}

TEST_F(gen, a_task_that_preempts_a_part_is_left_out)
{
	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");
	outrank_irq_threads();
	check_slopes(_metadata, &self->gen, IRQGEN_PREEMPT);
}

TEST_F(gen, a_disturbed_call_is_one_call)
{
	struct irqgen_raise raise = {
		.count		= CALLS,
		.loops		= 4 * LONG_LOOPS,
		.softirq_loops	= LONG_LOOPS,
		.thread_loops	= LONG_LOOPS,
	};
	__u32 part, sources[] = { TASKLET, THREAD(self->gen.irq) };

	outrank_irq_threads();
	for (part = 0; part < 2; part++) {
		int fd = open_detail(best_event(), 0, 0);
		struct perf_irq_detail detail;
		__u64 elapsed;

		raise.parts = (part ? IRQGEN_THREAD : IRQGEN_SOFTIRQ) | IRQGEN_INTERRUPT |
			      IRQGEN_PREEMPT;
		elapsed = irqgen_run(&self->gen, raise);
		/* This task may have preempted the end of the last call. */
		usleep(20000);
		detail = read_detail(fd, sources[part], 0, 0);
		EXPECT_EQ(detail.row.calls, CALLS);
		EXPECT_EQ(histogram_calls(detail), CALLS);
		EXPECT_GE(detail.max * CALLS, detail.row.value);
		EXPECT_LT(detail.row.value, elapsed / 2);
		/* Less than any one of the disturbances. */
		if (counts_exactly())
			EXPECT_LT(detail.max, 2 * raise.loops);
		EXPECT_EQ(read_detail(fd, self->gen.irq, 0, 0).row.calls, 2 * CALLS);
		close(fd);
	}
}

TEST_F(gen, a_call_follows_its_thread_to_another_cpu)
{
	struct irqgen_raise raise = {
		.count		= 1,
		.parts		= IRQGEN_THREAD | IRQGEN_MIGRATE,
		.thread_loops	= 10 * LONG_LOOPS,
	};
	struct perf_irq_detail on[2];
	int fds[2], cpu;

	if (!has_second_cpu())
		SKIP(return, "one CPU");

	for (cpu = 0; cpu < 2; cpu++)
		fds[cpu] = open_detail(best_event(), cpu, 0);
	/* The thread takes a new affinity when it is next woken. */
	irqgen_run(&self->gen, (struct irqgen_raise) { .count = 1, .parts = IRQGEN_THREAD });
	for (cpu = 0; cpu < 2; cpu++)
		control(fds[cpu], PERF_EVENT_IOC_RESET);
	irqgen_run(&self->gen, raise);
	for (cpu = 0; cpu < 2; cpu++)
		on[cpu] = read_detail(fds[cpu], THREAD(self->gen.irq), 0, 0);

	/* It began on one and ended on the other, which knows the whole. */
	EXPECT_EQ(on[0].row.calls, 1);
	EXPECT_EQ(on[1].row.calls, 0);
	EXPECT_EQ(histogram_calls(on[0]), 0);
	EXPECT_EQ(histogram_calls(on[1]), 1);
	EXPECT_GT(on[0].row.value, LONG_LOOPS / 2);
	EXPECT_GT(on[1].row.value, LONG_LOOPS / 2);
	EXPECT_EQ(on[1].max, on[0].row.value + on[1].row.value);
}

TEST_F(gen, a_forced_thread_has_the_handler_s_work)
{
	bool forced = has_threadirqs() ||
		      strstr(read_line("/proc/sys/kernel/version"), "PREEMPT_RT");
	int fd = open_detail(best_event(), 0, 0);
	struct perf_irq_detail hard, thread;
	__u64 elapsed;

	irqgen_setup(&self->gen, IRQGEN_NESTED | IRQGEN_FORCEABLE);
	elapsed = irqgen_run(&self->gen,
			     (struct irqgen_raise) { .count = CALLS, .nested_loops = LONG_LOOPS });
	hard = read_detail(fd, self->gen.setup.nested_irq, 0, 0);
	thread = read_detail(fd, THREAD(self->gen.setup.nested_irq), 0, 0);
	EXPECT_EQ(hard.row.calls, CALLS);
	if (!has_second_cpu())
		EXPECT_EQ(thread.row.calls, forced ? CALLS : 0);
	if (!forced || !has_second_cpu())
		EXPECT_TRUE(plausible((forced ? thread : hard).row.value, CALLS, elapsed));
}

TEST_F(gen, a_nested_thread_is_left_out_of_its_caller)
{
	struct irqgen_raise raise = {
		.count		= CALLS,
		.parts		= IRQGEN_THREAD,
		.nested_loops	= LONG_LOOPS,
	};
	int fd = open_detail(best_event(), 0, 0);
	struct perf_irq_detail inner, outer;
	__u64 elapsed;

	irqgen_setup(&self->gen, IRQGEN_HANDLERLESS | IRQGEN_INNER_THREAD);
	elapsed = irqgen_run(&self->gen, raise);
	inner = read_detail(fd, THREAD(self->gen.setup.thread_irq), 0, 0);
	outer = read_detail(fd, THREAD(self->gen.irq), 0, 0);
	EXPECT_EQ(inner.row.calls, CALLS);
	EXPECT_STREQ(inner.name, "irqgen-inner");
	EXPECT_TRUE(plausible(inner.row.value, CALLS, elapsed));
	EXPECT_EQ(outer.row.calls, CALLS);
	if (counts_exactly())
		EXPECT_LT(outer.row.value, inner.row.value / 2);
}

TEST_F(gen, each_handler_of_a_shared_line_has_a_row)
{
	struct irqgen_raise raise = { .count = CALLS, .shared_loops = LONG_LOOPS };
	int fd = open_detail(best_event(), 0, 0);
	struct perf_irq_detail first, second;
	__u64 elapsed;

	irqgen_setup(&self->gen, IRQGEN_SHARED);
	elapsed = irqgen_run(&self->gen, raise);
	first = read_detail(fd, self->gen.irq, 0, 0);
	second = read_detail(fd, self->gen.irq, 1, 0);
	EXPECT_STREQ(first.name, "irqgen");
	EXPECT_STREQ(second.name, "irqgen-shared");
	EXPECT_EQ(first.row.calls, CALLS);
	EXPECT_EQ(first.claimed, CALLS);
	EXPECT_EQ(second.row.calls, CALLS);
	EXPECT_EQ(second.claimed, 0);
	EXPECT_TRUE(plausible(second.row.value, CALLS, elapsed));
}

TEST_F(gen, one_slow_call_shows_in_the_maximum_and_the_histogram)
{
	int fd = open_detail(best_event(), 0, 0);
	struct perf_irq_detail detail;

	irqgen_raise(&self->gen, 99, 3000);
	irqgen_raise(&self->gen, 1, 30 * LONG_LOOPS);
	detail = read_detail(fd, self->gen.irq, 0, PERF_IRQ_READ_RESET_MAX);
	EXPECT_EQ(histogram_calls(detail), 100);
	EXPECT_GE(detail.buckets[bucket_of(detail.max)], 1);
	if (counts_exactly() && !has_kasan()) {
		EXPECT_EQ(detail.buckets[bucket_of(6000)], 99);
		EXPECT_EQ(detail.max / 1000, 60 * LONG_LOOPS / 1000);
	}

	detail = read_detail(fd, self->gen.irq, 0, 0);
	EXPECT_EQ(detail.max, 0);
	EXPECT_EQ(histogram_calls(detail), 100);
	control(fd, PERF_EVENT_IOC_RESET);
	detail = read_detail(fd, self->gen.irq, 0, 0);
	EXPECT_EQ(histogram_calls(detail) + detail.claimed + detail.row.calls, 0);
}

TEST_F(gen, a_softirq_waits_for_the_rest_of_its_interrupt)
{
	struct irqgen_raise raise = {
		.count		= CALLS,
		.parts		= IRQGEN_SOFTIRQ,
		.shared_loops	= 10 * LONG_LOOPS,
	};
	int fd = open_detail(CPU_CLOCK, 0, 0);
	struct perf_irq_detail softirq;
	__u64 elapsed;

	/* The first handler raises it, and then the second one runs. */
	irqgen_setup(&self->gen, IRQGEN_SHARED);
	elapsed = irqgen_run(&self->gen, raise);
	softirq = read_detail(fd, TASKLET, 0, 0);
	EXPECT_EQ(softirq.waits, CALLS);
	EXPECT_GT(softirq.wait_ns, read_detail(fd, self->gen.irq, 1, 0).row.value);
	EXPECT_LT(softirq.wait_ns, elapsed);
	EXPECT_GE(softirq.max_wait_ns * CALLS, softirq.wait_ns);
}

static __u64 proc_count(const char *path, const char *label)
{
	char line[512], name[32];
	FILE *file = fopen(path, "r");
	__u64 count = -1, first;

	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, " %31[^:]: %llu", name, &first) == 2 && !strcmp(name, label))
			count = first;
	}
	fclose(file);
	return count;
}

static void check_calls(struct __test_metadata *_metadata, __u32 source, const char *path,
			const char *label, void (*work)(void))
{
	/* Keeps the hooks on, so that opening the other event sends no IPIs. */
	int keep = open_bound(CPU_CLOCK, source, 0, -1), fd;
	__u64 outer = proc_count(path, label), inner;
	struct perf_irq_row row;

	fd = open_bound(CPU_CLOCK, source, 0, -1);
	inner = proc_count(path, label);
	work();
	inner = proc_count(path, label) - inner;
	row = read_row(fd, PERF_IRQ_ALL);
	outer = proc_count(path, label) - outer;

	EXPECT_GE(inner, 10);
	EXPECT_GE(row.calls, inner);
	EXPECT_LE(row.calls, outer);
	EXPECT_GT(row.value, 0);
	close(keep);
}

static void be_busy(void)
{
	spin_ms(300);
}

static void call_from_another_cpu(void)
{
	int fd = open_plain(CPU_CLOCK, 0, -1), i, pid = fork();

	if (!pid) {
		run_on(1);
		for (i = 0; i < 30; i++)
			control(fd, i % 2 ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
		_exit(0);
	}
	/* An idle CPU can be called without an interrupt. */
	while (!waitpid(pid, NULL, WNOHANG))
		;
}

TEST_F(gen, softirqs_agree_with_proc)
{
	struct irqgen *gen = &self->gen;
	__u64 before = proc_count("/proc/softirqs", "TASKLET");
	int fd = open_bound(CPU_CLOCK, TASKLET, 0, -1);

	irqgen_run(gen, (struct irqgen_raise) { .count = 200, .parts = BOTH });
	EXPECT_EQ(read_row(fd, PERF_IRQ_ALL).calls, 200);
	EXPECT_EQ(proc_count("/proc/softirqs", "TASKLET") - before, 200);
}

TEST_F(gen, vectors_agree_with_proc)
{
	if (proc_count("/proc/interrupts", "LOC") == -1) {
		EXPECT_EQ(bind_error(CPU_CLOCK, VECTOR(TIMER)), ESRCH);
		return;
	}
	check_calls(_metadata, VECTOR(TIMER), "/proc/interrupts", "LOC", be_busy);
	if (has_second_cpu())
		check_calls(_metadata, VECTOR(CALL), "/proc/interrupts", "CAL",
			    call_from_another_cpu);
}

TEST_F(gen, all_still_means_hard_irqs)
{
	int wide = open_detail(CPU_CLOCK, 0, 0), fd = open_bound(CPU_CLOCK, PERF_IRQ_ALL, 0, -1);
	struct perf_irq_row rows[MAX_ROWS];
	__u32 i, nr;

	irqgen_run(&self->gen, (struct irqgen_raise) { .count = CALLS, .parts = BOTH });
	nr = read_rows(fd, rows);
	EXPECT_GE(nr, 1);
	for (i = 0; i < nr; i++)
		EXPECT_EQ(rows[i].source >> PERF_IRQ_KIND_SHIFT, PERF_IRQ_KIND_HARD);
	EXPECT_EQ(read_row(wide, TASKLET).calls, CALLS);

	EXPECT_EQ(bind_error(CPU_CLOCK, PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, 32)), ESRCH);
	EXPECT_EQ(bind_error(CPU_CLOCK, THREAD(1000000)), ESRCH);
}

TEST_F(gen, a_full_table_says_so_and_keeps_the_total)
{
	int fd = open_detail(CPU_CLOCK, 0, 1);

	irqgen_run(&self->gen, (struct irqgen_raise) { .count = CALLS, .parts = BOTH });
	control(fd, PERF_EVENT_IOC_DISABLE);
	EXPECT_GE(read_detail(fd, PERF_IRQ_OTHER, 0, 0).row.calls, 2 * CALLS);
	EXPECT_EQ(read_row(fd, PERF_IRQ_ALL).value, read_value(fd));
}

TEST_F(gen, a_clock_samples_in_a_softirq_and_in_a_thread)
{
	struct irqgen_raise raise = { .count = CALLS, .parts = BOTH, .loops = 20 * LONG_LOOPS };
	__u32 part, sources[] = { TASKLET, THREAD(self->gen.irq) };
	struct perf_event_attr attr = CPU_CLOCK;

	attr.sample_period = 500000;
	attr.sample_type = PERF_SAMPLE_CPU;
	raise.softirq_loops = 20 * LONG_LOOPS;
	raise.thread_loops = 20 * LONG_LOOPS;
	for (part = 0; part < 2; part++) {
		int fd = open_bound(attr, sources[part], 0, -1);
		struct perf_event_mmap_page *ring = map_event(fd, 1 + 16);
		struct record record;
		__u64 samples = 0;

		irqgen_run(&self->gen, raise);
		while (next_record(ring, &record)) {
			if (record.header.type != PERF_RECORD_SAMPLE)
				continue;
			samples++;
			EXPECT_EQ(record.words[0] >> 32, PERF_IRQ_IN_HANDLER | sources[part]);
		}
		EXPECT_GE(samples, CALLS);
		if (counts_exactly())
			EXPECT_LE(samples, read_value(fd) / attr.sample_period + 2 * CALLS);

		/* Its timer cannot enter a hard handler. */
		EXPECT_EQ(select_sources(fd, &self->gen.irq, 1, 0), EOPNOTSUPP);
		close(fd);
	}
}

TEST_F(gen, the_last_event_can_go_while_a_part_is_preempted)
{
	struct irqgen_raise raise = {
		.count		= 1,
		.parts		= IRQGEN_THREAD | IRQGEN_PREEMPT | IRQGEN_MIGRATE,
		.thread_loops	= LONG_LOOPS,
	};
	int pid = fork(), status, i;

	if (!pid) {
		outrank_irq_threads();
		for (i = 0; i < 150; i++) {
			irqgen_run(&self->gen, raise);
			usleep(2000);
		}
		_exit(0);
	}
	while (!waitpid(pid, &status, WNOHANG)) {
		int fd = open_detail(CPU_CLOCK, 0, 0);

		usleep(10000);
		close(fd);
		usleep(30000);
	}
	EXPECT_EQ(status, 0);
}

TEST_F(gen, timing_the_hooks_changes_no_count)
{
	int fd = open_bound(best_event(), self->gen.irq, 0, -1);
	struct perf_irq_cost cost = { .size = sizeof(cost) };

	ASSERT_EQ(ioctl_error(fd, PERF_EVENT_IOC_IRQ_COST, &cost), 0);
	EXPECT_GT(cost.calls, 0);
	EXPECT_GT(cost.hook_ns + cost.event_ns, cost.calls);
	EXPECT_EQ(read_value(fd) + read_row(fd, PERF_IRQ_ALL).calls, 0);
	control(fd, PERF_EVENT_IOC_DISABLE);
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_IRQ_COST, &cost), EAGAIN);
}

/* The timer's handler rotates the events, so they miss a part of those calls. */
TEST_F(gen, a_call_cut_short_stays_out_of_the_histogram)
{
	int timer = find_irq("arch_timer"), fd = -1, i;
	struct perf_irq_detail detail;
	__u64 whole = 0;

	if (!has_pmu() || timer < 0)
		SKIP(return, "no PMU, or the timer is no IRQ");

	/* More than any PMU has counters. */
	for (i = 0; i < 33; i++)
		fd = open_detail(INSTRUCTIONS, 0, 0);
	spin_ms(400);

	detail = read_detail(fd, timer, 0, 0);
	for (i = 0; i < PERF_IRQ_BUCKETS; i++)
		whole += detail.buckets[i];
	EXPECT_LT(whole, detail.row.calls - detail.row.missed);
}

TEST_HARNESS_MAIN
