// SPDX-License-Identifier: GPL-2.0
/*
 * Overhead accounting: when PERF_RECORD_OVERHEAD is sent, and when it is not.
 */
#include <poll.h>
#include <sys/prctl.h>

#include "overhead_helpers.h"

#define FAULTS		100

struct profiler {
	int				fd;
	struct perf_event_mmap_page	*ring;
};

static struct profiler profile(struct perf_event_attr attr, int pid, int cpu, __u32 flags)
{
	struct profiler profiler = { .fd = open_asking(attr, pid, cpu, -1, flags) };

	profiler.ring = map_event(profiler.fd, 1 + 16);
	control(profiler.fd, PERF_EVENT_IOC_ENABLE);
	return profiler;
}

static struct profiler profile_faults(int pid, int cpu, __u32 flags)
{
	return profile(sampling(PAGE_FAULTS, 1), pid, cpu, flags);
}

/* The ring has one record, and that has all that the event ever did. */
static void expect_final(struct __test_metadata *_metadata, struct profiler profiler, __u32 reason)
{
	struct taken taken = take(profiler.ring);
	struct perf_overhead_row rows[MAX_CPUS];
	__u64 id;

	ASSERT_EQ(taken.records[PERF_RECORD_OVERHEAD], 1);
	EXPECT_EQ(taken.last.reason, reason);
	EXPECT_EQ(taken.last.row_size, sizeof(taken.last.row));
	EXPECT_GE(taken.records[PERF_RECORD_SAMPLE], FAULTS);
	EXPECT_EQ(taken.last.row.totals[PERF_OVERHEAD_SAMPLE].count,
		  taken.records[PERF_RECORD_SAMPLE]);
	EXPECT_EQ(taken.last.pid, -1);
	EXPECT_EQ(taken.last.tid, -1);

	MUST(!ioctl(profiler.fd, PERF_EVENT_IOC_ID, &id));
	EXPECT_EQ(taken.last.id, id);
	ASSERT_EQ(read_cpus(profiler.fd, rows), 1);
	EXPECT_EQ(memcmp(&taken.last.row, rows, sizeof(*rows)), 0);
}

/* A child that waits until *go is closed. In the child, it returns 0 after that. */
static int fork_waiting(int *go)
{
	int ends[2], pid;
	char byte;

	MUST(!pipe(ends));
	pid = fork();
	*go = ends[1];
	if (!pid) {
		close(ends[1]);
		MUST(!read(ends[0], &byte, 1));
	}
	return pid;
}

TEST_F(overhead, logged_at_disable)
{
	int cpu;

	for (cpu = -1; cpu <= 0; cpu++) {
		struct profiler profiler = profile_faults(0, cpu, PERF_OVERHEAD_LOG_ALL);

		fault(FAULTS);
		control(profiler.fd, PERF_EVENT_IOC_DISABLE);
		expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_DISABLE);

		/* There is no news. */
		control(profiler.fd, PERF_EVENT_IOC_DISABLE);
		EXPECT_EQ(take(profiler.ring).records[PERF_RECORD_OVERHEAD], 0);
	}
}

TEST_F(overhead, logged_at_disable_from_another_cpu)
{
	struct profiler profiler;

	if (!has_second_cpu())
		SKIP(return, "one CPU");

	profiler = profile_faults(0, 0, PERF_OVERHEAD_LOG_ALL);
	fault(FAULTS);
	run_on(1);
	control(profiler.fd, PERF_EVENT_IOC_DISABLE);
	expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_DISABLE);
}

TEST_F(overhead, logged_at_disable_by_prctl)
{
	struct profiler profiler = profile_faults(0, -1, PERF_OVERHEAD_LOG_ALL);

	fault(FAULTS);
	MUST(!prctl(PR_TASK_PERF_EVENTS_DISABLE));
	expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_DISABLE);
}

TEST_F(overhead, logged_when_the_leader_is_disabled)
{
	struct perf_event_attr attr = sampling(PAGE_FAULTS, 1);
	int leader = try_open(attr, 0, -1, -1, 0);
	struct profiler sibling;

	attr.disabled = 0;
	sibling.fd = open_asking(attr, 0, -1, leader, PERF_OVERHEAD_LOG_ALL);
	sibling.ring = map_event(sibling.fd, 1 + 16);
	control(leader, PERF_EVENT_IOC_ENABLE);
	fault(FAULTS);
	control(leader, PERF_EVENT_IOC_DISABLE);
	expect_final(_metadata, sibling, PERF_OVERHEAD_LOG_DISABLE);
}

