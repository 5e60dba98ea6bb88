// SPDX-License-Identifier: GPL-2.0
/*
 * IRQ-bound events: the hooks' own part of a count, and what is kept of single calls.
 */
#include <poll.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "irq_helpers.h"

#define DETAIL		PERF_IRQ_SELECT_DETAIL
#define OWN		PERF_IRQ_SELECT_OWN
#define FINE		PERF_IRQ_SELECT_FINE
#define TASKLET		PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, 6)
#define CALLS		20
#define LOOPS		1000

/* The structures' sizes as first released. */
#define SELECT_SIZE_VER0	24
#define DETAIL_SIZE_VER0	384
#define COST_SIZE_VER0		32

/* The words of a PERF_RECORD_IRQ_CALL. */
struct call_record {
	__u32 source, handler;
	__u64 start_ns;
	struct perf_irq_call_info call;
	__u64 nr;
	struct {
		__u64 id, value;
	} counts[PERF_IRQ_MAX_COUNTS];
};

static int select_error(int fd, __u32 source, __u32 flags, __u64 threshold)
{
	struct perf_irq_select select = {
		.size		= sizeof(select),
		.flags		= flags,
		.nr_sources	= 1,
		.sources	= (uintptr_t)&source,
		.threshold	= threshold,
	};

	return ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, &select);
}

static int open_with(struct perf_event_attr attr, __u32 source, __u32 flags, __u64 threshold)
{
	int fd = open_bound(attr, source, 0, -1);

	MUST(!select_error(fd, source, flags, threshold));
	return fd;
}

/* Reads an event that has exactly one row. */
static void read_into(int fd, void *row, __u32 row_size, __u32 flags)
{
	struct perf_irq_read request = {
		.size		= sizeof(request),
		.flags		= flags,
		.nr_rows	= 1,
		.row_size	= row_size,
		.rows		= (uintptr_t)row,
	};

	MUST(!ioctl(fd, PERF_EVENT_IOC_IRQ_READ, &request) && request.nr_rows == 1);
}

static struct perf_irq_detail only_row(int fd, __u32 flags)
{
	struct perf_irq_detail detail;

	read_into(fd, &detail, sizeof(detail), flags);
	return detail;
}

static struct perf_irq_cost passages(int fd, __u32 kind)
{
	struct perf_irq_cost cost = {
		.size	= sizeof(cost),
		.flags	= PERF_IRQ_COST_COUNT_ONLY,
		.kind	= kind,
	};

	MUST(!ioctl(fd, PERF_EVENT_IOC_IRQ_COST, &cost));
	return cost;
}

static __u64 event_id(int fd)
{
	__u64 id;

	MUST(!ioctl(fd, PERF_EVENT_IOC_ID, &id));
	return id;
}

/* Takes the next call from the ring. The losses that are reported before it go to @lost. */
static bool next_call(struct perf_event_mmap_page *ring, struct call_record *call, __u64 *lost)
{
	struct record record;

	while (next_record(ring, &record)) {
		if (record.header.type == PERF_RECORD_LOST) {
			*lost += record.words[1];
			continue;
		}
		MUST(record.header.type == PERF_RECORD_IRQ_CALL);
		memcpy(call, record.words, sizeof(*call));
		MUST(record.header.size ==
		     sizeof(record.header) + offsetof(struct call_record, counts[call->nr]));
		return true;
	}
	return false;
}

/* Returns the count of CALLS calls with the hooks' part taken out. @raw gets the whole. */
static __u64 net_count(struct irqgen *gen, int fd, __u32 parts, __u64 *raw)
{
	struct perf_irq_detail detail;

	control(fd, PERF_EVENT_IOC_RESET);
	irqgen_run(gen, (struct irqgen_raise) { .count = CALLS, .loops = LOOPS, .parts = parts });
	detail = only_row(fd, 0);
	MUST(detail.row.calls == CALLS);
	*raw = detail.row.value;
	return detail.row.value - detail.fixed;
}

