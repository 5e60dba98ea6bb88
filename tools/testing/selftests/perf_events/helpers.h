/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Opening events and reading their rings, with the raw system call.
 */
#ifndef PERF_EVENTS_HELPERS_H
#define PERF_EVENTS_HELPERS_H

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include "../kselftest_harness.h"

#define PARANOID	"/proc/sys/kernel/perf_event_paranoid"
#define MAX_RATE	"/proc/sys/kernel/perf_event_max_sample_rate"
#define MAX_PERCENT	"/proc/sys/kernel/perf_cpu_time_max_percent"
#define CPU1_ONLINE	"/sys/devices/system/cpu/cpu1/online"
#define NOBODY		65534
#define MSEC		1000000ULL

/*
 * The helpers end the test if something fails that it does not set out to check.
 * So a fixture that changes the machine has to restore it in the parent.
 */
#define MUST(condition)								\
	do {									\
		if (!(condition)) {						\
			fprintf(TH_LOG_STREAM, "# %s:%d: %s: %m\n",		\
				__FILE__, __LINE__, #condition);		\
			abort();						\
		}								\
	} while (0)

static inline struct perf_event_attr event_attr(__u32 type, __u64 config)
{
	return (struct perf_event_attr) {
		.size	= sizeof(struct perf_event_attr),
		.type	= type,
		.config	= config,
	};
}

#define CPU_CLOCK	event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)
#define INSTRUCTIONS	event_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS)

/* A descriptor, or the negated errno. */
static inline int try_open(struct perf_event_attr attr, int pid, int cpu, int group,
			   unsigned long flags)
{
	int fd = syscall(__NR_perf_event_open, &attr, pid, cpu, group, flags);

	return fd < 0 ? -errno : fd;
}

static inline int open_plain(struct perf_event_attr attr, int cpu, int group)
{
	int fd = try_open(attr, -1, cpu, group, 0);

	MUST(fd >= 0);
	return fd;
}

/* 0 if the event opens, or the errno. */
static inline int open_error(struct perf_event_attr attr, int pid, int cpu, unsigned long flags)
{
	int fd = try_open(attr, pid, cpu, -1, flags);

	return fd < 0 ? -fd : close(fd);
}

static inline void control(int fd, unsigned long request)
{
	MUST(!ioctl(fd, request, 0));
}

static inline __u64 read_value(int fd)
{
	__u64 value;

	MUST(read(fd, &value, sizeof(value)) == sizeof(value));
	return value;
}

/* The first line of a file, in a buffer that the next call reuses; "" if there is none. */
static inline __printf(1, 2) const char *read_line(const char *format, ...)
{
	static char line[4096];
	va_list args;
	FILE *file;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);

	file = fopen(line, "r");
	if (!file || !fgets(line, sizeof(line), file))
		line[0] = '\0';
	if (file)
		fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return line;
}

static inline void write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	MUST(write(fd, text, strlen(text)) == strlen(text));
	close(fd);
}

static inline void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(!sched_setaffinity(0, sizeof(set), &set));
}

static inline bool has_pmu(void)
{
	return !open_error(INSTRUCTIONS, -1, 0, 0);
}

static inline bool has_second_cpu(void)
{
	return sysconf(_SC_NPROCESSORS_ONLN) > 1;
}

static inline int error_as_nobody(struct perf_event_attr attr, int pid, unsigned long flags)
{
	int status;

	if (!fork())
		_exit(setuid(NOBODY) ? 255 : open_error(attr, pid, 0, flags));
	MUST(wait(&status) > 0);
	return WEXITSTATUS(status);
}

static inline int ioctl_error(int fd, unsigned long request, void *arg)
{
	return ioctl(fd, request, arg) ? errno : 0;
}

static inline struct perf_event_mmap_page *map_event(int fd, int pages)
{
	void *base = mmap(NULL, pages * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	MUST(base != MAP_FAILED);
	return base;
}

struct limits {
	char rate[16], percent[16];
};

static inline void set_limits(struct limits limits)
{
	/* The rate cannot be set while this is 0. */
	write_text(MAX_PERCENT, "25");
	write_text(MAX_RATE, limits.rate);
	write_text(MAX_PERCENT, limits.percent);
}

/* The kernel lowers the rate for good if NMIs are slow. Stop that, and return the old limits. */
static inline struct limits lift_limits(void)
{
	struct limits old;

	snprintf(old.rate, sizeof(old.rate), "%.15s", read_line(MAX_RATE));
	snprintf(old.percent, sizeof(old.percent), "%.15s", read_line(MAX_PERCENT));
	set_limits((struct limits) { "100000", "0" });
	return old;
}

struct record {
	struct perf_event_header header;
	__u64 words[256];
};

/* Takes the oldest record from the ring, if there is one. */
static inline bool next_record(struct perf_event_mmap_page *ring, struct record *record)
{
	const char *data = (char *)ring + ring->data_offset;
	__u64 tail = ring->data_tail, i;

	if (tail == __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE))
		return false;

	memcpy(&record->header, data + tail % ring->data_size, sizeof(record->header));
	MUST(record->header.size <= sizeof(*record));
	for (i = 0; i < record->header.size / sizeof(__u64) - 1; i++)
		record->words[i] = *(__u64 *)(data + (tail + 8 + 8 * i) % ring->data_size);

	__atomic_store_n(&ring->data_tail, tail + record->header.size, __ATOMIC_RELEASE);
	return true;
}

/* Samples every write to the eight bytes at @address. */
static inline struct perf_event_attr watchpoint(__u64 address)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_BREAKPOINT, 0);

	attr.bp_type = HW_BREAKPOINT_W;
	attr.bp_addr = address;
	attr.bp_len = HW_BREAKPOINT_LEN_8;
	attr.sample_period = 1;
	return attr;
}

static inline struct perf_event_attr tracepoint(const char *path)
{
	return event_attr(PERF_TYPE_TRACEPOINT,
			  atoi(read_line("/sys/kernel/tracing/events/%s/id", path)));
}

static inline struct perf_event_attr named_pmu(const char *name, __u64 config)
{
	return event_attr(atoi(read_line("/sys/bus/event_source/devices/%s/type", name)), config);
}

/* The lowest IRQ with this handler, or -1. */
static inline int find_irq(const char *handler)
{
	int irq;

	for (irq = 0; irq < 256; irq++) {
		if (!strcmp(read_line("/sys/kernel/irq/%d/actions", irq), handler))
			return irq;
	}
	return -1;
}

static inline __u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MSEC + now.tv_nsec;
}

/* Work outside the kernel. */
static inline void spin_ms(unsigned int ms)
{
	__u64 end = now_ns() + ms * MSEC;

	while (now_ns() < end)
		;
}

/* QEMU's CPUs share one instruction counter. */
static inline bool counts_exactly(void)
{
	return has_pmu() && !has_second_cpu();
}

/* It makes paths long, and dependent on what ran before. */
static inline bool has_kasan(void)
{
	return !system("grep -q kasan_report /proc/kallsyms");
}

/* The one interrupt that is an NMI and yet has an IRQ number, or -1. */
static inline int nmi_irq(void)
{
	const char *options = read_line("/proc/cmdline");

	if (!strstr(options, "pseudo_nmi=1") || strstr(options, "pseudo_nmi=0"))
		return -1;
	return find_irq("arm-pmu");
}

#endif /* PERF_EVENTS_HELPERS_H */