TEST_F(overhead, logged_at_the_event_limit)
{
	struct profiler profiler;

	profiler.fd = open_asking(sampling(PAGE_FAULTS, 1), 0, -1, -1, PERF_OVERHEAD_LOG_ALL);
	profiler.ring = map_event(profiler.fd, 1 + 16);
	MUST(!ioctl(profiler.fd, PERF_EVENT_IOC_REFRESH, FAULTS));
	fault(2 * FAULTS);
	usleep(20000);
	expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_DISABLE);
}

TEST_F(overhead, logged_at_exit)
{
	int cpu;

	for (cpu = -1; cpu <= 0; cpu++) {
		int go, pid = fork_waiting(&go);
		struct profiler profiler;

		if (!pid) {
			fault(FAULTS);
			/* An event that is bound to a CPU has to be logged there. */
			if (cpu == 0 && has_second_cpu())
				run_on(1);
			_exit(0);
		}
		profiler = profile_faults(pid, cpu, PERF_OVERHEAD_LOG_ALL);
		close(go);
		MUST(wait(NULL) == pid);
		expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_EXIT);
	}
}

TEST_F(overhead, logged_once_when_the_last_child_exits)
{
	struct perf_event_attr attr = sampling(PAGE_FAULTS, 1);
	int go, pid = fork_waiting(&go), i;
	struct profiler profiler;
	struct pollfd hangup;

	if (!pid) {
		/* Some children end before their parent, and some after. */
		for (i = 0; i < 6; i++) {
			if (!fork()) {
				usleep(i % 2 * 100000);
				fault(FAULTS);
				_exit(0);
			}
		}
		usleep(50000);
		_exit(0);
	}
	attr.inherit = 1;
	profiler = profile(attr, pid, 0, PERF_OVERHEAD_LOG_ALL);
	close(go);
	hangup = (struct pollfd) { .fd = profiler.fd };
	ASSERT_EQ(poll(&hangup, 1, 20000), 1);
	expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_EXIT);
	EXPECT_GE(read_total(profiler.fd, PERF_OVERHEAD_SAMPLE).count, 6 * FAULTS);
}

TEST_F(overhead, logged_at_exec)
{
	struct perf_event_attr attr = sampling(PAGE_FAULTS, 1);
	int go, pid = fork_waiting(&go);
	struct profiler profiler;

	if (!pid) {
		fault(FAULTS);
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	attr.remove_on_exec = 1;
	profiler = profile(attr, pid, -1, PERF_OVERHEAD_LOG_ALL);
	close(go);
	MUST(wait(NULL) == pid);
	expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_EXEC);
}

TEST_F(overhead, logged_when_the_cpu_goes_offline)
{
	struct profiler of_cpu, of_task;

	if (!has_second_cpu() || access(CPU1_ONLINE, W_OK))
		SKIP(return, "one CPU");

	run_on(1);
	of_cpu = profile_faults(-1, 1, PERF_OVERHEAD_LOG_ALL);
	of_task = profile_faults(0, 1, PERF_OVERHEAD_LOG_ALL);
	fault(FAULTS);
	run_on(0);
	write_text(CPU1_ONLINE, "0");
	control(of_cpu.fd, PERF_EVENT_IOC_DISABLE);
	control(of_task.fd, PERF_EVENT_IOC_DISABLE);
	write_text(CPU1_ONLINE, "1");
	expect_final(_metadata, of_cpu, PERF_OVERHEAD_LOG_OFFLINE);
	expect_final(_metadata, of_task, PERF_OVERHEAD_LOG_OFFLINE);
}

