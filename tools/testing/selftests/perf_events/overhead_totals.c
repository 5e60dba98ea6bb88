// SPDX-License-Identifier: GPL-2.0
/*
 * Overhead accounting: what is counted and timed, and for whom.
 */
#include <sys/prctl.h>

#include "overhead_helpers.h"

#define CYCLES		event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)
#define TASK_CLOCK	event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK)
#define ARM_PMU_INTERVAL "/sys/bus/event_source/devices/armv8_pmuv3/perf_event_mux_interval_ms"

static __u64 watched;

/*
 * Something for every kind of event to sample, for at least that long. Returns
 * the nanoseconds that it took.
 */
static __u64 work(__u64 least_ns)
{
	__u64 start = now_ns();
	unsigned int i;

	for (i = 0; i < 50; i++)
		__atomic_store_n(&watched, i, __ATOMIC_RELAXED);
	fault(200);
	do {
		for (i = 0; i < 5000000; i++)
			asm volatile("");
	} while (now_ns() - start < least_ns);
	return now_ns() - start;
}

/* On a fast CPU one round spans few periods of a clock, and a guest's timer can be late. */
static __u64 work_with(int fd)
{
	__u64 least_ns = counts_exactly() ? 0 : 100 * MSEC;
	__u64 start = now_ns();

	control(fd, PERF_EVENT_IOC_ENABLE);
	work(least_ns);
	control(fd, PERF_EVENT_IOC_DISABLE);
	return now_ns() - start;
}

static void check_samples(struct __test_metadata *_metadata, struct perf_event_attr attr)
{
	int fd = open_asking(attr, 0, -1, -1, 0);
	struct perf_event_mmap_page *ring = map_event(fd, 1 + 64);
	struct perf_overhead_total total;
	__u64 alone = UINT64_MAX, elapsed;
	int run;

	/* The kernel may still be freeing what the last test has closed. */
	for (run = 0; run < 4; run++) {
		elapsed = work(0);
		alone = elapsed < alone ? elapsed : alone;
	}
	EXPECT_EQ(read_total(fd, PERF_OVERHEAD_SAMPLE).time, 0);

	elapsed = work_with(fd);
	total = read_total(fd, PERF_OVERHEAD_SAMPLE);
	EXPECT_GE(total.count, 5);
	EXPECT_EQ(total.count, take(ring).records[PERF_RECORD_SAMPLE]);
	EXPECT_GE(total.shares, total.count * PERF_OVERHEAD_WHOLE);
	/* No sample takes under ten nanoseconds. */
	EXPECT_GT(total.time, total.count * 10);
	EXPECT_LT(total.time, counts_exactly() && !has_kasan() ? elapsed - alone : elapsed);
	EXPECT_EQ(read_total(fd, PERF_OVERHEAD_MUX).time, 0);
	EXPECT_EQ(read_total(fd, PERF_OVERHEAD_SIDEBAND).time, 0);
}

TEST_F(overhead, samples_of_the_pmu)
{
	if (!has_pmu())
		SKIP(return, "no PMU");
	check_samples(_metadata, sampling(CYCLES, 200000));
}

TEST_F(overhead, samples_of_the_cpu_clock)
{
	check_samples(_metadata, sampling(CPU_CLOCK, 500000));
}

TEST_F(overhead, samples_of_the_task_clock)
{
	check_samples(_metadata, sampling(TASK_CLOCK, 500000));
}

TEST_F(overhead, samples_of_a_software_event)
{
	check_samples(_metadata, sampling(PAGE_FAULTS, 1));
}

TEST_F(overhead, samples_of_a_tracepoint)
{
	check_samples(_metadata, sampling(tracepoint("raw_syscalls/sys_enter"), 1));
}

TEST_F(overhead, samples_of_a_watchpoint)
{
	check_samples(_metadata, sampling(watchpoint((uintptr_t)&watched), 1));
}

TEST_F(overhead, a_timer_that_may_not_sample_costs_too)
{
	struct perf_event_attr attr = sampling(CPU_CLOCK, 500000);
	struct perf_overhead_total total;
	int fd;

	attr.exclude_user = 1;
	attr.exclude_kernel = 1;
	fd = open_asking(attr, 0, -1, -1, 0);
	work_with(fd);
	total = read_total(fd, PERF_OVERHEAD_SAMPLE);
	EXPECT_EQ(total.count, 0);
	EXPECT_GE(total.shares, 5 * PERF_OVERHEAD_WHOLE);
	EXPECT_GT(total.time, 0);
}