TEST_F(gen, other_events_add_only_to_the_fixed_part)
{
	struct irqgen *gen = &self->gen;
	__u64 alone, raw, raw_alone;
	int fd, i;

	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");

	fd = open_with(INSTRUCTIONS, gen->irq, OWN, 0);
	alone = net_count(gen, fd, 0, &raw_alone);
	EXPECT_EQ(only_row(fd, 0).fixed_error, 0);
	/* Beside its loop, the handler only acknowledges the interrupt. */
	EXPECT_GE(alone, CALLS * 2 * LOOPS);
	EXPECT_LT(alone, CALLS * (2 * LOOPS + 40));

	for (i = 0; i < 3; i++) {
		__u64 before = i ? raw : raw_alone;

		open_with(i == 1 ? CPU_CLOCK : INSTRUCTIONS, gen->irq, i ? 0 : DETAIL | OWN, 0);
		EXPECT_EQ(net_count(gen, fd, 0, &raw), alone);
		EXPECT_GT(raw, before);
	}
}

/* Starts a process that holds an event on @irq. */
static int start_rival(struct perf_event_attr attr, __u32 irq)
{
	int ready[2], pid;
	char byte;

	MUST(!pipe(ready));
	pid = fork();
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		open_bound(attr, irq, 0, -1);
		MUST(write(ready[1], "", 1) == 1);
		for (;;)
			pause();
	}
	close(ready[1]);
	MUST(read(ready[0], &byte, 1) == 1);
	close(ready[0]);
	return pid;
}

static void stop_rival(int pid)
{
	MUST(!kill(pid, SIGKILL) && waitpid(pid, NULL, 0) == pid);
}

TEST_F(gen, another_process_s_events_come_and_go)
{
	struct perf_event_attr attrs[] = { INSTRUCTIONS, CPU_CLOCK, INSTRUCTIONS };
	struct irqgen *gen = &self->gen;
	__u64 alone, raw, raw_alone;
	int fd, i;

	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");

	fd = open_with(INSTRUCTIONS, gen->irq, OWN, 0);
	alone = net_count(gen, fd, 0, &raw_alone);

	/* Each takes the place of the last between two calls, so their number stays. */
	for (i = 0; i < ARRAY_SIZE(attrs); i++) {
		int pid = start_rival(attrs[i], gen->irq);

		EXPECT_EQ(net_count(gen, fd, 0, &raw), alone);
		EXPECT_GT(raw, raw_alone);
		stop_rival(pid);
	}
	EXPECT_EQ(net_count(gen, fd, 0, &raw), alone);
	EXPECT_EQ(raw, raw_alone);
}

/* The hooks of the other sources go some time after their last event, and count switches. */
static void wait_until_sources_are_off(int fd)
{
	__u64 before;

	do {
		before = passages(fd, 0).switches;
		usleep(1000);
	} while (passages(fd, 0).switches != before);
}

TEST_F(gen, noting_a_raise_is_in_the_fixed_part)
{
	__u64 off, on, raw_off, raw_on;
	struct irqgen *gen = &self->gen;
	int fd, other;

	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");

	fd = open_with(INSTRUCTIONS, gen->irq, OWN, 0);
	wait_until_sources_are_off(fd);
	/* The same events are open both times, so that only the raise differs. */
	other = open_bound(CPU_CLOCK, gen->irq, 0, -1);
	control(other, PERF_EVENT_IOC_DISABLE);
	off = net_count(gen, fd, IRQGEN_SOFTIRQ, &raw_off);
	ASSERT_EQ(select_error(other, TASKLET, 0, 0), 0);
	on = net_count(gen, fd, IRQGEN_SOFTIRQ, &raw_on);

	/* A trial calls the hook from another function, whose stack frame may differ. */
	EXPECT_GT(raw_on, raw_off + CALLS * 20);
	EXPECT_LE(llabs((long long)(on - off)), CALLS * 6);
}

static unsigned int fine_bucket(__u64 value)
{
	unsigned int shift = 0;

	while (value >> shift >= 16)
		shift++;
	return 8 * shift + (value >> shift);
}