TEST_F(overhead, logged_at_close_to_a_ring_that_stays)
{
	struct perf_event_attr dummy = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int cpu;

	for (cpu = -1; cpu <= 0; cpu++) {
		struct profiler owner = profile(sampling(dummy, 1), 0, cpu, 0);
		int fd = open_asking(sampling(PAGE_FAULTS, 1), 0, cpu, -1, PERF_OVERHEAD_LOG_ALL);
		struct taken taken;

		MUST(!ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, owner.fd));
		control(fd, PERF_EVENT_IOC_ENABLE);
		fault(FAULTS);
		close(fd);
		taken = take(owner.ring);
		EXPECT_EQ(taken.records[PERF_RECORD_OVERHEAD], 1);
		EXPECT_EQ(taken.last.reason, PERF_OVERHEAD_LOG_CLOSE);
		EXPECT_EQ(taken.last.row.totals[PERF_OVERHEAD_SAMPLE].count,
			  taken.records[PERF_RECORD_SAMPLE]);
	}
}

TEST_F(overhead, logged_at_close_of_a_task_s_only_event)
{
	int fd = open_asking(sampling(PAGE_FAULTS, 1), 0, -1, -1, PERF_OVERHEAD_LOG_ALL);

	/* That empties its context. Nobody can read the record, but nothing may warn. */
	control(fd, PERF_EVENT_IOC_ENABLE);
	fault(FAULTS);
	EXPECT_GE(read_total(fd, PERF_OVERHEAD_SAMPLE).count, FAULTS);
	EXPECT_EQ(close(fd), 0);
}

TEST_F(overhead, logged_at_disable_after_its_task_or_cpu_has_gone)
{
	int go, pid = fork_waiting(&go);
	struct profiler profiler;

	if (!pid) {
		fault(FAULTS);
		_exit(0);
	}
	profiler = profile_faults(pid, -1, PERF_OVERHEAD_LOG_DISABLE);
	close(go);
	MUST(wait(NULL) == pid);
	control(profiler.fd, PERF_EVENT_IOC_DISABLE);
	expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_DISABLE);

	if (!has_second_cpu() || access(CPU1_ONLINE, W_OK))
		return;

	run_on(1);
	profiler = profile_faults(-1, 1, PERF_OVERHEAD_LOG_DISABLE);
	fault(FAULTS);
	run_on(0);
	write_text(CPU1_ONLINE, "0");
	control(profiler.fd, PERF_EVENT_IOC_DISABLE);
	write_text(CPU1_ONLINE, "1");
	expect_final(_metadata, profiler, PERF_OVERHEAD_LOG_DISABLE);
}

TEST_F(overhead, not_logged_while_it_runs_or_unless_asked)
{
	struct profiler all = profile_faults(0, -1, PERF_OVERHEAD_LOG_ALL);
	struct profiler others = profile_faults(0, -1, PERF_OVERHEAD_LOG_ALL &
						~PERF_OVERHEAD_LOG_DISABLE);
	int i;

	for (i = 0; i < 10; i++) {
		fault(FAULTS);
		usleep(10000);
	}
	EXPECT_GE(read_total(all.fd, PERF_OVERHEAD_SAMPLE).count, 10 * FAULTS);
	EXPECT_EQ(take(all.ring).records[PERF_RECORD_OVERHEAD], 0);
	control(others.fd, PERF_EVENT_IOC_DISABLE);
	EXPECT_EQ(take(others.ring).records[PERF_RECORD_OVERHEAD], 0);
}

TEST_F(overhead, a_full_ring_loses_no_total)
{
	struct profiler profiler = profile_faults(0, -1, PERF_OVERHEAD_LOG_ALL);
	struct taken full, after;

	fault(getpagesize() + FAULTS);
	control(profiler.fd, PERF_EVENT_IOC_DISABLE);
	full = take(profiler.ring);
	EXPECT_EQ(full.records[PERF_RECORD_OVERHEAD], 0);

	control(profiler.fd, PERF_EVENT_IOC_DISABLE);
	after = take(profiler.ring);
	ASSERT_EQ(after.records[PERF_RECORD_OVERHEAD], 1);
	EXPECT_EQ(after.last.row.totals[PERF_OVERHEAD_SAMPLE].count, read_value(profiler.fd));
	EXPECT_EQ(after.last.row.totals[PERF_OVERHEAD_SAMPLE].count,
		  full.records[PERF_RECORD_SAMPLE] + after.last.row.lost);

	/* The record that did not fit is not among the lost ones. */
	control(profiler.fd, PERF_EVENT_IOC_ENABLE);
	fault(1);
	EXPECT_EQ(take(profiler.ring).lost, after.last.row.lost);
}

TEST_HARNESS_MAIN