TEST_F(overhead, lost_samples_are_counted)
{
	int fd = open_asking(sampling(PAGE_FAULTS, 1), 0, 0, -1, 0);
	struct perf_event_mmap_page *ring = map_event(fd, 1 + 1);
	struct perf_overhead_row rows[MAX_CPUS];
	struct taken full;

	control(fd, PERF_EVENT_IOC_ENABLE);
	fault(getpagesize() / 8);
	control(fd, PERF_EVENT_IOC_DISABLE);
	full = take(ring);
	ASSERT_EQ(read_cpus(fd, rows), 1);
	EXPECT_GT(rows[0].lost, 0);
	EXPECT_EQ(rows[0].totals[PERF_OVERHEAD_SAMPLE].count,
		  full.records[PERF_RECORD_SAMPLE] + rows[0].lost);

	/* The ring's own count comes with the next record. */
	work_with(fd);
	EXPECT_EQ(take(ring).lost, rows[0].lost);
}

TEST_F(overhead, side_band_records)
{
	struct perf_event_attr attr = sampling(event_attr(PERF_TYPE_SOFTWARE,
							  PERF_COUNT_SW_DUMMY), 1);
	int bystander = open_asking(attr, 0, -1, -1, 0), fd, i;
	struct perf_event_mmap_page *ring;
	struct perf_overhead_total total;
	__u64 start;

	attr.mmap = 1;
	fd = open_asking(attr, 0, -1, -1, 0);
	ring = map_event(fd, 1 + 8);
	control(bystander, PERF_EVENT_IOC_ENABLE);
	control(fd, PERF_EVENT_IOC_ENABLE);
	start = now_ns();
	for (i = 0; i < 25; i++)
		munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);

	total = read_total(fd, PERF_OVERHEAD_SIDEBAND);
	EXPECT_EQ(total.count, 25);
	EXPECT_EQ(take(ring).records[PERF_RECORD_MMAP], 25);
	EXPECT_GT(total.time, 25 * 10);
	EXPECT_LT(total.time, now_ns() - start);
	EXPECT_EQ(read_total(fd, PERF_OVERHEAD_SAMPLE).time, 0);
	EXPECT_EQ(read_total(bystander, PERF_OVERHEAD_SIDEBAND).time, 0);
}

/* Sets @start and @end to where a kernel function lies, or returns false. */
static bool find_function(const char *wanted, __u64 *start, __u64 *end)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	char name[128];

	*start = 0;
	*end = 0;
	while (file && *end == *start && fscanf(file, "%llx %*c %127s%*[^\n]", end, name) == 2) {
		if (!strcmp(name, wanted))
			*start = *end;
		else if (!*start)
			*end = 0;
	}
	if (file)
		fclose(file);
	return *end > *start;
}

/* A clock's timer is an ordinary interrupt, so it samples only where those are enabled. */
TEST_F(overhead, the_records_of_others_are_written_with_interrupts_on)
{
	struct perf_event_attr clock = sampling(CPU_CLOCK, 100000);
	struct perf_event_attr listener = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	struct perf_event_mmap_page *ring;
	int fd, i, samples = 0, inside = 0;
	struct record record;
	__u64 start, end;

	if (!find_function("perf_event_comm_output", &start, &end))
		SKIP(return, "no kallsyms");

	listener.comm = 1;
	for (i = 0; i < 100; i++)
		ASSERT_LE(0, try_open(listener, 0, -1, -1, 0));
	open_asking(sampling(PAGE_FAULTS, 1), 0, -1, -1, 0);

	clock.sample_type = PERF_SAMPLE_IP;
	fd = try_open(clock, 0, -1, -1, 0);
	ring = map_event(fd, 1 + 8);
	control(fd, PERF_EVENT_IOC_ENABLE);
	while (!inside && samples < 2000) {
		prctl(PR_SET_NAME, "renamed");
		while (next_record(ring, &record)) {
			samples++;
			inside += record.words[0] >= start && record.words[0] < end;
		}
	}
	EXPECT_GT(inside, 0);
}

