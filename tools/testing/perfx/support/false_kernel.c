// SPDX-License-Identifier: GPL-2.0
/*
 * For LD_PRELOAD: makes the kernel seem to do something else than the workloads
 * of `doctor --test` expect. FALSEHOOD says what.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static bool is_chosen(const char *falsehood)
{
	const char *chosen = getenv("FALSEHOOD");

	return chosen && !strcmp(chosen, falsehood);
}

/* These are looked up once, as a sanitizer's record of each strcmp() would fault too. */
static bool hangs, keeps_pages, touches_early;

__attribute__((constructor)) static void choose(void)
{
	hangs = is_chosen("hang");
	keeps_pages = is_chosen("kept-pages");
	touches_early = is_chosen("early-touch");
}

/* A PMU of type 900 exists, and is the CPU clock, whose samples have no addresses. */
long syscall(long number, ...)
{
	static long (*next)(long, ...);
	struct perf_event_attr attr;
	long words[6];
	va_list list;

	if (!next)
		next = dlsym(RTLD_NEXT, "syscall");
	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, long);
	va_end(list);
	if (number == SYS_perf_event_open && is_chosen("clock-as-pmu") &&
	    ((struct perf_event_attr *)words[0])->type == 900) {
		attr = *(struct perf_event_attr *)words[0];
		attr.type = PERF_TYPE_SOFTWARE;
		attr.size = sizeof(attr);
		words[0] = (long)&attr;
	}
	return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

int madvise(void *start, size_t size, int advice)
{
	if (hangs && advice == MADV_DONTNEED && size == 1)
		sleep(300);
	/* A page that is kept does not fault again. */
	if (keeps_pages && advice == MADV_DONTNEED && size == 1)
		return 0;
	if (syscall(SYS_madvise, start, size, advice))
		return -1;
	/* Nor does one that has been touched before. */
	if (touches_early && advice == MADV_NOHUGEPAGE && size == 8 << 20)
		*(volatile char *)start = 0;
	return 0;
}

/* Each entry of pagemap names the next frame. */
ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
	ssize_t done = syscall(SYS_pread64, fd, buffer, size, offset);

	if (is_chosen("next-frame") && done == sizeof(uint64_t) && offset > INT32_MAX)
		++*(uint64_t *)buffer;
	return done;
}

/* A thread's clock runs a thousand times too fast. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = syscall(SYS_clock_gettime, clock, time);

	if (is_chosen("fast-clock") && clock == CLOCK_THREAD_CPUTIME_ID) {
		time->tv_sec = time->tv_sec * 1000 + time->tv_nsec / 1000000;
		time->tv_nsec = time->tv_nsec % 1000000 * 1000;
	}
	return result;
}
