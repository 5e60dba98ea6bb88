/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Shared by the tests of overhead accounting.
 */
#ifndef OVERHEAD_HELPERS_H
#define OVERHEAD_HELPERS_H

#include <linux/perf_overhead.h>

#include "helpers.h"

#define MAX_CPUS	64
#define PAGE_FAULTS	event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS)

/* 0, or the errno. */
static inline int ask(int fd, __u32 flags)
{
	struct perf_overhead_setup setup = { .size = sizeof(setup), .flags = flags };

	return ioctl_error(fd, PERF_EVENT_IOC_OVERHEAD_SETUP, &setup);
}

static inline __u32 read_cpus(int fd, struct perf_overhead_row rows[MAX_CPUS])
{
	struct perf_overhead_read request = {
		.size		= sizeof(request),
		.nr_rows	= MAX_CPUS,
		.row_size	= sizeof(*rows),
		.rows		= (uintptr_t)rows,
	};

	MUST(!ioctl(fd, PERF_EVENT_IOC_OVERHEAD_READ, &request));
	return request.nr_rows;
}

/* Of all CPUs. */
static inline struct perf_overhead_total read_total(int fd, enum perf_overhead_kind kind)
{
	struct perf_overhead_row rows[MAX_CPUS];
	struct perf_overhead_total sum = { };
	__u32 i, nr = read_cpus(fd, rows);

	for (i = 0; i < nr; i++) {
		sum.count += rows[i].totals[kind].count;
		sum.time += rows[i].totals[kind].time;
		sum.shares += rows[i].totals[kind].shares;
	}
	return sum;
}

static inline struct perf_event_attr sampling(struct perf_event_attr attr, __u64 period)
{
	attr.sample_period = period;
	attr.sample_type = PERF_SAMPLE_TID;
	attr.sample_id_all = 1;
	attr.disabled = 1;
	return attr;
}

static inline int open_asking(struct perf_event_attr attr, int pid, int cpu, int group, __u32 flags)
{
	int fd = try_open(attr, pid, cpu, group, 0);

	MUST(fd >= 0 && !ask(fd, flags));
	return fd;
}

/* The body of PERF_RECORD_OVERHEAD, for sampling(). */
struct logged {
	__u64				id;
	__u32				reason;
	__u32				row_size;
	struct perf_overhead_row	row;
	__s32				pid, tid;
};

struct taken {
	/* By type. */
	__u64		records[PERF_RECORD_OVERHEAD + 1];
	__u64		lost;
	struct logged	last;
};

/* Empties the ring. */
static inline struct taken take(struct perf_event_mmap_page *ring)
{
	struct taken taken = { };
	struct record record;

	while (next_record(ring, &record)) {
		MUST(record.header.type <= PERF_RECORD_OVERHEAD);
		taken.records[record.header.type]++;
		if (record.header.type == PERF_RECORD_LOST)
			taken.lost += record.words[1];
		if (record.header.type == PERF_RECORD_OVERHEAD) {
			MUST(record.header.size == sizeof(record.header) + sizeof(taken.last));
			memcpy(&taken.last, record.words, sizeof(taken.last));
		}
	}
	return taken;
}

static inline void fault(unsigned int count)
{
	char *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	while (count--) {
		madvise(page, 1, MADV_DONTNEED);
		MUST(!__atomic_load_n(page, __ATOMIC_RELAXED));
	}
	munmap(page, 1);
}

FIXTURE(overhead) {
	struct limits limits;
};

FIXTURE_SETUP(overhead)
{
	int fd;

	if (geteuid())
		SKIP(return, "not root");
	fd = open_plain(CPU_CLOCK, 0, -1);
	if (ask(fd, 0) == ENOTTY)
		SKIP(return, "no overhead accounting in this kernel");
	close(fd);
	self->limits = lift_limits();
	run_on(0);
}

FIXTURE_TEARDOWN_PARENT(overhead)
{
	if (!access(CPU1_ONLINE, W_OK))
		write_text(CPU1_ONLINE, "1");
	if (self->limits.rate[0])
		set_limits(self->limits);
}

#endif /* OVERHEAD_HELPERS_H */
