// SPDX-License-Identifier: GPL-2.0
/*
 * fixedloop [--realtime] MILLIONS [TIMES]: run that many turns of a loop, a few
 * calls deep, and print the nanoseconds that it took. What a profiler adds to
 * those is the truth about its cost. --realtime keeps the recorder off the CPU
 * meanwhile, so that only the kernel's work is added.
 */
#include <err.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static __attribute__((__noipa__)) void descend(int depth, long turns)
{
	if (depth)
		descend(depth - 1, turns);
	while (!depth && turns--)
		asm volatile("");
	/* No tail call. */
	asm volatile("");
}

int main(int argc, char **argv)
{
	bool realtime = argc > 1 && !strcmp(argv[1], "--realtime");
	struct sched_param lowest = { .sched_priority = 1 };
	int times;

	argc -= realtime;
	argv += realtime;
	if (argc < 2)
		errx(2, "usage: fixedloop [--realtime] MILLIONS [TIMES]");
	if (realtime && sched_setscheduler(0, SCHED_FIFO, &lowest))
		err(1, "sched_setscheduler");

	times = argc > 2 ? atoi(argv[2]) : 1;
	while (times-- > 0) {
		long long start = now();

		descend(5, atol(argv[1]) * 1000000);
		printf("%lld\n", now() - start);
	}
	return 0;
}