/* The instructions that a sample of a page fault adds. */
static __s64 cost_of_a_sample(int fd)
{
	__s64 least[2] = { INT64_MAX, INT64_MAX };
	int run;

	for (run = 0; run < 20; run++) {
		__s64 elapsed;

		control(fd, run % 2 ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
		elapsed = -now_ns();
		fault(20);
		elapsed += now_ns();
		if (elapsed < least[run % 2])
			least[run % 2] = elapsed;
	}
	return (least[1] - least[0]) / 20;
}

TEST_F(overhead, the_samples_of_others_are_not_timed)
{
	int fd = try_open(sampling(PAGE_FAULTS, 1), 0, -1, -1, 0);
	__s64 before;

	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");

	/* The hooks stay on for a second after the last test's events. */
	map_event(fd, 1 + 8);
	sleep(2);
	before = cost_of_a_sample(fd);
	open_asking(sampling(CPU_CLOCK, MSEC), 0, -1, -1, 0);

	/* That is less than one reading of the clock on each side. */
	EXPECT_LT(cost_of_a_sample(fd), before + 40);
}

TEST_F(overhead, multiplexing)
{
	enum { EVENTS = 40, INTERVAL_MS = 4, ROTATIONS = 100 };
	struct perf_overhead_total sum = { };
	int fds[EVENTS], i;
	__u64 start;

	if (!has_pmu())
		SKIP(return, "no PMU");

	fds[0] = open_asking(INSTRUCTIONS, -1, 0, -1, 0);
	spin_ms(20);
	EXPECT_EQ(read_total(fds[0], PERF_OVERHEAD_MUX).count, 0);

	start = now_ns();
	for (i = 1; i < EVENTS; i++)
		fds[i] = open_asking(INSTRUCTIONS, -1, 0, -1, 0);
	spin_ms(ROTATIONS * INTERVAL_MS);
	for (i = 0; i < EVENTS; i++) {
		struct perf_overhead_total total = read_total(fds[i], PERF_OVERHEAD_MUX);

		EXPECT_GT(total.count, 0);
		sum.time += total.time;
		sum.shares += total.shares;
	}
	EXPECT_GT(sum.time, ROTATIONS * 100);
	EXPECT_LT(sum.time, (now_ns() - start) / 4);
	/* The shares add up to the rotations, at the default interval. */
	if (counts_exactly() && atoi(read_line(ARM_PMU_INTERVAL)) == INTERVAL_MS) {
		EXPECT_GE(sum.shares / PERF_OVERHEAD_WHOLE, ROTATIONS * 95 / 100);
		EXPECT_LE(sum.shares / PERF_OVERHEAD_WHOLE,
			  (now_ns() - start) / MSEC / INTERVAL_MS);
	}
}

TEST_F(overhead, children_are_included)
{
	struct perf_event_attr attr = sampling(PAGE_FAULTS, 1);
	int fd, go[2], i;
	char byte;

	attr.inherit = 1;
	fd = try_open(attr, 0, -1, -1, 0);
	MUST(!pipe(go));
	for (i = 0; i < 2; i++) {
		if (!fork()) {
			MUST(read(go[0], &byte, 1) == 1);
			fault(500);
			_exit(0);
		}
		/* So one child is older than the request, and one younger. */
		MUST(!ask(fd, 0));
	}
	control(fd, PERF_EVENT_IOC_ENABLE);
	MUST(write(go[1], "go", 2) == 2);
	while (wait(NULL) > 0)
		;
	control(fd, PERF_EVENT_IOC_DISABLE);

	EXPECT_GE(read_value(fd), 1000);
	EXPECT_EQ(read_total(fd, PERF_OVERHEAD_SAMPLE).count, read_value(fd));
}

TEST_F(overhead, each_cpu_has_a_row)
{
	int fd = open_asking(sampling(PAGE_FAULTS, 1), 0, -1, -1, 0), cpu;
	struct perf_overhead_row rows[MAX_CPUS];

	if (!has_second_cpu())
		SKIP(return, "one CPU");

	for (cpu = 0; cpu < 2; cpu++) {
		run_on(cpu);
		control(fd, PERF_EVENT_IOC_ENABLE);
		fault(100 + 900 * cpu);
		control(fd, PERF_EVENT_IOC_DISABLE);
	}
	ASSERT_EQ(read_cpus(fd, rows), 2);
	for (cpu = 0; cpu < 2; cpu++) {
		EXPECT_EQ(rows[cpu].cpu, cpu);
		EXPECT_EQ(rows[cpu].totals[PERF_OVERHEAD_SAMPLE].count / 100, 1 + 9 * cpu);
	}
}

TEST_F(overhead, an_interrupt_is_split_among_those_that_overflowed)
{
	struct perf_event_attr attr = sampling(INSTRUCTIONS, 200000);
	struct perf_overhead_total alone, shared, other;
	int fd, second;

	if (!counts_exactly() || has_kasan())
		SKIP(return, "no exact counter, or KASAN");

	fd = open_asking(attr, 0, -1, -1, 0);
	work_with(fd);
	alone = read_total(fd, PERF_OVERHEAD_SAMPLE);
	EXPECT_EQ(alone.shares, alone.count * PERF_OVERHEAD_WHOLE);
	close(fd);

	/* In one group they stay in step. The third pays its share without knowing. */
	fd = open_asking(attr, 0, -1, -1, 0);
	attr.disabled = 0;
	second = open_asking(attr, 0, -1, fd, 0);
	MUST(try_open(attr, 0, -1, fd, 0) >= 0);
	work_with(fd);
	shared = read_total(fd, PERF_OVERHEAD_SAMPLE);
	other = read_total(second, PERF_OVERHEAD_SAMPLE);

	EXPECT_EQ(shared.shares, shared.count * (PERF_OVERHEAD_WHOLE / 3));
	EXPECT_EQ(other.time, shared.time);
	EXPECT_LT(shared.time / shared.count, alone.time / alone.count);
	EXPECT_GT(shared.time / shared.count, alone.time / alone.count / 3);
}

TEST_F(overhead, two_profilers_each_get_their_own)
{
	int slow = open_asking(sampling(PAGE_FAULTS, 20), 0, -1, -1, 0);
	int fast = open_asking(sampling(PAGE_FAULTS, 1), 0, -1, -1, 0);
	struct perf_overhead_total little, much;

	control(slow, PERF_EVENT_IOC_ENABLE);
	control(fast, PERF_EVENT_IOC_ENABLE);
	fault(4000);
	control(slow, PERF_EVENT_IOC_DISABLE);
	control(fast, PERF_EVENT_IOC_DISABLE);

	little = read_total(slow, PERF_OVERHEAD_SAMPLE);
	much = read_total(fast, PERF_OVERHEAD_SAMPLE);
	EXPECT_EQ(little.count, read_value(slow) / 20);
	EXPECT_EQ(much.count, read_value(fast));
	if (counts_exactly()) {
		EXPECT_GT(much.time, 10 * little.time);
		EXPECT_LT(much.time, 40 * little.time);
	}
}

TEST_F(overhead, an_nmi_inside_a_sample_is_not_counted_twice)
{
	int outer = open_asking(sampling(PAGE_FAULTS, 1), 0, -1, -1, 0), nmi, round;
	__u64 elapsed[2], time[2], measured, period;

	if (!counts_exactly() || nmi_irq() < 0 || has_kasan())
		SKIP(return, "no exact counter with NMIs, or KASAN");

	nmi = open_asking(sampling(CYCLES, 20011), 0, -1, -1, 0);
	control(outer, PERF_EVENT_IOC_ENABLE);
	for (round = 0; round < 2; round++) {
		time[round] = read_total(outer, PERF_OVERHEAD_SAMPLE).time;
		elapsed[round] = now_ns();
		/* A single period can beat with the faults, and favour or miss their samples. */
		for (period = 19000; period < 21000; period += 20) {
			MUST(!ioctl(nmi, PERF_EVENT_IOC_PERIOD, &period));
			fault(200);
		}
		elapsed[round] = now_ns() - elapsed[round];
		time[round] = read_total(outer, PERF_OVERHEAD_SAMPLE).time - time[round];
		control(nmi, round ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE);
	}
	measured = read_total(nmi, PERF_OVERHEAD_SAMPLE).time;

	/*
	 * The NMIs stretch all the work alike. The outer samples may grow by the
	 * part that is not measured, but not by half of what is, too.
	 */
	EXPECT_GT(measured, elapsed[0] / 100);
	EXPECT_LT((double)time[1] / time[0], (double)(elapsed[1] - measured / 2) / elapsed[0]);
}

TEST_F(overhead, bad_arguments)
{
	struct perf_event_attr inherited = sampling(PAGE_FAULTS, 1);
	int fd = try_open(inherited, 0, -1, -1, 0);
	struct {
		struct perf_overhead_row row;
		__u64 more;
	} longer = { .more = 1 };
	struct perf_overhead_read request = {
		.size		= sizeof(request),
		.row_size	= sizeof(longer),
		.rows		= (uintptr_t)&longer,
	};
	__u32 setup[] = { 4, 0, 1 };

	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_READ, &request), ENODATA);
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_SETUP, NULL), EFAULT);
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_SETUP, setup), EINVAL);
	setup[0] = sizeof(setup);
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_SETUP, setup), E2BIG);
	EXPECT_EQ(ask(fd, PERF_OVERHEAD_LOG_ALL + 1), EINVAL);
	ASSERT_EQ(ask(fd, 0), 0);

	work_with(fd);
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_READ, &request), ENOSPC);
	EXPECT_EQ(request.nr_rows, 1);
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_READ, &request), 0);
	EXPECT_EQ(longer.more, 0);
	request.flags = 1;
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_READ, &request), EINVAL);
	request.flags = 0;
	request.row_size = 8;
	EXPECT_EQ(ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_READ, &request), EINVAL);

	inherited.inherit = 1;
	EXPECT_EQ(ask(try_open(inherited, 0, -1, -1, 0), PERF_OVERHEAD_LOG_EXIT), EINVAL);
}

TEST_HARNESS_MAIN
