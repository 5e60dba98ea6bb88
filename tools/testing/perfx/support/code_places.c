// SPDX-License-Identifier: GPL-2.0
/*
 * Runs one small function from wherever the steps in its arguments put it. Each run is exactly
 * 50 page faults, at the function's own addresses.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 65536
#define PAGES 50
#define ALL (PROT_READ | PROT_WRITE | PROT_EXEC)

#ifndef NAME
#define NAME touch
#endif

/* It has a page to itself, and so can be moved while other code runs. */
__attribute__((noinline, aligned(PAGE), section(".moved"))) void NAME(volatile char *at)
{
	for (int i = 0; i < PAGES; i++)
		at[i * PAGE] = 1;
}

asm(".pushsection .moved, \"ax\"; .subsection 1; .balign 65536; .popsection");

static char room_in_data[PAGE] __attribute__((aligned(PAGE))) = {1};
static char *code = (char *)NAME;
static char map_path[64];
static FILE *map;

static void place(char *at)
{
	code = memcpy(at, NAME, 256);
	__builtin___clear_cache(at, at + 256);
}

static char *new_file(int fd)
{
	return ftruncate(fd, PAGE) ? NULL : mmap(NULL, PAGE, ALL, MAP_SHARED, fd, 0);
}

static void move(int flags, int fd)
{
	static char saved[PAGE];

	memcpy(saved, code, PAGE);
	mmap(code, PAGE, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0);
	memcpy(code, saved, PAGE);
	mprotect(code, PAGE, PROT_READ | PROT_EXEC);
	__builtin___clear_cache(code, code + PAGE);
}

static void list(const char *name)
{
	sprintf(map_path, "/tmp/perf-%d.map", getpid());
	map = fopen(map_path, "w");
	fprintf(map, "%lx 100 %s\n", (long)code, name);
	fflush(map);
}

static void stay_on(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
}

static void run(void)
{
	char *data = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);

	madvise(data, PAGES * PAGE, MADV_NOHUGEPAGE);
	((void (*)(char *))code)(data);
}

int main(int count, char **words)
{
	void *library = NULL;
	int fd;

	for (int i = 1; i < count; i++) {
		const char *step = words[i];

		if (!strcmp(step, "anonymous")) {
			place(mmap(NULL, PAGE, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
		} else if (!strcmp(step, "memfd")) {
			place(new_file(memfd_create("code", 0)));
		} else if (!strcmp(step, "file")) {
			place(new_file(open("code", O_RDWR | O_CREAT, 0600)));
		} else if (!strcmp(step, "data")) {
			mprotect(room_in_data, PAGE, ALL);
			place(room_in_data);
		} else if (!strcmp(step, "library")) {
			library = dlopen(words[++i], RTLD_NOW);
			code = dlsym(library, "in_library");
		} else if (!strcmp(step, "unload")) {
			dlclose(library);
			place(mmap(code, PAGE, ALL, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
		} else if (!strcmp(step, "move")) {
			move(MAP_PRIVATE | MAP_ANONYMOUS, -1);
		} else if (!strcmp(step, "move-to-memfd")) {
			fd = memfd_create("huge", 0);
			new_file(fd);
			move(MAP_SHARED, fd);
		} else if (!strcmp(step, "list")) {
			list(words[++i]);
		} else if (!strcmp(step, "unlink")) {
			unlink(map_path);
		} else if (!strcmp(step, "cpu")) {
			stay_on(atoi(words[++i]));
		} else if (!strcmp(step, "fork")) {
			if (fork())
				return wait(NULL) < 0;
		} else if (!strcmp(step, "wait")) {
			printf("%d\n", getpid());
			fflush(stdout);
			getchar();
		} else {
			run();
		}
	}
	return 0;
}
