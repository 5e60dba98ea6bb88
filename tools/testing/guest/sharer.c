// SPDX-License-Identifier: GPL-2.0
/*
 * sharer write|read|populate MILLISECONDS: two processes map one segment of 64
 * pages at different addresses. The first writes each page. The second writes
 * them, only reads them, or maps them with MAP_POPULATE. Each then prints
 * "PID VIRTUAL PHYSICAL" for its pages, from pagemap, and lives on that long.
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGES		64
#define FRAME_MASK	((1ULL << 55) - 1)

static void use(int segment, uintptr_t address, const char *how)
{
	int flags = strcmp(how, "populate") ? 0 : MAP_POPULATE;
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	size_t size = getpagesize();
	uint64_t entry;
	char *page;

	page = mmap((void *)address, PAGES * size, PROT_READ | PROT_WRITE,
		    MAP_SHARED | MAP_FIXED_NOREPLACE | flags, segment, 0);
	if (page == MAP_FAILED)
		err(1, "mmap");

	for (int i = 0; i < PAGES; i++, page += size) {
		if (strcmp(how, "write"))
			__atomic_load_n(page, __ATOMIC_SEQ_CST);
		else
			__atomic_store_n(page, 1, __ATOMIC_SEQ_CST);

		if (pread(pagemap, &entry, sizeof(entry),
			  (uintptr_t)page / size * sizeof(entry)) != sizeof(entry))
			err(1, "pagemap");
		printf("%d %p %#llx\n", getpid(), page, (entry & FRAME_MASK) * size);
	}
	fflush(stdout);
}

static bool is_a_way(const char *how)
{
	return !strcmp(how, "write") || !strcmp(how, "read") || !strcmp(how, "populate");
}

int main(int argc, char **argv)
{
	int segment = memfd_create("segment", 0);
	int turn[2], status = 0;
	pid_t child;
	char token;

	if (argc != 3 || !is_a_way(argv[1]))
		errx(2, "usage: sharer write|read|populate MILLISECONDS");
	if (segment < 0 || ftruncate(segment, PAGES * getpagesize()) || pipe(turn))
		err(1, "cannot make the segment");

	child = fork();
	if (child < 0)
		err(1, "fork");
	if (child)
		use(segment, 0x10000000, "write");
	close(turn[1]);
	if (!child && !read(turn[0], &token, 1))
		use(segment, 0x20000000, argv[1]);

	usleep(atoi(argv[2]) * 1000);
	if (child)
		wait(&status);

	return !!status;
}