TEST_F(gen, the_minimum_the_fine_buckets_and_the_largest_calls)
{
	static const __u32 loops[] = { 700, 1, 90000, 5000, 20, 5000, 300000, 150, 2100, 40000, 9 };
	static const __u32 longest[PERF_IRQ_LARGEST] = { 300000, 90000, 40000, 5000, 5000 };
	__u64 buckets[PERF_IRQ_FINE_BUCKETS] = { }, base, start;
	struct perf_irq_detail detail;
	int fd, i, j;

	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");

	fd = open_with(INSTRUCTIONS, self->gen.irq, DETAIL | OWN | FINE, 0);
	irqgen_raise(&self->gen, 1, LOOPS);
	detail = only_row(fd, 0);
	base = detail.row.value - detail.fixed - 2 * LOOPS;

	control(fd, PERF_EVENT_IOC_RESET);
	start = now_ns();
	for (i = 0; i < ARRAY_SIZE(loops); i++) {
		irqgen_raise(&self->gen, 1, loops[i]);
		buckets[fine_bucket(base + 2 * loops[i])]++;
	}
	detail = only_row(fd, PERF_IRQ_READ_RESET_MAX);
	EXPECT_EQ(detail.min, base + 2);
	EXPECT_EQ(detail.max, base + 2 * longest[0]);
	for (i = 0; i < PERF_IRQ_FINE_BUCKETS; i++)
		EXPECT_EQ(detail.fine[i], buckets[i]);
	for (i = 0; i < PERF_IRQ_LARGEST; i++) {
		for (j = 0; detail.largest[j].value != base + 2 * longest[i]; j++)
			ASSERT_LT(j, PERF_IRQ_LARGEST - 1);
		EXPECT_GT(detail.largest[j].end_ns, start);
		EXPECT_LT(detail.largest[j].end_ns, now_ns());
		detail.largest[j].value = 0;
	}

	/* The extremes start afresh, and the largest calls stay until a reset. */
	detail = only_row(fd, 0);
	EXPECT_EQ(detail.min, UINT64_MAX);
	EXPECT_EQ(detail.max, 0);
	EXPECT_GT(detail.largest[0].value, 0);
	control(fd, PERF_EVENT_IOC_RESET);
	detail = only_row(fd, 0);
	EXPECT_EQ(detail.largest[0].value + detail.fine[fine_bucket(base + 2)] + detail.fixed, 0);
}

TEST_F(gen, the_log_has_exactly_the_slow_calls)
{
	/* The threshold is the count of LOOPS. */
	static const __u32 loops[] = { 10, LOOPS, LOOPS - 1, 50 * LOOPS, 1, LOOPS + 1 };
	int fd, clock, plain, apart, i, j, slow = 0;
	struct perf_event_mmap_page *ring;
	struct irqgen *gen = &self->gen;
	struct call_record record;
	__u64 threshold, lost = 0;

	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");

	/* The interrupt is then sure to land in this task. */
	MUST(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param) { .sched_priority = 90 }));
	MUST(!prctl(PR_SET_NAME, "interrupted"));
	fd = open_with(INSTRUCTIONS, gen->irq, DETAIL | OWN, 0);
	irqgen_raise(gen, 1, LOOPS);
	threshold = only_row(fd, 0).max;
	ASSERT_EQ(select_error(fd, gen->irq, DETAIL | OWN, threshold), 0);
	ring = map_event(fd, 1 + 1);

	/* Of these, only the first has both the detail and the ring. */
	clock = open_with(CPU_CLOCK, gen->irq, DETAIL, 0);
	plain = open_with(CPU_CLOCK, gen->irq, 0, 0);
	apart = open_with(CPU_CLOCK, gen->irq, DETAIL, 0);
	MUST(!ioctl(clock, PERF_EVENT_IOC_SET_OUTPUT, fd));
	MUST(!ioctl(plain, PERF_EVENT_IOC_SET_OUTPUT, fd));
	map_event(apart, 1 + 1);

	for (i = 0; i < ARRAY_SIZE(loops); i++) {
		__u64 before = now_ns(), clock_before = read_value(clock);

		irqgen_raise(gen, 1, loops[i]);
		ASSERT_EQ(next_call(ring, &record, &lost), loops[i] >= LOOPS);
		if (loops[i] < LOOPS)
			continue;

		slow++;
		EXPECT_EQ(record.source, gen->irq);
		EXPECT_EQ(record.handler, 0);
		EXPECT_EQ(record.call.value, threshold + 2 * (loops[i] - LOOPS));
		EXPECT_EQ(record.call.pid, getpid());
		EXPECT_EQ(record.call.tid, getpid());
		EXPECT_EQ(memcmp(record.call.comm, (char[16]) { "interrupted" }, 16), 0);
		EXPECT_GT(record.start_ns, before);
		EXPECT_GT(record.call.end_ns, record.start_ns);
		EXPECT_LT(record.call.end_ns, now_ns());

		ASSERT_EQ(record.nr, 2);
		j = record.counts[0].id == event_id(clock);
		EXPECT_EQ(record.counts[j].id, event_id(fd));
		EXPECT_EQ(record.counts[j].value, record.call.value);
		EXPECT_EQ(record.counts[!j].id, event_id(clock));
		EXPECT_EQ(record.counts[!j].value, read_value(clock) - clock_before);
	}
	EXPECT_FALSE(next_call(ring, &record, &lost));
	EXPECT_EQ(only_row(fd, 0).logged, slow);
	EXPECT_EQ(lost, 0);
}

TEST_F(gen, each_logged_call_is_written_or_lost)
{
	int fd = open_with(best_event(), self->gen.irq, DETAIL, 1);
	struct perf_event_mmap_page *ring = map_event(fd, 1 + 1);
	__u64 calls = getpagesize() / 32, written = 0, lost = 0;
	struct call_record record;

	irqgen_raise(&self->gen, calls, LOOPS);
	while (next_call(ring, &record, &lost))
		written++;
	/* The next record brings the report of the loss. */
	irqgen_raise(&self->gen, 1, LOOPS);
	while (next_call(ring, &record, &lost))
		written++;

	EXPECT_GT(lost, 0);
	EXPECT_EQ(only_row(fd, 0).logged, calls + 1);
	EXPECT_EQ(written + lost, calls + 1);
}

/* A wakeup is an interrupt, which these events log too. */
TEST_F(gen, the_record_of_a_wakeup_wakes_nobody)
{
	__u32 sources[] = { PERF_IRQ_ALL, PERF_IRQ_SOURCE(PERF_IRQ_KIND_VECTOR, PERF_IRQ_ANY) };
	struct perf_irq_select select = {
		.size		= sizeof(select),
		.flags		= DETAIL,
		.nr_sources	= ARRAY_SIZE(sources),
		.sources	= (uintptr_t)sources,
		.threshold	= 1,
	};
	struct perf_event_attr attr = best_event();
	struct perf_event_mmap_page *rings[2];
	struct call_record record;
	int fds[2], i;

	attr.disabled = 1;
	attr.watermark = 1;
	attr.wakeup_watermark = 1;
	for (i = 0; i < 2; i++) {
		fds[i] = open_bound(attr, PERF_IRQ_ALL, 0, i ? fds[0] : -1);
		MUST(!ioctl(fds[i], PERF_EVENT_IOC_IRQ_SELECT, &select));
		rings[i] = map_event(fds[i], 1 + 64);
	}
	MUST(!ioctl(fds[0], PERF_EVENT_IOC_ENABLE, PERF_IOC_FLAG_GROUP));
	irqgen_raise(&self->gen, CALLS, LOOPS);
	control(fds[0], PERF_EVENT_IOC_DISABLE);

	for (i = 0; i < 2; i++) {
		__u64 ours = 0, lost = 0;

		EXPECT_EQ(poll(&(struct pollfd) { .fd = fds[i], .events = POLLIN }, 1, 10000), 1);
		while (next_call(rings[i], &record, &lost))
			ours += record.source == self->gen.irq;
		/* Wakeups that brought each other would have filled the ring first. */
		EXPECT_EQ(ours, CALLS);
	}
}

TEST_F(gen, flags_that_do_not_go_together)
{
	int fd = open_bound(CPU_CLOCK, self->gen.irq, 0, -1);
	struct perf_irq_cost costs[] = {
		{ .flags = PERF_IRQ_COST_COUNT_ONLY << 1 },
		{ .kind = PERF_IRQ_KIND_VECTOR + 1 },
		{ .reserved = 1 },
	};
	__u32 irq = self->gen.irq, i;

	irqgen_raise(&self->gen, CALLS, 0);
	EXPECT_EQ(select_error(fd, irq, FINE, 0), EINVAL);
	EXPECT_EQ(select_error(fd, irq, FINE | OWN, 0), EINVAL);
	EXPECT_EQ(select_error(fd, irq, 0, 1), EINVAL);
	EXPECT_EQ(select_error(fd, irq, OWN, 1), EINVAL);
	EXPECT_EQ(select_error(fd, irq, DETAIL | FINE << 1, 0), EINVAL);
	/* A refused selection changes nothing. */
	EXPECT_EQ(read_row(fd, irq).calls, CALLS);
	EXPECT_EQ(select_error(fd, irq, DETAIL | OWN | FINE, 1), 0);

	for (i = 0; i < ARRAY_SIZE(costs); i++) {
		costs[i].size = sizeof(costs[i]);
		EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_IRQ_COST, &costs[i]), EINVAL);
	}
}

/* What lies past an old structure is all ones, and must be neither read nor written. */
TEST_F(gen, the_first_sizes_still_work)
{
	int fd = open_bound(CPU_CLOCK, self->gen.irq, 0, -1);
	struct perf_irq_select select = {
		.size		= SELECT_SIZE_VER0,
		.nr_sources	= 1,
		.sources	= (uintptr_t)&self->gen.irq,
		.threshold	= UINT64_MAX,
	};
	struct perf_irq_detail detail;
	struct perf_irq_cost cost;

	/* Without detail, a threshold would be refused. */
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, &select), 0);
	select.flags = DETAIL;
	ASSERT_EQ(ioctl_error(fd, PERF_EVENT_IOC_IRQ_SELECT, &select), 0);
	irqgen_raise(&self->gen, CALLS, LOOPS);

	EXPECT_EQ(offsetof(struct perf_irq_detail, fixed), DETAIL_SIZE_VER0);
	memset(&detail, 0xff, sizeof(detail));
	read_into(fd, &detail, DETAIL_SIZE_VER0, 0);
	EXPECT_EQ(detail.claimed, CALLS);
	EXPECT_STREQ(detail.name, "irqgen");
	EXPECT_EQ(detail.buckets[PERF_IRQ_BUCKETS - 1], 0);
	EXPECT_EQ(detail.fixed, UINT64_MAX);

	/* What was not asked for is 0. */
	read_into(fd, &detail, sizeof(detail), 0);
	EXPECT_EQ(detail.fixed | detail.logged | detail.min | detail.largest[0].value, 0);

	memset(&cost, 0xff, sizeof(cost));
	cost.size = COST_SIZE_VER0;
	cost.flags = 0;
	ASSERT_EQ(ioctl_error(fd, PERF_EVENT_IOC_IRQ_COST, &cost), 0);
	EXPECT_GT(cost.calls, 0);
	EXPECT_LT(cost.calls, UINT64_MAX);
	EXPECT_EQ(cost.kind, UINT32_MAX);
	EXPECT_EQ(cost.seen, UINT64_MAX);
}

TEST_F(gen, reading_rows_leaves_the_event_s_cpu_alone)
{
	char filter[] = "func.function != sched_ttwu_pending && func.function != nohz_csd_func";
	struct perf_event_attr attr = tracepoint("csd/csd_queue_cpu");
	int fd, sent, round, i;
	__u64 for_rows;

	if (!has_second_cpu() || !attr.config || sizeof(long) < 8)
		SKIP(return, "one CPU, no tracepoint for IPIs, or 32 bits");

	fd = open_bound(CPU_CLOCK, PERF_IRQ_ALL, 1, -1);
	sent = try_open(attr, 0, -1, -1, 0);
	ASSERT_GE(sent, 0);
	/* This leaves out what the scheduler sends from interrupts that land in this task. */
	ASSERT_EQ(ioctl_error(sent, PERF_EVENT_IOC_SET_FILTER, filter), 0);

	/* This task can send other IPIs, as to flush a TLB, but not in every round. */
	for (round = 0; round < 10; round++) {
		control(sent, PERF_EVENT_IOC_RESET);
		for (i = 0; i < CALLS; i++) {
			read_row(fd, PERF_IRQ_ALL);
			passages(fd, PERF_IRQ_KIND_HARD);
		}
		for_rows = read_value(sent);
		for (i = 0; i < CALLS; i++)
			read_value(fd);
		if (!for_rows && read_value(sent) == CALLS)
			break;
	}
	EXPECT_EQ(for_rows, 0);
	EXPECT_EQ(read_value(sent), CALLS);
}

TEST_F(gen, calls_are_seen_whether_or_not_they_are_selected)
{
	int fd = open_bound(CPU_CLOCK, PERF_IRQ_SOURCE(PERF_IRQ_KIND_SOFTIRQ, 0), 0, -1), all;
	struct irqgen_raise raise = { .count = CALLS, .parts = IRQGEN_SOFTIRQ | IRQGEN_THREAD };
	__u64 seen;
	__u32 kind;

	for (kind = PERF_IRQ_KIND_HARD; kind <= PERF_IRQ_KIND_THREAD; kind++) {
		struct perf_irq_cost before, after;

		all = open_bound(CPU_CLOCK, PERF_IRQ_SOURCE(kind, PERF_IRQ_ANY), 0, -1);
		before = passages(fd, kind);
		irqgen_run(&self->gen, raise);
		/* The thread may have been on another CPU, but a sleep is a switch on this one. */
		usleep(1000);
		after = passages(fd, kind);

		if (kind != PERF_IRQ_KIND_THREAD || !has_second_cpu())
			EXPECT_GE(after.seen - before.seen, CALLS);
		EXPECT_LE(after.seen - before.seen, read_row(all, PERF_IRQ_ALL).calls);
		EXPECT_GT(after.switches, before.switches);
		close(all);
	}

	/* No event at all has selected these. */
	seen = passages(fd, PERF_IRQ_KIND_HARD).seen;
	irqgen_raise(&self->gen, CALLS, 0);
	EXPECT_GE(passages(fd, PERF_IRQ_KIND_HARD).seen - seen, CALLS);
	EXPECT_EQ(read_row(fd, self->gen.irq).calls, 0);
}

TEST_F(gen, counting_only_times_nothing)
{
	int fd = open_with(CPU_CLOCK, TASKLET, DETAIL | OWN | FINE, 1);
	struct perf_irq_cost cost;
	__u32 kind;

	for (kind = PERF_IRQ_KIND_HARD; kind <= PERF_IRQ_KIND_VECTOR; kind++) {
		cost = (struct perf_irq_cost) { .size = sizeof(cost), .kind = kind };
		ASSERT_EQ(ioctl_error(fd, PERF_EVENT_IOC_IRQ_COST, &cost), 0);
		EXPECT_GT(cost.calls, 0);
		EXPECT_GT(cost.hook_ns + cost.event_ns, 0);
		if (counts_exactly())
			EXPECT_GT(cost.event_ns, cost.passed_ns);
	}

	/* Unlike the timing, it works for an event that is off the PMU. */
	control(fd, PERF_EVENT_IOC_DISABLE);
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_IRQ_COST, &cost), EAGAIN);
	irqgen_raise(&self->gen, CALLS, 0);
	cost = passages(fd, PERF_IRQ_KIND_HARD);
	EXPECT_EQ(cost.calls | cost.hook_ns | cost.event_ns | cost.passed_ns, 0);
	EXPECT_GE(cost.seen, CALLS);
}

TEST_HARNESS_MAIN
